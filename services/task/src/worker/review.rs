//! Putting an output before the reviewer, with the memories that it cites.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::{StreamExt, TryStreamExt, stream};
use legwork_common::text;
use legwork_proto::{
    memory::GetMemoryRequest,
    task::{failure::Reason, run_event::Role},
};
use tonic::{Code, Status};

use super::journal::Journal;
use crate::run::{Ending, Entry, prompts};

/// Shared between the cited memories.
const MEMORY_CHARS: usize = 200_000;

pub(super) async fn ask(journal: &mut Journal, cited: Vec<String>) {
    let share = MEMORY_CHARS / cited.len().max(1);
    let reads = stream::iter(cited).map(|id| read(journal, id, share)).buffered(8).try_collect::<Vec<_>>();
    match journal.while_running(reads).await {
        Some(Ok(memories)) => {
            let output = journal.state.output.as_ref().map_or("", |output| &output.text);
            journal
                .record(Entry::prompt(Role::Reviewer, prompts::review(journal.state.task_text(), output, &memories)));
        }
        Some(Err(status)) => {
            let message = format!("the cited memories could not be read for the reviewer: {}", status.message());
            journal.end(&Ending::failed(Reason::ReviewUnavailable, message));
        }
        None => {}
    }
}

async fn read(journal: &Journal, id: String, max_chars: usize) -> Result<(String, String), Status> {
    let client = journal.app.memory_of(journal.owner())?;
    let get = || async { client.memory().get_memory(GetMemoryRequest { id: id.clone() }).await };
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(Duration::from_secs(5))
        .with_total_delay(Some(journal.app.provider_patience))
        .without_max_times();
    let is_gone = |status: &Status| matches!(status.code(), Code::NotFound | Code::InvalidArgument);
    let content = match get.retry(backoff).when(|status| !is_gone(status)).await {
        Ok(memory) => text::excerpt(&memory.get_ref().content, max_chars).into_owned(),
        Err(status) if is_gone(&status) => "(There is no such memory.)".into(),
        Err(status) => return Err(status),
    };
    Ok((id, content))
}
