//! An owner's writes wait for each other here, where they hold no connection that other owners need.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use legwork_common::Owner;
use tokio::sync::{Mutex, OwnedMutexGuard};

pub type Turn = OwnedMutexGuard<()>;

#[derive(Default)]
pub struct Turns(parking_lot::Mutex<HashMap<Owner, Weak<Mutex<()>>>>);

impl Turns {
    pub async fn take(&self, owner: &Owner) -> Turn {
        let line = {
            let mut lines = self.0.lock();
            lines.retain(|_, line| line.strong_count() > 0);
            let line = lines.get(owner).and_then(Weak::upgrade).unwrap_or_default();
            lines.insert(owner.clone(), Arc::downgrade(&line));
            line
        };
        line.lock_owned().await
    }
}
