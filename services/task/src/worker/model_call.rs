//! One model call, with its text journaled as it arrives.

use std::{pin::pin, time::Duration};

use futures::TryFutureExt;
use legwork_common::telemetry;
use legwork_model::{Request, ToolSpec};
use legwork_proto::task::{
    failure::Reason,
    run_event::{Kind, TextDelta},
};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tracing::Instrument;

use super::journal::{Journal, Setback};
use crate::run::{self, Entry};

/// Text is gathered this long before it is committed.
const COALESCE: Duration = Duration::from_millis(250);

pub(super) async fn perform(journal: &mut Journal) -> Result<(), Setback> {
    let (brief, role, turns) = (journal.state.brief.clone(), journal.state.role, journal.state.turns());
    let seat = brief.seat(role);
    let model = match journal.app.models.resolve(&seat.model) {
        Ok(model) => model,
        Err(problem) => {
            journal.end(&journal.state.failure(Reason::ModelError, problem));
            return Ok(());
        }
    };
    let (unsent, arrived) = (Mutex::new(String::new()), Notify::new());
    let flush = |journal: &mut Journal| {
        let text = std::mem::take(&mut *unsent.lock());
        if !text.is_empty() {
            journal.record(Kind::TextDelta(TextDelta { role: role.into(), text }).into());
        }
    };

    // Leaving this block closes the connection to the provider.
    let outcome = {
        let tools: Vec<_> = seat
            .tools
            .iter()
            .map(|tool| ToolSpec { name: &tool.name, description: &tool.description, schema: &tool.schema })
            .collect();
        let request = Request {
            system: &seat.system,
            tools: &tools,
            web_search: seat.web_search,
            turns: &turns,
            max_output_tokens: journal.state.attempt.as_ref().map_or(0, |attempt| attempt.max_output_tokens),
            temperature: seat.temperature,
        };
        let mut on_text = |text: &str| {
            unsent.lock().push_str(text);
            arrived.notify_one();
        };
        let span = tracing::debug_span!("model", model = seat.model);
        let call = model.call(&request, &mut on_text).inspect_err(|_| telemetry::mark_failed(&span, "the call failed"));
        let mut call = pin!(call.instrument(span.clone()));
        loop {
            journal.start_work();
            let reply_or_text = async {
                tokio::select! {
                    biased;
                    outcome = &mut call => Some(outcome),
                    () = async { arrived.notified().await; sleep(COALESCE).await } => None,
                }
            };
            match journal.unless_interrupted(timeout(journal.state.time_left(), reply_or_text)).await {
                Some(Ok(None)) => {
                    flush(journal);
                    journal.commit().await?;
                }
                ended => break ended.and_then(Result::transpose),
            }
        }
    };
    drop(turns);
    flush(journal);
    match outcome {
        Some(Ok(Ok(reply))) => journal.record(Entry::model_reply(role, seat, reply)),
        Some(Ok(Err(error))) => {
            journal.record(run::discard(&journal.state, error, rand::random(), journal.app.provider_patience))
        }
        Some(Err(_)) => journal.end(&journal.state.timed_out()),
        None => {}
    }
    Ok(())
}
