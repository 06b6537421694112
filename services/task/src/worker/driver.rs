//! The run loop: ask the core for the next step, commit, then perform it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use legwork_common::{Error, telemetry};
use legwork_model::ToolCall;
use legwork_proto::task::{failure::Reason, run::State as RunState};
use legwork_tools::Context;
use tokio::time::{Instant, sleep};
use tracing::{Instrument, Span};

use super::{
    control,
    held::{Hold, Interrupt},
    journal::{Journal, Setback},
    model_call, review,
};
use crate::{
    app::App,
    clock,
    money::Nanos,
    run::{self, Ending, Entry, Step},
    store::{ledger, runs::Fence},
};

/// After this many crashes in a row a run takes turns with other such runs, so that only the guilty one is given up.
const PROBATION_CRASHES: u32 = 2;

/// Takes up a run that was claimed from the queue.
pub async fn resume(app: Arc<App>, fence: Fence, hold: Hold) {
    match Journal::load(app, &fence, Some(hold)).await {
        Ok(mut journal) => drive(&mut journal, true).await,
        // The run stays marked as this worker's, until the next poll finds that nothing performs it.
        Err(error) => tracing::warn!(run = fence.id, %error, "cannot load a claimed run"),
    }
}

/// Performs a held run until it ends, waits or is lost. A fault of ours fails the run and nothing else.
pub async fn drive(journal: &mut Journal, claimed: bool) {
    let span = tracing::debug_span!("run", run = journal.state.run.id);
    telemetry::continue_trace(&span, journal.state.traceparent.as_deref());
    let outcome = AssertUnwindSafe(steps(journal, claimed).instrument(span.clone())).catch_unwind().await;
    if let Some(failure) = &journal.state.run.failure {
        telemetry::mark_failed(&span, failure.reason().as_str_name());
    }
    let cause = match outcome {
        Ok(Ok(())) => return,
        Ok(Err(Setback::Lost)) => {
            return tracing::info!(run = journal.state.run.id, "another worker has taken this run");
        }
        Ok(Err(Setback::Broken(error))) => error,
        Err(_) => Error::internal("the worker panicked"),
    };
    tracing::error!(run = journal.state.run.id, %cause, "a run cannot go on");
    let ending = Ending::failed(Reason::Internal, "the server failed; its log has the cause".into());
    if let Err(error) = Box::pin(control::end(&journal.app, journal.owner(), &journal.state.run.id, &ending)).await {
        tracing::error!(run = journal.state.run.id, %error, "cannot record the failure");
    }
}

async fn steps(journal: &mut Journal, claimed: bool) -> Result<(), Setback> {
    let app = journal.app.clone();
    let mut probation = None;
    if claimed {
        if journal.state.crashes >= PROBATION_CRASHES {
            probation = journal.unless_interrupted(app.probation.acquire()).await;
        }
        let crashed = journal.state.run.state() == RunState::Running;
        journal.record(Entry::state_changed(
            RunState::Running,
            if crashed { "resumed after its worker was lost" } else { "" },
        ));
    }
    let mut month_left = Nanos::MAX;
    loop {
        probation.take_if(|_| journal.state.crashes == 0);
        match journal.interrupt().or(app.stopping.is_cancelled().then_some(Interrupt::HandBack)) {
            Some(Interrupt::Lost) => return Err(Setback::Lost),
            Some(_) if journal.state.run.state() != RunState::Running => {}
            Some(Interrupt::HandBack) if !app.is_solo() => {
                journal.record(Entry::state_changed(RunState::Queued, "handed back by a worker that is stopping"));
            }
            Some(_) => journal.end(&Ending::Cancelled),
            None => {}
        }
        let step = journal.advance_and_request(std::mem::replace(&mut month_left, Nanos::MAX));
        journal.commit().await?;
        match step {
            Step::Rest => return Ok(()),
            _ if journal.interrupt().is_some() => {}
            Step::CallModel if journal.state.attempt.is_none() => {
                month_left = journal.while_running(Box::pin(room_in_month(journal))).await.unwrap_or(Nanos::MAX);
            }
            Step::CallModel => model_call::perform(journal).await?,
            Step::RunTools(calls) => Box::pin(run_tools(journal, calls)).await,
            Step::AskReviewer { cited } => Box::pin(review::ask(journal, cited)).await,
            Step::Request { not_before, .. } => {
                journal.while_running(Box::pin(back_off(journal, not_before))).await.unwrap_or_default()
            }
            Step::Record(entry) => journal.record(*entry),
        }
    }
}

impl Journal {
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

    fn interrupt(&self) -> Option<Interrupt> {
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
}

async fn back_off(journal: &Journal, not_before: i64) {
    sleep(Duration::from_micros((not_before - journal.app.clock.micros()).max(0) as u64)).await;
    if let Ok(model) = journal.app.models.resolve(&journal.state.seat().model) {
        model.ready().await;
    }
}

/// What the month has left for this run. Money that other runs have only reserved mostly comes back, so it is waited
/// for: a burst of runs must not fail on a budget that none of them will spend.
async fn room_in_month(journal: &Journal) -> Nanos {
    let Journal { app, state, .. } = journal;
    let started = Instant::now();
    loop {
        let month = clock::month(app.clock.micros());
        if let Ok(balance) = ledger::balance(&app.db, journal.owner(), &state.brief.agent_id, month).await {
            let left = state.brief.monthly_budget - balance.spent;
            let unreserved = left - balance.reserved;
            match run::next(state, left) {
                Step::Request { entry, .. } if entry.amount > unreserved => {}
                _ => return left,
            }
            if started.elapsed() > app.provider_patience {
                return unreserved;
            }
        }
        let pause = (started.elapsed() / 2).clamp(Duration::from_millis(20), Duration::from_secs(2));
        sleep(pause.mul_f64(rand::random_range(0.5..1.5))).await;
    }
}

async fn run_tools(journal: &mut Journal, calls: Vec<(String, ToolCall)>) {
    journal.start_work();
    let Journal { app, state, .. } = &*journal;
    let run = |(request_id, call): (String, ToolCall)| {
        let (owner, span) = (journal.owner(), tracing::debug_span!("tool", tool = call.name));
        let run = async move {
            let Some(tool) = state.seat().tool(&call.name) else {
                unreachable!("the core admits only the run's tools")
            };
            let (task_id, run_id, agent_id) = (&state.run.task_id, &state.run.id, &state.run.agent_id);
            let context = Context { owner, task_id, run_id, agent_id, request_id, known_urls: &state.known_urls };
            let outcome = app.toolbox.call(tool, &call.arguments, &context).await;
            if outcome.is_error {
                telemetry::mark_failed(&Span::current(), "the tool failed");
            }
            let result = if outcome.is_error { Err(outcome.text) } else { Ok(outcome.text) };
            Entry { urls: outcome.urls, stored_memory: outcome.stored_memory, ..Entry::tool_result(&call, result) }
        };
        run.instrument(span)
    };
    let all = futures::future::join_all(calls.into_iter().map(run));
    match journal.unless_interrupted(tokio::time::timeout(state.time_left(), all)).await {
        Some(Ok(results)) => results.into_iter().for_each(|result| journal.record(result)),
        Some(Err(_)) => journal.end(&journal.state.timed_out()),
        None => {}
    }
}
