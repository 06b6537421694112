//! Waiting until recall can search all memories by meaning.

use std::time::Duration;

use legwork_proto::{
    client::Client,
    memory::{GetMemoryStatusRequest, MemoryStatus, memory_status::EmbedderState},
};
use tokio::time::Instant;

use crate::terminal::{format::count, note, progress_bar};

/// A wait that is shorter goes unmentioned.
const NOTICEABLE: Duration = Duration::from_secs(2);
/// Vectors that make no progress for this long are not waited for.
const STALL: Duration = Duration::from_secs(60);

/// Returns the status that ended the wait.
pub async fn await_vectors(client: &Client) -> anyhow::Result<MemoryStatus> {
    let started = Instant::now();
    let (mut bar, mut announced) = (None, false);
    let (mut pending, mut moved) = (0, started);
    loop {
        let status = client.memory().get_memory_status(GetMemoryStatusRequest {}).await?.into_inner();
        if status.pending_vectors != pending || status.embedder_state() == EmbedderState::Loading {
            (pending, moved) = (status.pending_vectors, Instant::now());
        }
        match status.embedder_state() {
            EmbedderState::Loading => {
                if started.elapsed() > NOTICEABLE && !std::mem::replace(&mut announced, true) {
                    note(format!("Waiting for the embedder {} (`--embedder none` does without) …", status.embedder));
                }
            }
            EmbedderState::Ready if pending > 0 && moved.elapsed() < STALL => {
                let bar = bar.get_or_insert_with(|| progress_bar("Embedding", pending as u64));
                bar.set_position(bar.length().unwrap_or_default().saturating_sub(pending as u64));
            }
            state => {
                drop(bar);
                if state == EmbedderState::Unavailable {
                    note(format!("warning: recall is by keywords alone: {}", status.embedder_error));
                } else if state == EmbedderState::Ready && pending > 0 {
                    note(format!("warning: {} can be found by keywords alone for now", count(pending, "memory")));
                }
                return Ok(status);
            }
        }
        tokio::time::sleep((started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500))).await;
    }
}
