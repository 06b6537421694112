//! A run's journal as server-sent events, each a list of patches to its page.

use std::time::Duration;

use axum::{
    BoxError,
    extract::{Path, Query, State},
    response::{
        IntoResponse,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures::{Stream, StreamExt};
use legwork_proto::{
    client::Client,
    task::{GetRunRequest, RunEvent, WatchRunRequest, run_event::Kind},
};
use serde::{Deserialize, Serialize};
use tonic::Streaming;

use super::runs::Standing;
use crate::{
    Console,
    failure::{Failure, Result},
    session::Signed,
    show,
    timeline::{Patch, Timeline},
};

const LARGEST_BATCH: usize = 1_000;
/// Events that arrive within this time share an update.
const PACE: Duration = Duration::from_millis(40);

#[derive(Deserialize)]
pub struct Position {
    /// The id of the last update that the page got.
    #[serde(default)]
    after: i64,
}

#[derive(Serialize)]
struct Update {
    patches: Vec<Patch>,
    ended: bool,
}

pub async fn follow(
    State(console): State<Console>,
    session: Signed,
    Path(id): Path<String>,
    Query(Position { after }): Query<Position>,
) -> Result {
    let request = WatchRunRequest { id: id.clone(), after_sequence: after };
    let events = session.api.runs().watch_run(request).await?.into_inner();
    let updates = updates(session.api.clone(), id, after, events).take_until(console.shutdown.cancelled_owned());
    // The header asks nginx not to hold updates back.
    Ok(([("x-accel-buffering", "no")], Sse::new(updates).keep_alive(KeepAlive::default())).into_response())
}

/// An error breaks the connection, and the page's script resumes.
fn updates(
    api: Client,
    id: String,
    after: i64,
    events: Streaming<RunEvent>,
) -> impl Stream<Item = Result<Event, BoxError>> {
    async_stream::try_stream! {
        let mut timeline = Timeline::new(&id, after);
        let mut batches = events.ready_chunks(LARGEST_BATCH);
        let mut shown: [String; 4] = Default::default();
        while let Some(batch) = batches.next().await {
            let mut only_text = true;
            for event in batch {
                let event = event?;
                only_text &= matches!(event.kind, Some(Kind::TextDelta(_)));
                timeline.apply(event);
            }
            let mut patches = timeline.take_patches()?;
            if !only_text {
                let parts = Standing::load(&api, &id).await?.parts()?;
                for ((id, html), shown) in parts.into_iter().zip(&mut shown).filter(|((_, html), shown)| html != *shown) {
                    shown.clone_from(&html);
                    patches.push(Patch::Put { id: id.into(), html });
                }
            }
            let update = Update { patches, ended: timeline.has_ended() };
            yield Event::default().id(timeline.resume_after().to_string()).json_data(update)?;
            if only_text {
                tokio::time::sleep(PACE).await;
            }
        }
    }
}

/// The whole of a text that the timeline shows in part.
pub async fn whole_text(session: Signed, Path((id, sequence)): Path<(String, i64)>) -> Result<String> {
    let missing = || Failure::not_found("The run has no such text.");
    let run = session.api.runs().get_run(GetRunRequest { id: id.clone() }).await?;
    // Watching for a later event would wait for it.
    if !(1..=run.get_ref().last_sequence).contains(&sequence) {
        return Err(missing());
    }
    let request = WatchRunRequest { id, after_sequence: sequence - 1 };
    let event = session.api.runs().watch_run(request).await?.into_inner().message().await?;
    match event.and_then(|event| event.kind) {
        Some(Kind::Prompt(prompt)) => Ok(prompt.text),
        Some(Kind::ToolCall(call)) => Ok(show::arguments(&call.arguments)),
        Some(Kind::ToolResult(result)) => Ok(result.output),
        _ => Err(missing()),
    }
}
