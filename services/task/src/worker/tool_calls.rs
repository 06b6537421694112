//! Tool calls that do I/O, side by side.

use legwork_common::telemetry;
use legwork_model::ToolCall;
use legwork_tools::Context;
use tracing::{Instrument, Span};

use super::journal::Journal;
use crate::run::Entry;

pub(super) async fn perform(journal: &mut Journal, calls: Vec<(String, ToolCall)>) {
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
