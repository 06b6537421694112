//! Legwork's web console: pages rendered on the server, from calls to the API with the signed-in key.

mod assets;
mod chart;
mod failure;
mod form;
mod guard;
mod listener;
mod markdown;
mod pages;
mod routes;
mod session;
mod show;
mod timeline;

use std::time::Duration;

use axum::serve::ListenerExt;
use futures::FutureExt;
use legwork_common::grpc::Port;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;

/// How long requests in flight may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Console {
    api: Channel,
    sessions: session::Sessions,
    tls: bool,
    shutdown: CancellationToken,
}

/// Serves the console on `port` until shutdown. `api` leads to the task service.
pub async fn serve(port: Port, api: Channel) -> anyhow::Result<()> {
    let Port { listener, tls, shutdown } = port;
    let routes =
        routes::all(Console { api, sessions: Default::default(), tls: tls.is_some(), shutdown: shutdown.clone() });
    // Live updates are small writes, which Nagle's algorithm would hold back.
    let tcp = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let stop = shutdown.clone().cancelled_owned();
    let serving = match tls {
        Some(tls) => {
            let listener = listener::TlsListener::new(tcp, &tls)?;
            axum::serve(listener, routes).with_graceful_shutdown(stop).into_future().boxed()
        }
        None => axum::serve(tcp, routes).with_graceful_shutdown(stop).into_future().boxed(),
    };
    tokio::select! {
        served = serving => Ok(served?),
        () = shutdown.cancelled().then(|()| tokio::time::sleep(GRACE)) => Ok(()),
    }
}
