//! What the API, the worker and the background jobs of one process share.

use std::{
    sync::{Arc, atomic::AtomicI64},
    time::Duration,
};

use legwork_common::{Error, Owner, Result, db::Db, id, secret::SecretString};
use legwork_model::Models;
use legwork_outbound::Outbound;
use legwork_proto::client::Client;
use legwork_tools::Toolbox;
use tokio::sync::{Notify, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Limits, Settings,
    clock::Clock,
    store::{Writer, notice::Notifier},
    worker::{briefs::Briefs, dispatch::Slots, held::Held, hub::Hub},
};

pub struct App {
    pub db: Db,
    pub writer: Writer,
    pub notifier: Arc<Notifier>,
    pub clock: Clock,

    pub admin_key: SecretString,
    pub models: Models,
    pub toolbox: Toolbox,
    pub outbound: Outbound,
    pub memory: Client,
    pub lease: Duration,
    pub provider_patience: Duration,
    pub limits: Limits,

    pub worker_id: String,
    /// The worker's id if it works solo, which ties its runs to it. Otherwise empty.
    pub pinned: String,
    pub slots: Slots,
    pub held: Held,
    pub runs: TaskTracker,
    /// Taken by a run that may be what keeps killing workers.
    pub probation: Semaphore,
    pub hub: Hub,

    pub briefs: Briefs,
    /// Owners by the hash of a key. A revocation clears it; its lifetime bounds the case of a lost notice.
    pub keys: moka::sync::Cache<[u8; 32], Owner>,
    /// The length of each owner's queue.
    pub queued: moka::future::Cache<Owner, Arc<AtomicI64>>,

    pub poll_now: Notify,
    pub outbox_changed: Notify,
    pub schedules_changed: Notify,
    pub stopping: CancellationToken,
}

impl App {
    pub fn new(db: Db, settings: Settings) -> Self {
        let worker_id = id::random("w_", 12);
        let notifier = Arc::new(Notifier::new(worker_id.clone()));
        let second = Duration::from_secs(1);
        Self {
            writer: Writer::start(db.clone(), notifier.clone()),
            db,
            notifier,
            clock: Clock(settings.clock_offset),
            admin_key: settings.admin_key,
            models: settings.models,
            toolbox: settings.toolbox,
            outbound: settings.outbound,
            memory: settings.memory,
            lease: settings.lease,
            provider_patience: settings.provider_patience,
            limits: settings.limits,
            pinned: if settings.solo { worker_id.clone() } else { String::new() },
            worker_id,
            slots: Slots::new(settings.max_runs),
            held: Held::default(),
            runs: TaskTracker::new(),
            probation: Semaphore::new(1),
            hub: Hub::new(),
            briefs: Briefs::new(),
            keys: moka::sync::Cache::builder().time_to_live(second).build(),
            queued: moka::future::Cache::builder().time_to_live(second).build(),
            poll_now: Notify::new(),
            outbox_changed: Notify::new(),
            schedules_changed: Notify::new(),
            stopping: CancellationToken::new(),
        }
    }

    pub fn is_solo(&self) -> bool {
        !self.pinned.is_empty()
    }

    pub fn memory_of(&self, owner: &Owner) -> Result<Client> {
        self.memory.for_owner(owner.as_str()).map_err(Error::internal)
    }
}
