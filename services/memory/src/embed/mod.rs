//! Turns text into vectors. Nothing waits long for it: with no embedder at hand, recall goes by keywords.

mod bert;
mod encoder;
mod endpoint;
mod fill;
mod hub;
mod local;
mod onnx;
mod profile;
pub mod vector;

use std::{ops::Range, sync::Arc, time::Duration};

use legwork_proto::memory::{MemoryStatus, memory_status::EmbedderState};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout_at},
};
pub use vector::Vector;

use self::encoder::Encoder;
use crate::{Embedder, store::Store};

/// For so long after the start, calls wait for the model: enough to read it from disk, not to download it.
const LOADING_GRACE: Duration = Duration::from_secs(3);

/// What a query means to a model.
pub struct Meaning {
    pub model: Arc<str>,
    pub vector: Vector,
    /// The share of the query that is in the model's vocabulary.
    pub understood: f32,
    pub floor: Option<f32>,
}

#[derive(Clone)]
enum State {
    Off,
    Loading,
    Ready(Arc<Encoder>),
    /// `model` is the one that last worked.
    Unavailable {
        cause: String,
        model: Option<Arc<str>>,
    },
}

pub struct Embeddings {
    embedder: Embedder,
    store: Store,
    state: watch::Sender<State>,
    grace_ends: Instant,
    /// There are new memories.
    wanted: Notify,
    /// A query failed at the endpoint.
    doubted: Notify,
    /// Vectors were saved, or cannot be.
    progress: watch::Sender<()>,
}

impl State {
    fn model(&self) -> Option<Arc<str>> {
        match self {
            Self::Off | Self::Loading => None,
            Self::Ready(encoder) => Some(encoder.model.clone()),
            Self::Unavailable { model, .. } => model.clone(),
        }
    }
}

impl Embeddings {
    pub fn new(embedder: Embedder, store: Store) -> Self {
        Self {
            state: watch::Sender::new(if matches!(embedder, Embedder::None) { State::Off } else { State::Loading }),
            embedder,
            store,
            grace_ends: Instant::now() + LOADING_GRACE,
            wanted: Notify::new(),
            doubted: Notify::new(),
            progress: watch::Sender::new(()),
        }
    }

    fn name(&self) -> &str {
        match &self.embedder {
            Embedder::None => "none",
            Embedder::Model(name) | Embedder::Endpoint { name, .. } => name,
        }
    }

    async fn state(&self) -> State {
        let mut state = self.state.subscribe();
        // Past the grace, whatever the state is then is the answer.
        drop(timeout_at(self.grace_ends, state.wait_for(|state| !matches!(state, State::Loading))).await);
        self.state.borrow().clone()
    }

    /// The model whose vectors an index should hold, once that is known.
    pub async fn model(&self) -> Option<Arc<str>> {
        self.state().await.model()
    }

    /// The embedder's part of the status, and its model as of the same moment.
    pub fn status(&self) -> (MemoryStatus, Option<Arc<str>>) {
        let state = self.state.borrow();
        let (embedder_state, embedder_error) = match &*state {
            State::Off => (EmbedderState::Off, String::new()),
            State::Loading => (EmbedderState::Loading, String::new()),
            State::Ready(_) => (EmbedderState::Ready, String::new()),
            State::Unavailable { cause, .. } => (EmbedderState::Unavailable, cause.clone()),
        };
        let (embedder, embedder_state) = (self.name().to_owned(), embedder_state.into());
        (MemoryStatus { embedder, embedder_state, embedder_error, ..MemoryStatus::default() }, state.model())
    }

    /// The error says why there is no vector.
    pub async fn query(&self, text: &str) -> Result<Meaning, String> {
        let name = self.name();
        match self.state().await {
            State::Off => Err("the embedder is off".into()),
            State::Loading => Err(format!("the embedder {name} is still loading")),
            State::Unavailable { cause, .. } => Err(format!("the embedder {name} is unavailable ({cause})")),
            State::Ready(encoder) => encoder.query(text).await.map_err(|error| {
                tracing::warn!(embedder = name, "a recall went by keywords alone: {error:#}");
                if encoder.is_remote() {
                    self.doubted.notify_one();
                }
                format!("the embedder {name} failed ({error:#})")
            }),
        }
    }
}

/// Cuts `0..length` into the fewest equal ranges of at most `size` that overlap by an eighth of it.
fn windows(length: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let overlap = size / 8;
    let fresh = length.saturating_sub(overlap);
    let count = fresh.div_ceil(size - overlap).max(1);
    (0..count).map(move |index| fresh * index / count..length.min(fresh * (index + 1) / count + overlap))
}

#[cfg(test)]
mod tests {
    use super::windows;

    #[test]
    fn windows_cover_any_length_and_none_is_too_large() {
        for length in 0..1_000 {
            let mut covered = 0;
            for window in windows(length, 64) {
                assert!(window.start <= covered && window.len() <= 64, "{length}: {window:?}");
                covered = window.end;
            }
            assert_eq!(covered, length);
            assert_eq!(windows(length, 64).count() == 1, length <= 64);
        }
    }
}
