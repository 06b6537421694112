//! An HTTP server that records what it is sent and answers as scripted.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::IntoResponse,
};
use serde_json::Value;

use crate::{listener::Listener, wait::Log};

/// Legwork reaches it only with `--allow-private-host 127.0.0.1`.
pub struct WebhookServer {
    listener: Listener,
    received: Log<Delivery>,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    /// In order of arrival, from 0.
    pub number: usize,
    pub method: Method,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Delivery {
    pub fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name).unwrap_or_else(|| panic!("no header {name}"));
        value.to_str().expect("an ASCII header")
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let pairs = url::form_urlencoded::parse(self.path.split_once('?')?.1.as_bytes());
        pairs.into_owned().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect("a JSON body")
    }
}

impl WebhookServer {
    /// Answers 200.
    pub async fn start() -> Self {
        Self::with_statuses([]).await
    }

    /// Answers with these statuses in turn, and then 200.
    pub async fn with_statuses(statuses: impl IntoIterator<Item = u16>) -> Self {
        let statuses: Vec<_> = statuses.into_iter().map(|code| StatusCode::from_u16(code).expect("a status")).collect();
        Self::answering(move |delivery| statuses.get(delivery.number).copied().unwrap_or(StatusCode::OK)).await
    }

    /// Answers any path with what `answer` gives, so it can also stand in for a web page or an API.
    pub async fn answering<R: IntoResponse>(answer: impl Fn(&Delivery) -> R + Send + Sync + 'static) -> Self {
        Self::awaiting(move |delivery| std::future::ready(answer(&delivery).into_response())).await
    }

    /// Like [`Self::answering`], for an answer that may take its time.
    pub async fn awaiting<R: IntoResponse, F: Future<Output = R> + Send>(
        answer: impl Fn(Delivery) -> F + Send + Sync + 'static,
    ) -> Self {
        let (received, answer) = (Log::new(), Arc::new(answer));
        let log = received.clone();
        let handle = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
            let delivery = log.add(|number| Delivery { number, method, path: uri.to_string(), headers, body });
            answer(delivery).await.into_response()
        };
        Self { listener: Listener::start(Router::new().fallback(handle)), received }
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> &str {
        &self.listener.url
    }

    /// The URL of a path that begins with a slash.
    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url())
    }

    /// Waits for the request of that number, counted from 0 among those that are `wanted`.
    pub async fn delivery_where(&self, number: usize, wanted: impl Fn(&Delivery) -> bool) -> Delivery {
        self.received.find("a matching request", |all| all.iter().filter(|delivery| wanted(delivery)).nth(number)).await
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.received.all()
    }

    /// Waits for the request of that number, counted from 0.
    pub async fn delivery(&self, number: usize) -> Delivery {
        self.received.find(&format!("webhook request {number}"), |all| all.get(number)).await
    }
}
