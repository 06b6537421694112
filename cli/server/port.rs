//! Listening on a port, and reaching it from the same machine.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use anyhow::{Context, anyhow};
use legwork_common::grpc::{self, Port, Tls};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

/// Where a port on this machine answers.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Address {
    pub url: String,
    /// The port's own TLS certificate, which local clients trust whatever host it names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<String>,
}

impl Address {
    pub fn channel(&self) -> anyhow::Result<Channel> {
        match &self.certificate {
            Some(chain) => grpc::pinned_channel(&self.url, chain.as_bytes()),
            None => grpc::channel(&self.url, None),
        }
    }
}

pub fn read_tls(certificate: &Path, key: &Path) -> anyhow::Result<Tls> {
    let read = |path: &Path, flag| crate::files::read_text(path).map(String::into_bytes).context(flag);
    Ok(Tls { certificate: read(certificate, "--tls-cert")?, key: read(key, "--tls-key")? })
}

/// `flag` is the setting that `address` came from.
pub async fn bind(flag: &str, address: &str, tls: Option<&Tls>) -> anyhow::Result<(Port, Address)> {
    let listener = TcpListener::bind(address).await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => {
            anyhow!("{address} is taken; stop the program that listens there, or choose another address with {flag}")
        }
        _ => anyhow!("cannot listen on {address:?} ({error}); give {flag} an address such as 127.0.0.1:9000"),
    })?;
    let bound = listener.local_addr()?;
    if tls.is_none() && !bound.ip().is_loopback() {
        tracing::warn!(
            "{flag} {bound} is reachable from other machines without TLS, so keys travel in the clear; \
             set --tls-cert and --tls-key, or keep the port on a private network"
        );
    }
    let reachable = match bound {
        SocketAddr::V4(any) if any.ip().is_unspecified() => (Ipv4Addr::LOCALHOST, any.port()).into(),
        SocketAddr::V6(any) if any.ip().is_unspecified() => (Ipv6Addr::LOCALHOST, any.port()).into(),
        named => named,
    };
    let address = Address {
        url: format!("{}://{reachable}", if tls.is_some() { "https" } else { "http" }),
        certificate: tls.map(|tls| first_certificate(&tls.certificate)).transpose()?,
    };
    Ok((Port { listener, tls: tls.cloned(), shutdown: CancellationToken::new() }, address))
}

/// Leaves out the rest of the file, which may hold the private key.
fn first_certificate(pem: &[u8]) -> anyhow::Result<String> {
    const END: &str = "-----END CERTIFICATE-----";
    let pem = String::from_utf8_lossy(pem);
    let start = pem.find("-----BEGIN CERTIFICATE-----");
    let body = start.and_then(|start| pem[start..].split_once(END)).context("--tls-cert holds no PEM certificate")?.0;
    Ok(format!("{body}{END}\n"))
}
