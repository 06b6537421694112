//! From the settings to the two services, opened and not yet serving.

use std::path::Path;

use anyhow::ensure;
use legwork_common::{
    db::Location,
    secret::{self, ExposeSecret},
    telemetry,
};
use legwork_memory::Embedder;
use legwork_model::Models;
use legwork_outbound::Outbound;
use legwork_proto::client::Client;
use legwork_tools::Toolbox;
use tonic::transport::Channel;

use super::{Folder, Runs, Setup, config::Config};
use crate::exit::Exit;

impl Setup {
    pub fn database(&self, folder: &Folder) -> anyhow::Result<Location> {
        let url = match self.database_url.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => Some(url.into()),
            None => secret::from_env("LEGWORK_DATABASE_URL")?,
        };
        let Some(url) = url else { return Ok(Location::Folder(folder.0.clone())) };
        ensure!(
            ["postgres://", "postgresql://"].iter().any(|scheme| url.expose_secret().starts_with(scheme)),
            "--database-url must begin with postgres://; for SQLite leave it out, and choose the place with --data-dir"
        );
        Ok(Location::Postgres(url))
    }
}

/// The settings, read and checked before anything starts.
pub struct Plan {
    folder: Folder,
    database: Location,
    setup: Setup,
    runs: Runs,
    config: Config,
    models: Models,
}

impl Plan {
    pub fn new(folder: &Folder, setup: &Setup, runs: &Runs) -> anyhow::Result<Self> {
        let mut config = Config::load(setup.config.as_deref()).map_err(|error| Exit::Invalid.because(error))?;
        let (providers, prices) = (std::mem::take(&mut config.providers), std::mem::take(&mut config.models));
        let models = Models::new(runs.model.clone(), providers, prices)?;
        let database = setup.database(folder)?;
        let created = folder.create();
        // With PostgreSQL and secrets from the environment, a read-only file system is enough.
        if matches!(database, Location::Folder(_)) {
            created?;
        }
        Ok(Self { folder: folder.clone(), database, setup: setup.clone(), runs: runs.clone(), config, models })
    }

    pub async fn open_memory(&self) -> anyhow::Result<legwork_memory::Service> {
        let settings = legwork_memory::Settings {
            database: self.database.clone(),
            service_token: self.folder.service_token()?,
            embedder: self.embedder()?,
            index_memory_bytes: u64::from(self.setup.index_memory_mb) << 20,
        };
        Ok(legwork_memory::Service::open(settings).await?)
    }

    fn embedder(&self) -> anyhow::Result<Embedder> {
        let name = self.setup.embedder.trim();
        if name.eq_ignore_ascii_case("none") {
            return Ok(Embedder::None);
        }
        let served = name.split_once('/').and_then(|(provider, model)| Some((self.models.endpoint(provider)?, model)));
        let Some((endpoint, model)) = served.filter(|_| !Path::new(name).is_dir()) else {
            return Ok(Embedder::Model(name.to_owned()));
        };
        let endpoint = endpoint.map_err(|problem| Exit::Invalid.because(format!("--embedder: {problem}")))?;
        let (name, model) = (name.to_owned(), model.to_owned());
        Ok(Embedder::Endpoint { name, model, base_url: endpoint.base_url, api_key: endpoint.api_key })
    }

    /// A `solo` service runs only what is launched through it.
    pub async fn open_task(self, memory: Channel, solo: bool) -> anyhow::Result<legwork_task::Service> {
        let Self { folder, database, setup, runs, config, models } = self;
        let memory = Client::new(memory, folder.service_token()?.expose_secret())?.traced(telemetry::traceparent);
        let hosts: Vec<String> = setup
            .allow_private_host
            .iter()
            .map(|host| host.trim().to_owned())
            .filter(|host| !host.is_empty())
            .collect();
        let outbound = Outbound::new(&hosts)?;
        let settings = legwork_task::Settings {
            database,
            admin_key: folder.admin_key()?,
            toolbox: Toolbox::new(memory.clone(), outbound.clone(), config.market_data, config.mcp)?,
            memory,
            models,
            outbound,
            max_runs: runs.max_runs as usize,
            lease: runs.lease,
            provider_patience: runs.provider_patience,
            solo,
            limits: legwork_task::Limits {
                requests_per_second: runs.max_requests_per_second,
                queued_runs: runs.max_queued_runs,
                open_streams: runs.max_open_streams,
            },
            retention: runs.retention,
            clock_offset: runs
                .clock_start
                .map(|start| start.duration_since(jiff::Timestamp::now()))
                .unwrap_or_default(),
        };
        Ok(legwork_task::Service::open(settings).await?)
    }
}
