//! Many writes as one transaction, with one step for each table.

use std::sync::Arc;

use legwork_common::{
    Error, Owner,
    db::{Db, Group, Verdict},
};
use legwork_proto::task::Activity;

use super::{
    activity,
    ledger::{self, Charge},
    notice::{self, Notice, Notifier, Progress},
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

    let mut group = Group::default();
    group.add(requests::insert(each(writes, |write| write.receipt.as_slice())));
    tasks::write(&mut group, each(writes, |write| write.task.as_slice()));
    runs::append(&mut group, &appends);
    group.add(activity::insert(&each(writes, |write| &write.activity)));
    group.add(outbox::insert(&each(writes, |write| &write.jobs)));
    let budgets = group.add(ledger::charge(&each(writes, |write| &write.charges)));
    group.add(ledger::add_totals(&appends));
    if notifier.has_peers() && !appends.is_empty() {
        let progress = |(_, append): &(_, &Append)| Progress {
            run_id: append.id.clone(),
            sequence: append.last_sequence,
            ended: append.totals.is_some(),
        };
        let queued = appends.iter().any(|(_, append)| append.is_claimable());
        let notice = Notice::Appended { runs: appends.iter().map(progress).collect(), queued };
        group.notify(notice::CHANNEL, notifier.payload(&notice)?);
    }
    let cancelled = match group.commit(db).await? {
        Verdict::Committed(cancelled) => cancelled,
        Verdict::FellShort(step) if step == budgets => return Err(Refusal::OverBudget),
        Verdict::FellShort(_) => return Err(Refusal::Stale),
    };

    let cancel = |write: &Write| write.run.as_ref().is_some_and(|run| cancelled.contains(&run.id));
    Ok(writes.iter().map(|write| Committed { cancel: cancel(write) }).collect())
}

fn each<'a, T>(writes: &'a [Arc<Write>], part: impl Fn(&'a Write) -> &'a [T]) -> Vec<(&'a Owner, &'a T)> {
    writes.iter().flat_map(|write| part(write).iter().map(|item| (&write.owner, item))).collect()
}
