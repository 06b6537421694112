//! The client's side of a connection.

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

/// A channel that connects at first use and again after a loss. `https` trusts `ca` if given, or the system's roots.
pub fn channel(url: &str, ca: Option<&Path>) -> anyhow::Result<Channel> {
    let mut endpoint = endpoint(url)?;
    if url.starts_with("https://") {
        crate::http::install_crypto();
        let tls = match ca {
            Some(path) => {
                let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))
            }
            None => ClientTlsConfig::new().with_native_roots(),
        };
        endpoint = endpoint.tls_config(tls)?;
    }
    Ok(endpoint.connect_lazy())
}

pub(super) fn endpoint(url: &str) -> anyhow::Result<Endpoint> {
    let has_scheme = url.starts_with("https://") || url.starts_with("http://");
    ensure!(has_scheme, "the address {url:?} must begin with http:// or https://");
    Ok(Endpoint::from_shared(url.to_owned())
        .with_context(|| format!("{url:?} is not a valid address"))?
        .connect_timeout(Duration::from_secs(5))
        .http2_keep_alive_interval(Duration::from_secs(10))
        .keep_alive_timeout(Duration::from_secs(20)))
}
