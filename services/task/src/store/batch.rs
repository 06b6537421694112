//! Many writes as one transaction, with one statement for each table.

use std::sync::Arc;

use legwork_common::{Error, Owner, db::Db};
use legwork_proto::task::Activity;

use super::{
    activity,
    ledger::{self, Charge},
    notice::{Notice, Notifier, Progress},
    outbox::{self, Job},
    requests::{self, Receipt},
    runs::{self, Append},
    tasks::{self, TaskWrite},
};

/// Changes that commit together or not at all.
#[derive(Clone)]
pub struct Write {
    pub owner: Owner,
    pub receipt: Option<Receipt>,
    pub task: Option<TaskWrite>,
    pub run: Option<Append>,
    pub charges: Vec<Charge>,
    pub activity: Vec<Activity>,
    pub jobs: Vec<Job>,
}

impl Write {
    pub fn new(owner: Owner) -> Self {
        Self { owner, receipt: None, task: None, run: None, charges: vec![], activity: vec![], jobs: vec![] }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Committed {
    /// Someone has asked for the run to be cancelled.
    pub cancel: bool,
}

#[derive(Clone, Debug)]
pub enum Refusal {
    /// What the write was based on has changed: the run's epoch or sequence, or the task's or agent's revision.
    Stale,
    /// The agent's month has no room for the reservation.
    OverBudget,
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Conflict) { Self::Stale } else { Self::Failed(error) }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        if let Refusal::Failed(error) = refusal { error } else { Self::Conflict }
    }
}

/// Rows are locked by table in this order, and within a table by key, so that replicas do not deadlock.
pub(super) async fn commit(db: &Db, notifier: &Notifier, writes: &[Arc<Write>]) -> Result<Vec<Committed>, Refusal> {
    let mut appends: Vec<_> = each(writes, |write| write.run.as_slice());
    appends.sort_unstable_by_key(|(_, append)| &append.id);

    let mut tx = db.begin().await?;
    requests::insert(&mut tx, &each(writes, |write| write.receipt.as_slice())).await?;
    tasks::write(&mut tx, each(writes, |write| write.task.as_slice())).await?;
    let cancelled = runs::append(&mut tx, &appends).await?;
    activity::insert(&mut tx, &each(writes, |write| &write.activity)).await?;
    outbox::insert(&mut tx, &each(writes, |write| &write.jobs)).await?;
    if !ledger::charge(&mut tx, &each(writes, |write| &write.charges)).await? {
        return Err(Refusal::OverBudget);
    }
    ledger::add_totals(&mut tx, &appends).await?;
    if notifier.has_peers() && !appends.is_empty() {
        let progress = |(_, append): &(_, &Append)| Progress {
            run_id: append.id.clone(),
            sequence: append.last_sequence,
            ended: append.totals.is_some(),
        };
        let queued = appends.iter().any(|(_, append)| append.is_claimable());
        notifier.send(&mut tx, &Notice::Appended { runs: appends.iter().map(progress).collect(), queued }).await?;
    }
    tx.commit().await?;

    let cancel = |write: &Write| write.run.as_ref().is_some_and(|run| cancelled.contains(&run.id));
    Ok(writes.iter().map(|write| Committed { cancel: cancel(write) }).collect())
}

fn each<'a, T>(writes: &'a [Arc<Write>], part: impl Fn(&'a Write) -> &'a [T]) -> Vec<(&'a Owner, &'a T)> {
    writes.iter().flat_map(|write| part(write).iter().map(|item| (&write.owner, item))).collect()
}
