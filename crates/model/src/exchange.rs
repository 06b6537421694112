//! The HTTP of a call: send the request, read the stream to its end, and say what went wrong.

use std::{convert::Infallible, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use legwork_common::text;
use reqwest::{
    Body, RequestBuilder, Response, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue},
};
use serde_json::Value;
use tokio::time::timeout;

use crate::{
    Fault, ModelError, Reply, Request, Usage, catalog, failure::Failure, model::Remote, provider::Provider,
    stream::Reader,
};

/// How long a finished reply waits for the body's end, without which the connection cannot be used again.
const DRAIN: Duration = Duration::from_millis(250);
const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
/// The provider's pause after a rate limit that names no time, and the longest after one that does.
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_LIST_BYTES: usize = 8 << 20;
const MAX_MESSAGE_CHARS: usize = 1_000;

pub(crate) async fn call(
    model: &Remote,
    request: &Request<'_>,
    on_text: &mut (dyn FnMut(&str) + Send),
) -> Result<Reply, ModelError> {
    let provider = &*model.provider;
    // Each part is boxed, so that only the one that is waiting takes up memory. Thousands of runs may wait here.
    let (answer, sent_bytes) = post(model, request).map_err(|why| report(provider, why, None))?;
    let response = answer.await.map_err(|why| report(provider, why, None))?;
    let response = Box::pin(event_stream(response)).await.map_err(|why| report(provider, why, None))?;
    let mut reply = Box::pin(read(provider, response, on_text)).await?;
    if reply.usage.input_tokens == 0 && reply.usage.output_tokens == 0 {
        // A server that reports no usage must not look free to a budget.
        let written = reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        reply.usage.input_tokens = sent_bytes.div_ceil(4) as u64;
        reply.usage.output_tokens = written.div_ceil(4) as u64;
    }
    Ok(reply)
}

type Answer<'a> = BoxFuture<'a, Result<Response, Failure>>;

/// Also returns the request's size.
fn post<'a>(model: &'a Remote, request: &Request<'_>) -> Result<(Answer<'a>, usize), Failure> {
    let provider = &*model.provider;
    let body = provider.dialect.request(model, request);
    let length = body.len();
    let post = provider
        .client()?
        .post(provider.call_url.clone())
        .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
        .header(CONTENT_LENGTH, length)
        // reqwest keeps a plain body until the answer begins; a stream is freed as it is sent.
        .body(Body::wrap_stream(futures::stream::iter([Ok::<_, Infallible>(body)])));
    Ok((send(provider, post, provider.idle_timeout), length))
}

/// The response, if it is the start of a reply.
async fn event_stream(response: Response) -> Result<Response, Failure> {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if !response.status().is_success() {
        return Err(refusal(response).await);
    }
    if media_type.starts_with("application/json") || media_type.starts_with("text/html") {
        let body = body_text(response, MAX_ERROR_BYTES).await;
        let is_error = serde_json::from_str::<Value>(&body).is_ok_and(|body| !body["error"].is_null());
        let no_stream = || Failure::permanent("the answer is not an event stream; check the base URL and the dialect");
        return Err(if is_error { Failure::from_event(&body) } else { no_stream() });
    }
    Ok(response)
}

fn send(provider: &Provider, request: RequestBuilder, patience: Duration) -> Answer<'_> {
    let unanswered = |error: reqwest::Error| {
        let origin = provider.call_url.origin().ascii_serialization();
        Failure::passing(format!("no answer from {origin}: {}", text::causes(&error.without_url())))
    };
    let sent = timeout(patience, request.headers(provider.headers.clone()).send());
    sent.map(move |sent| sent.map_err(|_| stalled(patience))?.map_err(unanswered)).boxed()
}

async fn read(
    provider: &Provider,
    mut response: Response,
    on_text: &mut (dyn FnMut(&str) + Send),
) -> Result<Reply, ModelError> {
    let mut reader = Reader::new(provider.dialect, on_text);
    while !reader.is_whole() {
        let step = match timeout(provider.idle_timeout, response.chunk()).await {
            Ok(Ok(Some(chunk))) => reader.push(&chunk),
            Ok(Ok(None)) => break,
            Ok(Err(error)) => {
                Err(Failure::passing(format!("the stream was cut: {}", text::causes(&error.without_url()))))
            }
            Err(_) => Err(stalled(provider.idle_timeout)),
        };
        step.map_err(|why| report(provider, why, Some(reader.usage())))?;
    }
    let _ = timeout(DRAIN, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
    let usage = reader.usage();
    reader.finish().map_err(|why| report(provider, why, Some(usage)))
}

/// Lists the provider's models, which costs nothing and needs the key.
pub(crate) async fn probe(model: &Remote) -> Result<String, String> {
    let provider = &*model.provider;
    let origin = provider.call_url.origin().ascii_serialization();
    let explain = |why| report(provider, why, None).message;
    let get = provider.client().map_err(explain)?.get(provider.models_url.clone());
    let response = send(provider, get, PROBE_TIMEOUT).await.map_err(explain)?;
    if response.status() == StatusCode::NOT_FOUND {
        return Err(format!("{origin} has no {}; check the base URL", provider.models_url.path()));
    }
    if !response.status().is_success() {
        return Err(explain(refusal(response).await));
    }
    let list: Value = serde_json::from_str(&body_text(response, MAX_LIST_BYTES).await)
        .map_err(|_| format!("{origin} does not answer with a list of models; check the base URL"))?;
    let id = model.id();
    let mut listed = list["data"].as_array().into_iter().flatten().filter_map(|entry| entry["id"].as_str());
    let is_ours = |name: &str| name == id || catalog::undated(name) == id || name.strip_suffix(":latest") == Some(id);
    Ok(match (listed.any(is_ours), list["has_more"] == true) {
        (true, _) => format!("{origin} answers and lists {id}"),
        (false, true) => format!("{origin} answers"),
        (false, false) => format!("{origin} answers, but does not list {id}"),
    })
}

async fn refusal(mut response: Response) -> Failure {
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    Failure::from_response(status, &headers, &body_text(response, MAX_ERROR_BYTES).await)
}

/// As much of a body as arrives promptly, up to about `limit` bytes.
async fn body_text(mut response: Response, limit: usize) -> String {
    let mut body = Vec::new();
    let collect = async {
        while let (true, Ok(Some(chunk))) = (body.len() < limit, response.chunk().await) {
            body.extend_from_slice(&chunk);
        }
    };
    let _ = timeout(Duration::from_secs(5), collect).await;
    String::from_utf8_lossy(&body).into_owned()
}

fn stalled(silence: Duration) -> Failure {
    Failure::passing(format!(
        "the provider stalled: nothing arrived for {}, its idle_timeout",
        humantime::format_duration(silence)
    ))
}

/// The one way out for a failure: it starts the provider's pause and loses the key.
fn report(provider: &Provider, failure: Failure, usage: Option<Usage>) -> ModelError {
    if let (true, Fault::Passing { retry_after }) = (failure.is_rate_limit, &failure.kind) {
        provider.pause(retry_after.unwrap_or(USUAL_PAUSE).min(LONGEST_PAUSE));
    }
    let message = provider.without_key(failure.message).replace(char::is_control, " ");
    let message = format!("{}: {}", provider.name, text::shorten(&message, MAX_MESSAGE_CHARS));
    ModelError { kind: failure.kind, message, usage }
}
