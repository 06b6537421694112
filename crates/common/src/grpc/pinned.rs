//! TLS to a server whose certificate is at hand, such as another port of this process.

use std::sync::Arc;

use anyhow::Context;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use tonic::transport::{Channel, ClientTlsConfig};

/// Trusts only the holder of the first certificate in `chain`, which need not name the loopback address in `url`.
pub fn pinned_channel(url: &str, chain: &[u8]) -> anyhow::Result<Channel> {
    crate::http::install_crypto();
    let certificate = CertificateDer::from_pem_slice(chain).context("the TLS certificate is not in PEM form")?;
    let crypto = CryptoProvider::get_default().context("no TLS library is installed")?;
    let pin = Pin { certificate, algorithms: crypto.signature_verification_algorithms };
    Ok(super::connect::endpoint(url)?.tls_config_with_verifier(ClientTlsConfig::new(), Arc::new(pin))?.connect_lazy())
}

#[derive(Debug)]
struct Pin {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if *presented != self.certificate {
            return Err(CertificateError::UnknownIssuer.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
