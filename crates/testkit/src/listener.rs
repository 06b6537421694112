//! An HTTP server on a free loopback port.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, extract::DefaultBodyLimit, serve::ListenerExt};
use tokio::net::TcpSocket;
use tokio_util::task::AbortOnDropHandle;

/// Stops listening when dropped.
pub(crate) struct Listener {
    pub url: String,
    connections: Arc<AtomicUsize>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Listener {
    pub fn start(router: Router) -> Self {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind(([127, 0, 0, 1], 0).into()).expect("a free port");
        let listener = socket.listen(4_096).expect("a listening socket");
        let url = format!("http://{}", listener.local_addr().expect("a bound address"));
        let connections = Arc::new(AtomicUsize::new(0));
        let counter = connections.clone();
        let listener = listener.tap_io(move |stream| {
            counter.fetch_add(1, Ordering::Relaxed);
            // It fails only on a connection that is closed already.
            let _ = stream.set_nodelay(true);
        });
        let serving = tokio::spawn(axum::serve(listener, router.layer(DefaultBodyLimit::disable())).into_future());
        Self { url, connections, _serving: AbortOnDropHandle::new(serving) }
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}
