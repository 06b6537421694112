//! Who is calling, and whether they are within their limits.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::HeaderMap;
use legwork_common::{Error, Owner, Result, grpc, secret};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{app::App, store};

const ADMIN_ONLY: [&str; 2] = ["/legwork.task.v1.OwnerService/", "/legwork.task.v1.SystemService/Diagnose"];

#[derive(Clone)]
pub struct Caller {
    pub owner: Owner,
    /// The hash of the owner's key; `None` for the admin key.
    key: Option<[u8; 32]>,
}

impl Caller {
    pub fn is_admin(&self) -> bool {
        self.key.is_none()
    }
}

#[derive(Clone)]
pub struct Keeper {
    app: Arc<App>,
    allowances: moka::sync::Cache<Owner, Arc<Allowance>>,
}

struct Allowance {
    requests: DefaultDirectRateLimiter,
    streams: Arc<Semaphore>,
}

impl Keeper {
    pub fn new(app: Arc<App>) -> Self {
        Self { app, allowances: moka::sync::Cache::builder().time_to_idle(Duration::from_secs(86_400)).build() }
    }

    /// Counts a call that stays open, until the permit is dropped.
    pub fn open_stream(&self, caller: &Caller) -> Result<OwnedSemaphorePermit> {
        self.allowance(&caller.owner).streams.clone().try_acquire_owned().map_err(|_| {
            let limit = self.app.limits.open_streams;
            Error::Exhausted(format!("{limit} streams are open already; close some, or have --max-open-streams raised"))
        })
    }

    /// For a call that outlasts its admission: fails once its key has been revoked.
    pub async fn recheck(&self, caller: &Caller) -> Result<()> {
        match caller.key {
            Some(key) => self.key_owner(key).await.map(drop),
            None => Ok(()),
        }
    }

    async fn key_owner(&self, key: [u8; 32]) -> Result<Owner> {
        if let Some(owner) = self.app.keys.get(&key) {
            return Ok(owner);
        }
        let owner = Box::pin(store::owners::key_owner(&self.app.db, &key)).await?;
        let owner = owner.ok_or_else(|| Error::Unauthenticated("the key is unknown or has been revoked".into()))?;
        self.app.keys.insert(key, owner.clone());
        Ok(owner)
    }

    fn allowance(&self, owner: &Owner) -> Arc<Allowance> {
        self.allowances.get_with_by_ref(owner, || {
            let limits = self.app.limits;
            let rate = NonZeroU32::new(limits.requests_per_second).unwrap_or(NonZeroU32::MIN);
            let streams = Arc::new(Semaphore::new(limits.open_streams as usize));
            Arc::new(Allowance { requests: RateLimiter::direct(Quota::per_second(rate)), streams })
        })
    }
}

impl grpc::Gate for Keeper {
    type Caller = Caller;

    async fn admit(&self, method: &str, headers: &HeaderMap) -> Result<Caller> {
        let key = grpc::bearer(headers)?;
        let caller = if secret::matches(key, &self.app.admin_key) {
            Caller { owner: Owner::parse("owner", Owner::DEFAULT)?, key: None }
        } else {
            let hash = secret::hash(key);
            Caller { owner: self.key_owner(hash).await?, key: Some(hash) }
        };
        if !caller.is_admin() && ADMIN_ONLY.iter().any(|prefix| method.starts_with(prefix)) {
            return Err(Error::Forbidden("this call needs the admin key".into()));
        }
        if self.allowance(&caller.owner).requests.check().is_err() {
            let limit = self.app.limits.requests_per_second;
            let message =
                format!("more than {limit} requests a second; slow down, or have --max-requests-per-second raised");
            return Err(Error::Exhausted(message));
        }
        Ok(caller)
    }
}
