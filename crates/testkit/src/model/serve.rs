//! The model server's HTTP: judge the request, ask the script, play its reply.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, HeaderName, StatusCode, Uri, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::{
    API_KEY, Dialect, ModelRequest, Reply, Shared,
    dialect::Frame,
    reply::{Break, Instead},
};

pub(super) fn router(shared: Arc<Shared>) -> Router {
    Router::new().fallback(answer).with_state(shared)
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let open = uri.path().strip_prefix("/open");
    let dialect = match open.unwrap_or(uri.path()) {
        "/v1/messages" => Dialect::Messages,
        "/v1/responses" => Dialect::Responses,
        "/v1/chat/completions" => Dialect::Chat,
        "/v1/models" if headers.contains_key("anthropic-version") => Dialect::Messages,
        "/v1/models" => Dialect::Chat,
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let refuse = |status: u16, why: String| {
        eprintln!("the model server refused a request: {why}");
        shared.refusals.add(|_| why.clone());
        error(status, dialect.error(status, &why).to_string())
    };
    let key = dialect.key(&headers).unwrap_or_default();
    if open.is_none() && key != API_KEY {
        // As real providers do, it repeats the key, which Legwork must not.
        return refuse(401, format!("Incorrect API key provided: {key}"));
    }
    if uri.path().ends_with("/models") {
        let ids = Dialect::ALL.map(|dialect| json!({"id": dialect.model().split('/').next_back()}));
        return Json(json!({"data": ids})).into_response();
    }
    let request = match dialect.read(headers, body) {
        Ok(request) => request,
        Err(why) => return refuse(400, why),
    };
    let window = *shared.window.lock();
    if let Some(window) = window.filter(|&window| request.tokens() > window) {
        shared.refusals.add(|_| format!("{} tokens overflow the window of {window}", request.tokens()));
        return error(400, dialect.overflow(request.tokens(), window).to_string());
    }

    // The script is taken first: a test that sees this request may already be setting the next one.
    let script = shared.script.lock().clone();
    let request = shared.requests.add(|number| Arc::new(ModelRequest { number, ..request }));
    match catch_unwind(AssertUnwindSafe(|| script(&request))) {
        Ok(reply) => play(reply, &request, Attendance { shared, number: Some(request.number) }).await,
        Err(_) => refuse(400, "the test's script panicked".into()),
    }
}

async fn play(reply: Reply, request: &ModelRequest, mut attendance: Attendance) -> Response {
    for hold in &reply.holds {
        pass(hold).await;
    }
    let dialect = request.dialect;
    let mut response = match &reply.instead {
        None => {
            let body = stream(dialect.frames(&reply, request), attendance);
            ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
        }
        Some(instead) => {
            attendance.stayed();
            match instead {
                Instead::Error(status, message) => error(*status, dialect.error(*status, message).to_string()),
                Instead::QuotaSpent => error(429, dialect.quota_spent().to_string()),
                Instead::Body(status, body) => error(*status, body.clone()),
            }
        }
    };
    for (name, value) in reply.headers {
        let name = HeaderName::try_from(name).expect("a header's name");
        response.headers_mut().insert(name, value.parse().expect("a header's value"));
    }
    response
}

fn stream(frames: Vec<Frame>, mut attendance: Attendance) -> Body {
    Body::from_stream(async_stream::stream! {
        for frame in frames {
            match frame {
                Frame::Events(text) => yield Ok(text),
                Frame::Break(Break::End) => break,
                Frame::Break(Break::Cut) => {
                    attendance.stayed();
                    // Lets what came before be flushed.
                    tokio::task::yield_now().await;
                    yield Err(io::Error::other("cut by the script"));
                }
                Frame::Break(other) => pass(&other).await,
            }
        }
        attendance.stayed();
    })
}

async fn pass(hold: &Break) {
    match hold {
        Break::Sleep(time) => tokio::time::sleep(*time).await,
        Break::Wait(gate) => gate.opened().await,
        Break::Hang => std::future::pending().await,
        Break::Cut | Break::End => {}
    }
}

fn error(status: u16, body: String) -> Response {
    (StatusCode::from_u16(status).expect("a status"), [(CONTENT_TYPE, "application/json")], body).into_response()
}

/// The server drops a reply when its client leaves, and this with it.
struct Attendance {
    shared: Arc<Shared>,
    number: Option<usize>,
}

impl Attendance {
    fn stayed(&mut self) {
        self.number = None;
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.shared.abandoned.add(|_| number);
        }
    }
}
