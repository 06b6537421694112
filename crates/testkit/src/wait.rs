//! Waiting for something to happen, without hanging a test for ever.

use std::time::Duration;

use tokio::sync::watch;

/// Long, because tests share a few slow cores.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Panics, naming `what`, if it takes longer than [`PATIENCE`].
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until `probe` gives something. For states that no event announces.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    within(what, poll).await
}

/// Holds scripted replies until the test opens it. Clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// For good: later replies pass too.
    pub fn open(&self) {
        self.0.send_replace(true);
    }

    pub async fn opened(&self) {
        self.0.subscribe().wait_for(|open| *open).await.expect("the gate holds its sender");
    }
}

/// A list that grows, and that a test can wait on.
#[derive(Clone)]
pub(crate) struct Log<T>(watch::Sender<Vec<T>>);

impl<T: Clone> Log<T> {
    pub fn new() -> Self {
        Self(watch::Sender::default())
    }

    /// Adds the entry that `make` makes from its own position.
    pub fn add(&self, make: impl FnOnce(usize) -> T) -> T {
        let mut added = None;
        self.0.send_modify(|entries| added = Some(entries.push_mut(make(entries.len())).clone()));
        added.expect("an entry was added")
    }

    pub fn all(&self) -> Vec<T> {
        self.0.borrow().clone()
    }

    pub async fn find(&self, what: &str, pick: impl Fn(&[T]) -> Option<&T>) -> T {
        let mut watcher = self.0.subscribe();
        let entries = within(what, watcher.wait_for(|entries| pick(entries).is_some())).await;
        pick(&entries.expect("the log holds its sender")).expect("the entry just seen").clone()
    }
}
