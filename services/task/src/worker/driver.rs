//! The run loop: ask the core for the next step, commit, then perform it.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use legwork_common::{Error, telemetry};
use legwork_proto::task::{failure::Reason, run::State as RunState};
use tracing::Instrument;

use super::{
    control,
    held::{Hold, Interrupt},
    journal::{Journal, Setback},
    model_call, review, tool_calls,
    waits::{back_off, room_in_month},
};
use crate::{
    app::App,
    money::Nanos,
    run::{Ending, Entry, Step},
    store::runs::Fence,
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
        if crashed {
            tracing::info!(run = journal.state.run.id, "resuming a run whose worker was lost");
        }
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
            Step::RunTools(calls) => Box::pin(tool_calls::perform(journal, calls)).await,
            Step::AskReviewer { cited } => Box::pin(review::ask(journal, cited)).await,
            Step::Request { not_before, .. } => {
                journal.while_running(Box::pin(back_off(journal, not_before))).await.unwrap_or_default()
            }
            Step::Record(entry) => journal.record(*entry),
        }
    }
}
