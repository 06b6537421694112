//! Runs and their journals.

use legwork_common::{
    Error, Owner, Result,
    db::{Db, Group, Row, sql},
    page::Page,
};
use legwork_proto::task::{Run, run::State};

use super::{fill_page, ledger::Totals, notice::Progress};
use crate::run::Entry;

/// New entries for a run's journal, and the run's row as they leave it.
#[derive(Clone)]
pub struct Append {
    pub id: String,
    pub basis: Basis,
    pub epoch: i64,
    /// The worker that holds the run afterwards, or empty.
    pub holder: String,
    pub state: State,
    pub last_sequence: i64,
    pub summary: Vec<u8>,
    pub entries: Vec<u8>,
    pub ended: Option<i64>,
    pub totals: Option<Totals>,
}

/// What must still be so for an append to count.
#[derive(Clone)]
pub enum Basis {
    New {
        task_id: String,
        agent_id: String,
        agent_revision: i64,
        priority: i32,
        pinned: String,
    },
    /// The fence: a worker that lost the run knows an old epoch.
    Existing {
        epoch: i64,
        last_sequence: i64,
    },
}

impl Append {
    pub fn is_claimable(&self) -> bool {
        self.holder.is_empty() && self.state == State::Queued
    }
}

/// Falls short if any basis no longer holds, and reports the runs that have been asked to cancel.
pub(super) fn append(group: &mut Group, appends: &[(&Owner, &Append)]) {
    let (mut inserts, mut updates) = (Vec::new(), Vec::new());
    for &(owner, append) in appends {
        let Append { id, epoch, holder, state, last_sequence, summary, ended, .. } = append;
        macro_rules! row {
            ($($basis:expr),*) => {[
                owner.into(), id.into(), (*epoch).into(), holder.into(), (*state as i32).into(), (*last_sequence).into(),
                summary.as_slice().into(), (*ended).into(), $($basis.into()),*
            ]};
        }
        match &append.basis {
            Basis::New { task_id, agent_id, agent_revision, priority, pinned } => {
                inserts.push(row![task_id, agent_id, *agent_revision, *priority, pinned]);
            }
            Basis::Existing { epoch, last_sequence } => updates.push(row![*epoch, *last_sequence]),
        }
    }
    let insert = sql(
        "INSERT INTO runs (owner, id, epoch, holder, state, last_sequence, summary, ended, task_id, agent_id, priority, pinned)
         SELECT owner, id, epoch, holder, state, last_sequence, summary, ended, task_id, agent_id, priority, pinned
         FROM batch WHERE agent_revision = (SELECT revision FROM agents WHERE owner = batch.owner AND id = batch.agent_id)",
    )
    .batch(
        "owner, id, epoch, holder, state, last_sequence, summary, ended, task_id, agent_id, agent_revision, priority, pinned",
        inserts,
    );
    let update = sql("UPDATE runs
         SET epoch = batch.epoch, holder = batch.holder, state = batch.state, last_sequence = batch.last_sequence,
             summary = batch.summary, ended = batch.ended, pinned = CASE WHEN batch.ended IS NULL THEN pinned ELSE '' END
         FROM batch WHERE runs.owner = batch.owner AND runs.id = batch.id
             AND runs.epoch = batch.old_epoch AND runs.last_sequence = batch.old_sequence")
    .batch("owner, id, epoch, holder, state, last_sequence, summary, ended, old_epoch, old_sequence", updates);
    group.add(insert);
    group.add_reporting(update, "CASE WHEN cancel THEN runs.id END");
    let entries =
        appends.iter().map(|(_, run)| [(&run.id).into(), run.last_sequence.into(), run.entries.as_slice().into()]);
    let journal = sql("INSERT INTO journal (run_id, last_sequence, entries) SELECT * FROM batch");
    group.add(journal.batch("run_id, last_sequence, entries", entries));
}

/// Who may append to a run.
#[derive(Clone, Debug)]
pub struct Fence {
    pub owner: Owner,
    pub id: String,
    pub epoch: i64,
    pub last_sequence: i64,
    pub holder: String,
    pub cancel: bool,
}

impl Fence {
    pub(super) fn read(row: Row) -> Result<Self> {
        Ok(Self {
            owner: row.owner()?,
            id: row.get("id")?,
            epoch: row.get("epoch")?,
            last_sequence: row.get("last_sequence")?,
            holder: row.get("holder")?,
            cancel: row.get("cancel")?,
        })
    }
}

pub async fn fence(db: &Db, owner: &Owner, id: &str) -> Result<Option<Fence>> {
    let query = sql("SELECT owner, id, epoch, last_sequence, holder, cancel FROM runs WHERE owner = $1 AND id = $2");
    query.bind(owner).bind(id).optional(db).await?.map(Fence::read).transpose()
}

/// `None` if the run has ended or is not there.
pub async fn ask_to_cancel(db: &Db, owner: &Owner, id: &str) -> Result<Option<Fence>> {
    let query = sql("UPDATE runs SET cancel = TRUE WHERE owner = $1 AND id = $2 AND ended IS NULL
         RETURNING owner, id, epoch, last_sequence, holder, cancel");
    query.bind(owner).bind(id).optional(db).await?.map(Fence::read).transpose()
}

pub async fn get(db: &Db, owner: &Owner, id: &str) -> Result<Run> {
    find(db, owner, id).await?.ok_or_else(|| Error::not_found("run", id))
}

pub async fn find(db: &Db, owner: &Owner, id: &str) -> Result<Option<Run>> {
    let row = sql("SELECT summary FROM runs WHERE owner = $1 AND id = $2").bind(owner).bind(id).optional(db).await?;
    row.map(|row| row.message("summary")).transpose()
}

pub async fn list(db: &Db, owner: &Owner, task_id: &str, state: State, page: &Page) -> Result<Vec<Run>> {
    let query = sql("SELECT id, CASE WHEN length(summary) < 16384 THEN summary END AS summary FROM runs WHERE ");
    // `owner || ''` keeps the planner from walking all of the owner's runs to find one task's.
    let query = match task_id {
        "" => query.push_with("owner = $?", owner),
        _ => query.push_with("owner || '' = $?", owner).push_with(" AND task_id = $?", task_id),
    };
    let query = match state {
        State::Unspecified => query,
        State::Succeeded => query.push(" AND state = 4"),
        state => query.push_with(" AND state <> 4 AND state = $?", state as i32),
    };
    let rows = query.push_with(" AND id < $?", page.below()).push_with(" ORDER BY id DESC LIMIT $?", page.limit());
    let small = |row: Row| {
        let summary = row.get::<Option<&[u8]>>("summary")?;
        Ok((row.get("id")?, summary.map(prost::Message::decode).transpose()?))
    };
    let rows = rows.all(db).await?.into_iter().map(small).collect::<Result<_>>()?;
    fill_page(rows, |id| async move { find(db, owner, &id).await }).await
}

pub async fn last_success(db: &Db, task_id: &str) -> Result<Option<Run>> {
    let query = sql("SELECT summary FROM runs WHERE task_id = $1 AND state = 4 ORDER BY id DESC LIMIT 1");
    query.bind(task_id).optional(db).await?.map(|row| row.message("summary")).transpose()
}

pub async fn count(db: &Db, owner: &Owner, state: State) -> Result<i64> {
    let query = sql("SELECT count(*) AS runs FROM runs WHERE owner = $1 AND state <> 4 AND state = $2");
    query.bind(owner).bind(state as i32).one(db).await?.get("runs")
}

/// Where each of these runs stands. One that is gone counts as ended.
pub async fn progress(db: &Db, runs: Vec<(Owner, String)>) -> Result<Vec<Progress>> {
    let rows = sql("SELECT batch.id AS id, runs.last_sequence AS sequence, COALESCE(runs.state, 6) AS state
         FROM batch LEFT JOIN runs ON runs.owner = batch.owner AND runs.id = batch.id")
    .batch("owner, id", runs.into_iter().map(|(owner, id)| [(&owner).into(), id.into()]));
    let progress = |row: Row| {
        let sequence = row.get::<Option<i64>>("sequence")?.unwrap_or(i64::MAX);
        Ok(Progress { run_id: row.get("id")?, sequence, ended: row.get::<i64>("state")? >= State::Succeeded as i64 })
    };
    rows.all(db).await?.into_iter().map(progress).collect()
}

/// The entries after a sequence, from at most `commits` commits. The caller has checked whose run it is.
pub async fn entries(db: &Db, run_id: &str, after: i64, commits: i64) -> Result<Vec<Entry>> {
    let query =
        sql("SELECT entries FROM journal WHERE run_id = $1 AND last_sequence > $2 ORDER BY last_sequence LIMIT $3");
    let mut entries = Vec::new();
    for row in query.bind(run_id).bind(after).bind(commits).all(db).await? {
        entries
            .extend(Entry::decode_all(row.get("entries")?)?.into_iter().filter(|entry| entry.event.sequence > after));
    }
    Ok(entries)
}

pub async fn journal(db: &Db, run_id: &str) -> Result<Vec<Entry>> {
    entries(db, run_id, 0, i64::MAX).await
}
