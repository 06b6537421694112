//! `SystemService`, and the probes that health shares with it.

use std::time::Duration;

use legwork_common::Owner;
use legwork_proto::{
    memory::{GetMemoryStatusRequest, MemoryStatus, memory_status::EmbedderState},
    task::{self as proto, diagnose_response::Check, system_service_server::SystemService, *},
};
use tonic::Request;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use super::{Api, Reply, memory::relay, open, reply};
use crate::{app::App, worker::lease};

const PROBE: Duration = Duration::from_secs(3);

/// What was found, or what is wrong and how to fix it.
type Finding = Result<String, String>;

#[tonic::async_trait]
impl SystemService for Api {
    async fn get_caller(&self, request: Request<GetCallerRequest>) -> Reply<proto::Caller> {
        let (caller, _) = open(request)?;
        reply(proto::Caller {
            owner_id: caller.owner.to_string(),
            admin: caller.is_admin(),
            server_version: env!("CARGO_PKG_VERSION").into(),
            providers: self.app.models.providers(),
            default_model: self.app.models.default_model().unwrap_or_default().into(),
        })
    }

    async fn diagnose(&self, request: Request<DiagnoseRequest>) -> Reply<DiagnoseResponse> {
        let (caller, _) = open(request)?;
        let app = &self.app;
        let provider = async { app.models.resolve("")?.probe().await };
        let (database, status, provider, servers) =
            tokio::join!(writable_database(app), memory_status(app, &caller.owner), provider, app.toolbox.diagnose());
        let memory = status.clone().map(|status| format!("answers; this owner has {} memories", status.memories));
        let embedder = status.map_err(|_| "unknown until the memory service answers".to_owned()).and_then(embedder);
        let check = |(name, finding): (&str, Finding)| Check {
            name: name.into(),
            ok: finding.is_ok(),
            detail: finding.unwrap_or_else(|problem| problem),
        };
        let findings =
            [("database", database), ("memory service", memory), ("embedder", embedder), ("provider", provider)];
        let servers = servers.iter().map(|(name, finding)| (name.as_str(), finding.clone()));
        reply(DiagnoseResponse { checks: findings.into_iter().chain(servers).map(check).collect() })
    }
}

/// A full disk still answers reads.
async fn writable_database(app: &App) -> Finding {
    let answers = database(app).await?;
    match tokio::time::timeout(PROBE, lease::renew(app)).await {
        Ok(written) => written.map(|()| format!("{answers} and takes writes")).map_err(|error| error.to_string()),
        Err(_) => Err(format!("{answers}, but does not finish a write")),
    }
}

pub(super) async fn database(app: &App) -> Finding {
    match tokio::time::timeout(PROBE, app.db.ping()).await {
        Ok(Ok(())) => Ok(format!("{} answers", if app.db.is_shared() { "PostgreSQL" } else { "SQLite" })),
        Ok(Err(error)) => Err(format!("{error}; check that it runs at --database-url")),
        Err(_) => Err("does not answer; check that it runs at --database-url".into()),
    }
}

/// Whether the memory service says that it is serving.
pub(super) async fn memory(app: &App) -> bool {
    let mut health = HealthClient::new(app.memory.transport());
    let answer = tokio::time::timeout(PROBE, health.check(HealthCheckRequest::default())).await;
    matches!(answer, Ok(Ok(answer)) if answer.get_ref().status() == ServingStatus::Serving)
}

async fn memory_status(app: &App, owner: &Owner) -> Result<MemoryStatus, String> {
    let mut memory = app.memory_of(owner).map_err(|error| error.to_string())?.memory();
    match tokio::time::timeout(5 * PROBE, memory.get_memory_status(GetMemoryStatusRequest {})).await {
        Ok(answer) => answer.map(tonic::Response::into_inner).map_err(|status| relay(status).message().to_owned()),
        Err(_) => Err("does not answer; check that it runs at --memory-url".into()),
    }
}

fn embedder(status: MemoryStatus) -> Finding {
    let name = &status.embedder;
    match status.embedder_state() {
        EmbedderState::Ready => Ok(format!("{name} is ready; {} memories wait for a vector", status.pending_vectors)),
        EmbedderState::Loading => Ok(format!("{name} is loading; recall uses keywords until then")),
        EmbedderState::Off => Ok("off; recall uses keywords alone".into()),
        EmbedderState::Unavailable | EmbedderState::Unspecified => Err(status.embedder_error),
    }
}
