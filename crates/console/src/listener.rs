//! A listener that speaks TLS.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::serve::Listener;
use legwork_common::grpc::Tls;
use tokio::{net::TcpStream, task::JoinSet, time::timeout};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::CryptoProvider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

pub struct TlsListener<L> {
    tcp: L,
    acceptor: TlsAcceptor,
    /// They run side by side, so that a silent client holds nobody up.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl<L> TlsListener<L> {
    pub fn new(tcp: L, tls: &Tls) -> anyhow::Result<Self> {
        legwork_common::http::install_crypto();
        let chain = CertificateDer::pem_slice_iter(&tls.certificate)
            .collect::<Result<_, _>>()
            .context("cannot read the TLS certificate")?;
        let key = PrivateKeyDer::from_pem_slice(&tls.key).context("cannot read the TLS key")?;
        let crypto = CryptoProvider::get_default().context("no cryptography provider is installed")?;
        let config = ServerConfig::builder_with_provider(crypto.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .context("cannot use the TLS certificate and key")?;
        Ok(Self { tcp, acceptor: Arc::new(config).into(), handshakes: JoinSet::new() })
    }
}

impl<L: Listener<Io = TcpStream, Addr = SocketAddr>> Listener for TlsListener<L> {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = self.tcp.accept() => {
                    let handshake = timeout(HANDSHAKE_LIMIT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = done {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
