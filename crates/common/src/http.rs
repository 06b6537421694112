//! The start of every HTTP client.

use std::time::Duration;

/// Trusts the system's root certificates.
pub fn client() -> reqwest::ClientBuilder {
    install_crypto();
    reqwest::Client::builder()
        .user_agent(concat!("legwork/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
}

/// Chooses ring for rustls, because it builds with a C compiler alone.
#[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
pub fn install_crypto() {
    // An error means that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
