//! The writing end of a run's journal: entries are recorded in memory, then committed with all that follows from them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use legwork_common::{Error, Owner, Result};
use legwork_proto::task::{activity::Kind as ActivityKind, failure::Reason, run::State as RunState};
use prost::Message;

use super::{
    held::{Hold, Interrupt},
    hub::Head,
};
use crate::{
    app::App,
    clock, delivery, meters,
    money::Nanos,
    run::{self, Ending, Entry, State, Step},
    store::{
        Committed, Refusal, Write, activity,
        ledger::{Balance, Charge, Totals},
        outbox::{self, Job},
        runs::{self, Append, Basis, Fence},
    },
};

pub struct Journal {
    pub app: Arc<App>,
    pub state: State,
    /// Whether this process goes on holding the run while it is RUNNING.
    pub performing: bool,
    pub hold: Option<Hold>,
    basis: Basis,
    epoch: i64,
    /// What the next commit writes besides the entries.
    pending: Write,
    entries: Vec<u8>,
    /// Where the newest entry starts.
    newest: usize,
    /// When the model or tool time that no entry accounts for yet began.
    working_since: Option<Instant>,
}

/// Why a holder cannot go on.
#[derive(Debug)]
pub enum Setback {
    Lost,
    Broken(Error),
}

impl Journal {
    /// A run that exists once `launch`, with what is recorded here, has been committed.
    pub fn begin(app: Arc<App>, state: State, basis: Basis, launch: Write) -> Self {
        Self {
            app,
            state,
            performing: false,
            hold: None,
            basis,
            epoch: 1,
            pending: launch,
            entries: vec![],
            newest: 0,
            working_since: None,
        }
    }

    /// Folds a stored run. Without a hold, the commit raises the epoch, which fences off any holder.
    pub async fn load(app: Arc<App>, fence: &Fence, hold: Option<Hold>) -> Result<Self> {
        let (brief, entries) = app.read_run(&fence.owner, &fence.id).await?;
        let state = State::fold(fence.id.clone(), brief, entries);
        let basis = Basis::Existing { epoch: fence.epoch, last_sequence: state.run.last_sequence };
        let (performing, epoch) = (hold.is_some(), fence.epoch + i64::from(hold.is_none()));
        Ok(Self { performing, hold, epoch, ..Self::begin(app, state, basis, Write::new(fence.owner.clone())) })
    }

    pub fn owner(&self) -> &Owner {
        &self.pending.owner
    }

    /// Counts the time from now until the next entry towards the run's timeout.
    pub fn start_work(&mut self) {
        self.working_since.get_or_insert_with(Instant::now);
    }

    pub fn record(&mut self, mut entry: Entry) {
        entry.worked = self.working_since.take().map_or(0, |since| since.elapsed().as_micros() as u64);
        self.state.stamp(&mut entry, self.app.clock.micros());
        self.newest = self.entries.len();
        self.entries.reserve(entry.encoded_len() + 5);
        entry.encode_length_delimited(&mut self.entries).expect("a Vec grows as needed");
        meters::observe(&self.state, &entry);

        let (now, amount) = (entry.micros(), entry.amount);
        let before = self.state.attempt.as_ref().map(|attempt| (attempt.started, attempt.reserved));
        self.pending.jobs.extend(delivery::job_for(&self.state, &entry));
        self.state.apply(entry);
        match (before, &self.state.attempt) {
            (None, Some(_)) => self.charge(now, Balance { spent: 0, reserved: amount }),
            (Some((started, reserved)), None) => self.charge(started, Balance { spent: amount, reserved: -reserved }),
            _ => {}
        }
    }

    fn charge(&mut self, started: i64, change: Balance) {
        if change.spent != 0 || change.reserved != 0 {
            let brief = &self.state.brief;
            let limit = (change.reserved > 0).then_some(brief.monthly_budget);
            self.pending.charges.push(Charge {
                agent_id: brief.agent_id.clone(),
                month: clock::month(started),
                change,
                limit,
            });
        }
    }

    /// Records every step that needs no I/O, and returns the first that does.
    pub fn advance(&mut self, month_left: Nanos) -> Step {
        loop {
            match run::next(&self.state, month_left) {
                Step::Record(entry) => self.record(*entry),
                step => return step,
            }
        }
    }

    /// Advances, and records the next model request too if it can be made at once, so that they share a commit.
    pub(super) fn advance_and_request(&mut self, month_left: Nanos) -> Step {
        let step = self.advance(month_left);
        let Step::Request { entry, not_before } = step else { return step };
        match self.app.models.resolve(&self.state.seat().model) {
            Ok(model) if model.is_ready() && not_before <= self.app.clock.micros() => {
                self.record(*entry);
                Step::CallModel
            }
            Ok(_) => Step::Request { entry, not_before },
            Err(problem) => {
                self.end(&self.state.failure(Reason::ModelError, problem));
                Step::Rest
            }
        }
    }

    pub(super) fn interrupt(&self) -> Option<Interrupt> {
        self.hold.as_ref().and_then(Hold::interrupt)
    }

