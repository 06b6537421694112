//! Tells those who follow a run how far its journal goes. They read at their own pace, so a slow one holds nobody up.

use std::{collections::HashMap, sync::Arc, time::Duration};

use legwork_common::{Error, Owner, Result, db::Db};
use legwork_proto::task::{Run, RunEvent};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::watch;

use crate::store::runs;

const COMMITS_PER_READ: i64 = 32;

#[derive(Clone, Default)]
pub struct Head {
    pub sequence: i64,
    pub ended: bool,
    /// The ended run, where this process ended it.
    pub run: Option<Arc<Run>>,
}

type Followed = Arc<Mutex<HashMap<String, (Owner, watch::Sender<Head>)>>>;

pub struct Hub {
    followed: Followed,
    /// Lets everyone who is at the same place in a run share one read.
    pages: moka::future::Cache<(String, i64), Arc<Vec<RunEvent>>>,
}

pub struct Subscription {
    pub head: watch::Receiver<Head>,
    run_id: String,
    followed: Followed,
}

impl Hub {
    pub fn new() -> Self {
        let pages = moka::future::Cache::builder()
            .weigher(|_, events: &Arc<Vec<RunEvent>>| events.iter().map(|event| event.encoded_len() as u32 + 256).sum())
            .max_capacity(16 << 20)
            .time_to_live(Duration::from_secs(2));
        Self { followed: Followed::default(), pages: pages.build() }
    }

    /// The caller has checked that the run is the owner's. Only later commits are announced: look once more after this.
    pub fn subscribe(&self, owner: &Owner, run_id: &str) -> Subscription {
        let mut followed = self.followed.lock();
        let (_, sender) =
            followed.entry(run_id.to_owned()).or_insert_with(|| (owner.clone(), watch::Sender::default()));
        Subscription { head: sender.subscribe(), run_id: run_id.to_owned(), followed: self.followed.clone() }
    }

    pub fn publish(&self, run_id: &str, head: impl FnOnce() -> Head) {
        if let Some((_, sender)) = self.followed.lock().get(run_id) {
            let head = head();
            if head.sequence > sender.borrow().sequence {
                sender.send_replace(head);
            }
        }
    }

    pub fn followed(&self) -> Vec<(Owner, String)> {
        self.followed.lock().iter().map(|(run_id, (owner, _))| (owner.clone(), run_id.clone())).collect()
    }

    /// Some of the events after `after`, of which the caller knows there to be at least one.
    pub async fn events(&self, db: &Db, run_id: &str, after: i64) -> Result<Arc<Vec<RunEvent>>> {
        let read = async {
            let entries = runs::entries(db, run_id, after, COMMITS_PER_READ).await?;
            if entries.is_empty() {
                return Err(Error::not_found("run", run_id));
            }
            Ok(Arc::new(entries.into_iter().map(|entry| entry.event).collect()))
        };
        self.pages.try_get_with((run_id.to_owned(), after), read).await.map_err(Arc::unwrap_or_clone)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut followed = self.followed.lock();
        // Let go under the lock, or two last followers could each count the other.
        self.head = watch::Sender::default().subscribe();
        if followed.get(&self.run_id).is_some_and(|(_, sender)| sender.receiver_count() == 0) {
            followed.remove(&self.run_id);
        }
    }
}
