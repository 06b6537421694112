//! Filling free slots from the queue, owner by owner.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use legwork_common::{Error, Owner, Result};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::{driver, held::Interrupt};
use crate::{app::App, store::queue};

/// The most runs that one statement claims.
const MAX_CLAIM: usize = 256;

/// Room for `--max-runs` runs.
pub struct Slots {
    free: Arc<Semaphore>,
    /// Runs are waiting for a slot, so a new one must queue behind them.
    backlog: AtomicBool,
    work: Notify,
}

impl Slots {
    pub fn new(max_runs: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(max_runs)), backlog: AtomicBool::new(false), work: Notify::new() }
    }

    /// A slot for a run that is being launched, unless that would jump the queue.
    pub fn take_now(&self) -> Option<OwnedSemaphorePermit> {
        if self.backlog.load(Ordering::Relaxed) {
            return None;
        }
        self.free.clone().try_acquire_owned().inspect_err(|_| self.backlog.store(true, Ordering::Relaxed)).ok()
    }

    pub fn look_for_work(&self) {
        self.work.notify_one();
    }

    /// Waits for a slot, and adds this owner's share of the other free ones.
    async fn take_share(&self, owners: usize) -> Result<OwnedSemaphorePermit> {
        let mut slots = self.free.clone().acquire_owned().await.map_err(Error::internal)?;
        // With no backlog this is only a look, which leaves slots for launches.
        let parts = if self.backlog.load(Ordering::Relaxed) { owners } else { 2 * owners };
        let more = (self.free.available_permits() / parts).min(MAX_CLAIM - 1);
        if let Ok(more) = self.free.clone().try_acquire_many_owned(more as u32) {
            slots.merge(more);
        }
        Ok(slots)
    }
}

pub async fn run(app: Arc<App>) {
    let mut last_served = None;
    loop {
        app.slots.work.notified().await;
        loop {
            match round(&app, &mut last_served).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    tracing::warn!(%error, "cannot claim runs");
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            }
        }
        app.slots.backlog.store(false, Ordering::Relaxed);
    }
}

/// Gives each waiting owner a turn. Returns whether any may have more.
async fn round(app: &Arc<App>, last_served: &mut Option<Owner>) -> Result<bool> {
    // Who is waiting is decided when there is a slot to give.
    drop(app.slots.free.acquire().await);
    let mut owners = queue::owners_waiting(&app.db, &app.pinned).await?;
    owners.sort();
    let served = owners.partition_point(|owner| Some(owner) <= last_served.as_ref());
    owners.rotate_left(served);

    let mut more = false;
    for (turn, owner) in owners.iter().enumerate() {
        let mut slots = app.slots.take_share(owners.len() - turn).await?;
        for fence in queue::claim(&app.db, &app.worker_id, &app.pinned, owner, slots.num_permits()).await? {
            let Some(slot) = slots.split(1) else { break };
            let hold = app.held.insert(fence.owner.clone(), fence.id.clone(), fence.epoch, slot);
            if fence.cancel {
                hold.handle.interrupt(Interrupt::Cancel);
            }
            app.runs.spawn(driver::resume(app.clone(), fence, hold));
            *last_served = Some(owner.clone());
        }
        if slots.num_permits() == 0 {
            more = true;
            app.slots.backlog.store(true, Ordering::Relaxed);
        }
    }
    Ok(more)
}
