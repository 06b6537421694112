//! The tower layer that checks credentials and limits before a request's body is read.

use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use legwork_proto::TRACE_HEADER;
use tonic::{Code, Status, body::Body};
use tower::{Layer, Service};
use tracing::{Instrument, Span};

use crate::{Error, Result, telemetry};

/// Decides who is calling, or refuses the call.
pub trait Gate: Clone + Send + Sync + 'static {
    type Caller: Clone + Send + Sync + 'static;

    /// Whether the port also answers a plain HTTP request for `/metrics`, for a service that has no console.
    const SERVES_METRICS: bool = false;

    /// `method` is the request's path, such as `/legwork.task.v1.TaskService/GetTask`.
    fn admit(&self, method: &str, headers: &HeaderMap) -> impl Future<Output = Result<Self::Caller>> + Send;
}

pub fn bearer(headers: &HeaderMap) -> Result<&str> {
    let value = headers.get(http::header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match value.and_then(|value| value.split_once(' ')) {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") => Ok(key.trim()),
        _ => Err(Error::Unauthenticated("send a key as the metadata `authorization: Bearer KEY`".into())),
    }
}

/// Splits a request into the caller that the gate admitted and the message.
pub fn admitted<C: Send + Sync + 'static, M>(request: tonic::Request<M>) -> Result<(C, M)> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or_else(|| Error::internal("a call bypassed the gate"))?, message))
}

#[derive(Clone)]
pub(super) struct GateLayer<G>(pub G);

impl<G: Clone, S> Layer<S> for GateLayer<G> {
    type Service = Gated<G, S>;

    fn layer(&self, inner: S) -> Self::Service {
        Gated { gate: self.0.clone(), inner }
    }
}

#[derive(Clone)]
pub(super) struct Gated<G, S> {
    gate: G,
    inner: S,
}

impl<G: Gate, S> Service<Request<Body>> for Gated<G, S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send> + Clone + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let gate = self.gate.clone();
        let fresh = self.inner.clone();
        let mut ready = std::mem::replace(&mut self.inner, fresh);
        Box::pin(async move {
            let method = request.uri().path();
            if G::SERVES_METRICS && method == "/metrics" {
                return Ok(telemetry::metrics_response().map(Body::new));
            }
            if method.starts_with("/grpc.health.v1.") || method.starts_with("/grpc.reflection.") {
                return ready.call(request).await;
            }
            match gate.admit(method, request.headers()).await {
                Ok(caller) => request.extensions_mut().insert(caller),
                Err(refusal) => return Ok(refuse(refusal.into())),
            };
            let span = span_of(&request);
            let response = blame_unreadable_request(ready.call(request).instrument(span.clone()).await?);
            if let Some(status) = response.extensions().get::<Status>() {
                telemetry::mark_failed(&span, status.code().description());
            }
            Ok(response)
        })
    }
}

fn refuse(status: Status) -> Response<Body> {
    metrics::counter!("legwork_calls_refused_total", "code" => format!("{:?}", status.code())).increment(1);
    status.into_http()
}

fn span_of(request: &Request<Body>) -> Span {
    let method = request.uri().path().trim_start_matches('/');
    let span = tracing::debug_span!("call", otel.name = method, otel.kind = "server");
    telemetry::continue_trace(&span, request.headers().get(TRACE_HEADER).and_then(|value| value.to_str().ok()));
    span
}

/// tonic answers INTERNAL to a request that it cannot decode, such as one nested past prost's limit. The fault is the
/// caller's.
fn blame_unreadable_request(response: Response<Body>) -> Response<Body> {
    let status = response.extensions().get::<Status>().filter(|status| status.code() == Code::Internal);
    let Some(cause) = status.and_then(|status| status.message().strip_prefix("failed to decode Protobuf message: "))
    else {
        return response;
    };
    let problem = if cause.ends_with("recursion limit reached") {
        "is nested too deeply; the limit is 24 levels".to_owned()
    } else {
        format!("cannot be read: {cause}")
    };
    Status::from(Error::invalid("the request", problem)).into_http()
}
