//! What replicas tell each other through the database. A notice only saves time: polling finds the same things.

use std::sync::atomic::{AtomicBool, Ordering};

use legwork_common::{Error, Result, db::Db};
use serde::{Deserialize, Serialize};

pub const CHANNEL: &str = "legwork_task";

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    Appended {
        runs: Vec<Progress>,
        queued: bool,
    },
    Cancel {
        run_id: String,
    },
    KeysChanged,
    /// Something changed that the next poll would find.
    Poll,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(String, i64, u8)", into = "(String, i64, u8)")]
pub struct Progress {
    pub run_id: String,
    pub sequence: i64,
    pub ended: bool,
}

impl From<(String, i64, u8)> for Progress {
    fn from((run_id, sequence, ended): (String, i64, u8)) -> Self {
        Self { run_id, sequence, ended: ended != 0 }
    }
}

impl From<Progress> for (String, i64, u8) {
    fn from(progress: Progress) -> Self {
        (progress.run_id, progress.sequence, progress.ended.into())
    }
}

pub struct Notifier {
    worker_id: String,
    peers: AtomicBool,
}

impl Notifier {
    pub fn new(worker_id: String) -> Self {
        Self { worker_id, peers: AtomicBool::new(false) }
    }

    /// A lone replica spares its batches the cost of notifying.
    pub fn has_peers(&self) -> bool {
        self.peers.load(Ordering::Relaxed)
    }

    pub fn set_peers(&self, peers: bool) {
        self.peers.store(peers, Ordering::Relaxed);
    }

    pub(super) fn payload(&self, notice: &Notice) -> Result<String> {
        Ok(format!("{} {}", self.worker_id, serde_json::to_string(notice).map_err(Error::internal)?))
    }

    pub async fn broadcast(&self, db: &Db, notice: &Notice) -> Result<()> {
        db.notify(CHANNEL, self.payload(notice)?).await
    }

    /// `None` for this replica's own notices.
    pub fn read(&self, payload: &str) -> Option<Notice> {
        let (_, json) = payload.split_once(' ').filter(|(sender, _)| *sender != self.worker_id)?;
        Some(serde_json::from_str(json).unwrap_or(Notice::Poll))
    }
}
