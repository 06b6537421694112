//! The runs that this process is performing, and the way to interrupt each.

use std::{collections::HashMap, sync::Arc};

use legwork_common::Owner;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, watch};

/// A later kind outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interrupt {
    HandBack,
    Cancel,
    /// Another worker has the run now.
    Lost,
}

#[derive(Clone)]
pub struct Handle {
    pub owner: Owner,
    pub epoch: i64,
    signal: watch::Sender<Option<Interrupt>>,
}

impl Handle {
    pub fn interrupt(&self, interrupt: Interrupt) {
        self.signal.send_modify(|current| *current = Some(interrupt).max(*current));
    }
}

#[derive(Clone, Default)]
pub struct Held(Arc<Mutex<HashMap<String, Handle>>>);

/// A run's place among the held ones, and its slot. Dropping it gives both up.
pub struct Hold {
    pub handle: Handle,
    run_id: String,
    held: Held,
    _slot: OwnedSemaphorePermit,
}

impl Held {
    pub fn insert(&self, owner: Owner, run_id: String, epoch: i64, slot: OwnedSemaphorePermit) -> Hold {
        let handle = Handle { owner, epoch, signal: watch::Sender::new(None) };
        if let Some(earlier) = self.0.lock().insert(run_id.clone(), handle.clone()) {
            earlier.interrupt(Interrupt::Lost);
        }
        Hold { handle, run_id, held: self.clone(), _slot: slot }
    }

    pub fn has(&self, owner: &Owner, run_id: &str) -> bool {
        self.0.lock().get(run_id).is_some_and(|handle| handle.owner == *owner)
    }

    pub fn interrupt(&self, run_id: &str, interrupt: Interrupt) {
        self.0.lock().get(run_id).inspect(|handle| handle.interrupt(interrupt));
    }

    pub fn all(&self) -> HashMap<String, Handle> {
        self.0.lock().clone()
    }
}

impl Hold {
    pub fn interrupt(&self) -> Option<Interrupt> {
        *self.handle.signal.borrow()
    }

    pub async fn interrupted(&self) {
        let _ = self.handle.signal.subscribe().wait_for(Option::is_some).await;
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut held = self.held.0.lock();
        if held.get(&self.run_id).is_some_and(|handle| handle.epoch == self.handle.epoch) {
            held.remove(&self.run_id);
        }
    }
}