    /// For work that is worth finishing when the process is asked to stop. An interrupt drops it.
    pub(super) async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let hold = self.hold.as_ref()?;
        tokio::select! {
            biased;
            done = work => Some(done),
            () = hold.interrupted() => None,
        }
    }

    /// For waiting, which ends as soon as the process is asked to stop.
    pub(super) async fn while_running<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        self.unless_interrupted(self.app.stopping.run_until_cancelled(wait)).await.flatten()
    }

    pub fn end(&mut self, ending: &Ending) {
        while !self.state.run.state().is_final() {
            self.record(self.state.closing(ending));
        }
    }

    /// One try, for a caller who can be told to try again. If the month has no room for the newest entry, a
    /// `model_request`, the rest is committed without it.
    pub async fn try_commit(&mut self) -> Result<Committed> {
        loop {
            let write = self.seal();
            match self.app.writer.write(write.clone()).await {
                Err(Refusal::OverBudget) => self.withdraw_request(write),
                outcome => return Ok(outcome.inspect(|_| self.committed(&write))?),
            }
        }
    }

    /// For the holder: commits as [`Self::try_commit`] does, however long the database is away. Must not be dropped.
    pub async fn commit(&mut self) -> Result<(), Setback> {
        while !self.entries.is_empty() {
            let write = self.seal();
            let outcome = match self.app.writer.write(write.clone()).await {
                Err(Refusal::Failed(Error::Unavailable(cause))) => Box::pin(self.resolve_doubt(&write, cause)).await,
                outcome => outcome,
            };
            match outcome {
                Ok(Committed { cancel }) => {
                    self.committed(&write);
                    self.hold.iter().filter(|_| cancel).for_each(|hold| hold.handle.interrupt(Interrupt::Cancel));
                    if cancel && self.state.run.state() == RunState::Waiting {
                        super::control::cancel_soon(&self.app, self.owner(), &self.state.run.id);
                    }
                }
                Err(Refusal::OverBudget) => self.withdraw_request(write),
                Err(Refusal::Stale) => return Err(Setback::Lost),
                Err(Refusal::Failed(error)) => return Err(Setback::Broken(error)),
            }
        }
        Ok(())
    }

    /// Repeats a write that may already have been committed. The fence refuses a repeat, and the row then shows why.
    async fn resolve_doubt(&self, write: &Arc<Write>, cause: String) -> Result<Committed, Refusal> {
        tracing::debug!(run = self.state.run.id, cause, "waiting for the database");
        let mut pause = Duration::from_millis(50);
        loop {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
            match self.app.writer.write(write.clone()).await {
                Err(Refusal::Failed(Error::Unavailable(_))) => {}
                Err(Refusal::Stale) => match runs::fence(&self.app.db, self.owner(), &self.state.run.id).await {
                    Ok(Some(row)) if (row.epoch, row.last_sequence) == (self.epoch, self.state.run.last_sequence) => {
                        return Ok(Committed { cancel: row.cancel });
                    }
                    Ok(_) => return Err(Refusal::Stale),
                    Err(_) => {}
                },
                outcome => return outcome,
            }
        }
    }

    fn seal(&mut self) -> Arc<Write> {
        let fresh = Write::new(self.owner().clone());
        let mut write = std::mem::replace(&mut self.pending, fresh);
        let run = &self.state.run;
        let ended = run.end_time.map(legwork_proto::time::to_micros);
        let keeps = self.performing && run.state() == RunState::Running;
        write.run = Some(Append {
            id: run.id.clone(),
            basis: self.basis.clone(),
            epoch: self.epoch,
            holder: if keeps { self.app.worker_id.clone() } else { String::new() },
            state: run.state(),
            last_sequence: run.last_sequence,
            summary: run.encode_to_vec(),
            entries: std::mem::take(&mut self.entries),
            ended,
            totals: ended.map(|ended| conclude(&self.state, ended, &mut write)),
        });
        Arc::new(write)
    }

    fn withdraw_request(&mut self, write: Arc<Write>) {
        self.pending = Arc::unwrap_or_clone(write);
        self.pending.charges.pop();
        self.entries = self.pending.run.take().map(|append| append.entries).unwrap_or_default();
        self.entries.truncate(self.newest);
        self.state.withdraw_request();
    }

    /// Only now may anyone else learn of the entries.
    fn committed(&mut self, write: &Write) {
        let (app, run) = (&self.app, &self.state.run);
        self.basis = Basis::Existing { epoch: self.epoch, last_sequence: run.last_sequence };
        if run.state() != RunState::Running {
            // Before the news, so that a waiter who finds the run held is sure to hear it, and finds the slot free.
            self.hold = None;
        }
        let ended = run.state().is_final();
        if let Some(failure) = &run.failure {
            tracing::info!(run = run.id, task = run.task_id, reason = failure.reason().as_str_name(), "a run failed");
        }
        app.hub.publish(&run.id, || Head {
            sequence: run.last_sequence,
            ended,
            run: ended.then(|| Arc::new(run.clone())),
        });
        if run.state() == RunState::Queued {
            app.slots.look_for_work();
        }
        if !write.jobs.is_empty() {
            app.outbox_changed.notify_one();
        }
    }
}

/// Adds what follows from a run's end to the commit that ends it.
fn conclude(state: &State, ended: i64, write: &mut Write) -> Totals {
    let run = &state.run;
    let usage = run.usage.unwrap_or_default();
    let mut totals = Totals {
        day: ended.div_euclid(clock::DAY),
        unpriced: usage.cost_usd.is_none().into(),
        input_tokens: usage.input_tokens,
        output_tokens: usage.output_tokens,
        cost: state.spent,
        ..Totals::default()
    };
    let (kind, count) = match run.state() {
        RunState::Succeeded => (ActivityKind::RunSucceeded, &mut totals.succeeded),
        RunState::Failed => (ActivityKind::RunFailed, &mut totals.failed),
        _ => (ActivityKind::RunCancelled, &mut totals.cancelled),
    };
    *count = 1;
    let reason = run.failure.as_ref().map(|failure| failure.reason());
    write.activity.push(activity::new(
        kind,
        ended,
        &run.task_id,
        &run.id,
        reason.map_or("", |reason| reason.as_str_name()),
    ));
    if reason == Some(Reason::ReviewRejected) {
        write.jobs.push(Job::new(outbox::RETRACT, &run.id));
    }
    totals
}
