//! The server's side of a port.

use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{
    service::Routes,
    transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming},
};
use tonic_health::ServingStatus;

use super::gate::{Gate, GateLayer};

const HEALTH_INTERVAL: Duration = Duration::from_secs(2);
/// How long calls in flight may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(2);

/// A certificate chain and its key, as PEM.
#[derive(Clone)]
pub struct Tls {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Port {
    pub listener: TcpListener,
    pub tls: Option<Tls>,
    /// Stops the service.
    pub shutdown: CancellationToken,
}

/// Serves `routes` behind `gate`, with health and reflection, until shutdown.
///
/// `probe` says whether each service is healthy, by its full name; the empty name stands for the whole server. Reflection
/// lists the same services.
pub async fn serve<G: Gate, F>(port: Port, routes: Routes, gate: G, probe: impl Fn() -> F) -> anyhow::Result<()>
where
    F: Future<Output = Vec<(&'static str, bool)>>,
{
    let (reporter, health) = tonic_health::server::health_reporter();
    let report = async || {
        let services = probe().await;
        for &(name, healthy) in &services {
            let status = if healthy { ServingStatus::Serving } else { ServingStatus::NotServing };
            reporter.set_service_status(name, status).await;
        }
        services
    };
    let services = report().await;
    let reflection = || {
        let names = services.iter().map(|(name, _)| *name).filter(|name| !name.is_empty());
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(legwork_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET);
        names.chain(["grpc.health.v1.Health"]).fold(builder, |builder, name| builder.with_service_name(name))
    };
    let routes =
        routes.add_service(health).add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?);

    let mut server = Server::builder()
        .accept_http1(G::SERVES_METRICS)
        .http2_keepalive_interval(Some(Duration::from_secs(30)))
        // Each WaitRun and WatchRun is a stream, and the default of 200 a connection would block further calls.
        .max_concurrent_streams(Some(100_000))
        .http2_max_pending_accept_reset_streams(Some(10_000));
    if let Some(tls) = port.tls {
        crate::http::install_crypto();
        let config = ServerTlsConfig::new().identity(Identity::from_pem(tls.certificate, tls.key));
        server = server.tls_config(config).context("cannot use the TLS certificate and key")?;
    }
    let incoming = TcpIncoming::from(port.listener).with_nodelay(Some(true));
    let serving = server
        .layer(GateLayer(gate))
        .add_routes(routes)
        .serve_with_incoming_shutdown(incoming, port.shutdown.cancelled());
    let watching = async {
        let probing = async {
            loop {
                tokio::time::sleep(HEALTH_INTERVAL).await;
                report().await;
            }
        };
        port.shutdown.run_until_cancelled(probing).await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = serving => Ok(served?),
        () = watching => Ok(()),
    }
}
