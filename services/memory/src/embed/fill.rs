//! The background work: load the embedder, fill in missing vectors, and start over after a failure.

use std::{convert::Infallible, ops::Range, sync::Arc, time::Duration};

use anyhow::Result;
use legwork_common::Owner;
use tokio::time::{sleep, timeout};

use super::{Embeddings, State, encoder::Encoder, vector};
use crate::{Embedder, store::Pending};

/// How often to look for work that another replica left.
const POLL: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const MEMORIES_PER_ROUND: usize = 128;

/// How long a write waits for its vectors: a base, a share for each change, and a limit.
const PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_PER_CHANGE: Duration = Duration::from_millis(25);
const LONGEST_PATIENCE: Duration = Duration::from_secs(15);

impl Embeddings {
    pub async fn work(&self) -> Infallible {
        if matches!(self.embedder, Embedder::None) {
            return std::future::pending().await;
        }
        let mut delay = FIRST_RETRY;
        loop {
            let Err(error) = self.load_and_fill(&mut delay).await else {
                sleep(FIRST_RETRY).await;
                continue;
            };
            let (cause, model) = (format!("{error:#}"), self.state.borrow().model());
            let before = self.state.send_replace(State::Unavailable { cause: cause.clone(), model });
            if !matches!(before, State::Unavailable { cause: same, .. } if same == cause) {
                tracing::warn!(embedder = self.name(), "recall goes by keywords until the embedder works: {cause}");
            }
            self.progress.send_replace(());
            sleep(delay).await;
            delay = LONGEST_RETRY.min(delay * 2);
        }
    }

    /// Ends with the embedder's failure, or without one when it is to be checked again.
    async fn load_and_fill(&self, retry_delay: &mut Duration) -> Result<()> {
        let encoder = Arc::new(Encoder::load(&self.embedder).await?);
        let before = self.state.send_replace(State::Ready(encoder.clone()));
        if !matches!(before, State::Ready(_)) {
            tracing::info!(model = &*encoder.model, "the embedder is ready");
        }
        let mut starting = before.model().is_none();
        loop {
            // The database's troubles are not the embedder's: recall goes on, and this tries again.
            let pending = self.next_round(&encoder, &mut starting).await.unwrap_or_else(|error| {
                tracing::warn!("cannot look for missing vectors: {error}");
                Vec::new()
            });
            if pending.is_empty() {
                *retry_delay = FIRST_RETRY;
                self.progress.send_replace(());
                tokio::select! {
                    () = self.wanted.notified() => continue,
                    () = sleep(POLL) => continue,
                    () = self.doubted.notified() => return Ok(()),
                }
            }
            let vectors = encoder.passages(pending.iter().map(|memory| memory.text.clone()).collect()).await?;
            *retry_delay = FIRST_RETRY;
            let mut done: Vec<_> = pending.into_iter().zip(vectors.iter().map(|each| vector::pack(each))).collect();
            done.sort_by(|a, b| a.0.owner.cmp(&b.0.owner));
            for owned in done.chunk_by(|a, b| a.0.owner == b.0.owner) {
                if let Err(error) = self.store.save_vectors(&owned[0].0.owner, &encoder.model, owned).await {
                    tracing::warn!("cannot save vectors: {error}");
                    sleep(POLL).await;
                }
            }
            self.progress.send_replace(());
        }
    }

    async fn next_round(&self, encoder: &Encoder, starting: &mut bool) -> legwork_common::Result<Vec<Pending>> {
        if *starting {
            self.store.claim_vectors(&encoder.model, true).await?;
            *starting = false;
        }
        let mut pending = self.store.unembedded(MEMORIES_PER_ROUND).await?;
        if pending.is_empty() {
            pending = self.store.embedded_otherwise(&encoder.model, MEMORIES_PER_ROUND).await?;
        }
        let mut bytes = 0;
        pending.retain(|memory| {
            let room = bytes < encoder.appetite();
            bytes += memory.text.len();
            room
        });
        Ok(pending)
    }

    /// Waits a while for the memories of a committed write to get their vectors. They get them later otherwise.
    pub async fn settle(&self, owner: &Owner, mut changes: Range<i64>) {
        if changes.is_empty() {
            return;
        }
        self.wanted.notify_one();
        let share = PATIENCE_PER_CHANGE.saturating_mul((changes.end - changes.start) as u32);
        let mut progress = self.progress.subscribe();
        let settled = async {
            while matches!(self.state().await, State::Ready(_))
                && let Ok(Some(first)) = self.store.first_unembedded(owner, &changes).await
                && progress.changed().await.is_ok()
            {
                changes.start = first;
            }
        };
        timeout(LONGEST_PATIENCE.min(PATIENCE + share), settled).await.unwrap_or_default();
    }
}
