//! The tower layer that checks credentials and limits before a request's body is read.

use std::task::{Context, Poll};

use futures::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use tonic::{Status, body::Body};
use tower::{Layer, Service};
use tracing::Instrument;

use crate::{Error, Result};

/// Decides who is calling, or refuses the call.
pub trait Gate: Clone + Send + Sync + 'static {
    type Caller: Clone + Send + Sync + 'static;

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
        let span = tracing::debug_span!("call", method = request.uri().path());
        let call = async move {
            let method = request.uri().path();
            if !method.starts_with("/grpc.health.v1.") && !method.starts_with("/grpc.reflection.") {
                match gate.admit(method, request.headers()).await {
                    Ok(caller) => request.extensions_mut().insert(caller),
                    Err(refusal) => return Ok(Status::from(refusal).into_http()),
                };
            }
            ready.call(request).await
        };
        Box::pin(call.instrument(span))
    }
}
