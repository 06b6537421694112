//! Legwork's task service: owners, agents, tasks and runs, and the worker that performs them.

mod agents;
mod api;
mod app;
mod artifacts;
mod clock;
mod delivery;
mod meters;
mod money;
mod retention;
mod run;
mod schedule;
mod store;
mod worker;

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use legwork_common::{
    Error, Owner,
    db::{Db, Location, OpenError},
    grpc::Port,
    secret::SecretString,
};
use tokio::{task::JoinSet, time::timeout};

use crate::{
    app::App,
    worker::{dispatch, held::Interrupt, lease},
};

/// How long a model call or a tool may go on after the process is asked to stop.
const FINISHING: Duration = Duration::from_secs(3);
/// How long each later part of stopping waits for the database.
const TIDYING: Duration = Duration::from_secs(2);

pub struct Settings {
    pub database: Location,
    pub admin_key: SecretString,
    /// With the service token.
    pub memory: legwork_proto::client::Client,
    pub models: legwork_model::Models,
    pub toolbox: legwork_tools::Toolbox,
    pub outbound: legwork_outbound::Outbound,
    pub max_runs: usize,
    pub lease: Duration,
    /// The total backoff after which a model call is given up.
    pub provider_patience: Duration,
    /// Perform only what is launched through this process, fire no schedule, and cancel what is left when it stops.
    pub solo: bool,
    pub limits: Limits,
    /// Delete runs this long after they end.
    pub retention: Option<Duration>,
    /// Shifts the calendar that schedules and prompts see.
    pub clock_offset: jiff::SignedDuration,
}

/// For each owner, on each replica.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub requests_per_second: u32,
    pub queued_runs: u32,
    pub open_streams: u32,
}

pub struct Service {
    app: Arc<App>,
    retention: Option<Duration>,
}

impl Service {
    pub async fn open(settings: Settings) -> Result<Self, OpenError> {
        let db = Db::open(&settings.database, &legwork_migrations::TASK).await?;
        let retention = settings.retention;
        let app = Arc::new(App::new(db, settings));
        prepare(&app).await.context("cannot prepare the database")?;
        Ok(Self { app, retention })
    }

    /// Serves until the port's shutdown, then hands its runs back.
    pub async fn serve(self, port: Port) -> anyhow::Result<()> {
        let Self { app, retention } = self;
        let (mut keeping, mut taking) = (JoinSet::new(), JoinSet::new());
        keeping.spawn(lease::keep(app.clone()));
        keeping.spawn(lease::listen(app.clone()));
        keeping.spawn(lease::poll(app.clone()));
        taking.spawn(dispatch::run(app.clone()));
        if !app.is_solo() {
            taking.spawn(schedule::run(app.clone()));
            retention.map(|retention| taking.spawn(retention::run(app.clone(), retention)));
        }
        let outbox = tokio::spawn(delivery::run(app.clone()));

        let shutdown = port.shutdown.clone();
        let serving = async { (api::serve(app.clone(), port).await, shutdown.cancel()).0 };
        let stopping = async {
            shutdown.cancelled().await;
            app.stopping.cancel();
            taking.shutdown().await;
            hand_back(&app).await;
        };
        let (served, ()) = tokio::join!(serving, stopping);
        keeping.shutdown().await;
        let _ = timeout(TIDYING, outbox).await;
        let _ = timeout(TIDYING, store::queue::resign(&app.db, &app.worker_id)).await;
        app.toolbox.shutdown().await;
        let _ = timeout(TIDYING, app.db.close()).await;
        served
    }
}

async fn prepare(app: &App) -> legwork_common::Result<()> {
    if !app.db.is_shared() {
        store::queue::forget_other_processes(&app.db).await?;
    }
    let owner = Owner::parse("owner", Owner::DEFAULT)?;
    match store::owners::create(&app.db, &owner, app.clock.micros(), &agents::starters(app.clock.micros())).await {
        Ok(()) | Err(Error::Conflict) => lease::renew(app).await,
        Err(error) => Err(error),
    }
}

async fn hand_back(app: &App) {
    app.runs.close();
    let finishing = if app.is_solo() { Duration::ZERO } else { FINISHING };
    if timeout(finishing, app.runs.wait()).await.is_err() {
        app.held.all().values().for_each(|run| run.interrupt(Interrupt::HandBack));
        if timeout(TIDYING, app.runs.wait()).await.is_err() {
            tracing::warn!("some runs could not be handed back; they resume when their lease runs out");
        }
    }
}
