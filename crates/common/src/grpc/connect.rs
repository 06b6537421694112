//! The client's side of a connection.

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

/// A channel that connects at first use and again after a loss. `https` trusts `ca` if given, or the system's roots.
pub fn channel(url: &str, ca: Option<&Path>) -> anyhow::Result<Channel> {
    let secure = url.starts_with("https://");
    ensure!(secure || url.starts_with("http://"), "the address {url:?} must begin with http:// or https://");
    let mut endpoint = Endpoint::from_shared(url.to_owned())
        .with_context(|| format!("{url:?} is not a valid address"))?
        .connect_timeout(Duration::from_secs(5))
        .http2_keep_alive_interval(Duration::from_secs(10))
        .keep_alive_timeout(Duration::from_secs(20));
    if secure {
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
