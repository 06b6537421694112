//! A loopback web server that answers with a closure and records what it was asked.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Router,
    extract::Query,
    http::{HeaderMap, Method, Uri},
    response::IntoResponse,
};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

#[derive(Clone, Debug)]
pub struct Visit {
    pub method: Method,
    pub path: String,
    pub query: HashMap<String, String>,
    pub headers: HeaderMap,
    pub body: String,
}

impl Visit {
    /// Null if the body is no JSON.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// Stops listening when dropped.
pub struct Site {
    port: u16,
    visits: watch::Receiver<Vec<Visit>>,
    server: JoinHandle<std::io::Result<()>>,
}

impl Site {
    pub async fn start<R: IntoResponse, F: Future<Output = R> + Send>(
        answer: impl Fn(Visit) -> F + Send + Sync + 'static,
    ) -> Self {
        let (record, visits) = watch::channel(Vec::new());
        let answer = Arc::new(answer);
        let handler = move |method, uri: Uri, Query(query), headers, body| async move {
            let visit = Visit { method, path: uri.path().to_owned(), query, headers, body };
            record.send_modify(|visits| visits.push(visit.clone()));
            answer(visit).await.into_response()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        Self { port, visits, server }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.borrow().clone()
    }

    /// The visits so far, as soon as they meet a condition.
    pub async fn wait_until(&self, condition: impl Fn(&[Visit]) -> bool) -> Vec<Visit> {
        let mut visits = self.visits.clone();
        let met = tokio::time::timeout(std::time::Duration::from_secs(60), visits.wait_for(|visits| condition(visits)));
        met.await.expect("the expected visit did not come").unwrap().clone()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.abort();
    }
}
