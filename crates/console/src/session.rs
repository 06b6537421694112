//! Who is signed in.
//!
//! A browser sends a host's cookies to all of its ports, so any other local web server may read ours. The cookie
//! therefore holds a random id and never the key. To change anything, a request also needs the session's proof, which
//! the page's script keeps in storage that belongs to this one port and which no page ever shows.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header::COOKIE},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use legwork_common::secret::{self, SecretString};
use legwork_proto::{client::Client, task::Caller};
use moka::sync::Cache;
use parking_lot::Mutex;
use tonic::Status;

use crate::{
    Console,
    failure::{Failure, Refusal, Result},
    form::Form,
    guard::header,
    pages::{Frame, Notice, address},
};

pub const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);
const MAX_SESSIONS: u64 = 100_000;
/// Holds the largest task twice over, percent-encoded.
const MAX_FORM_BYTES: usize = 16 << 20;

pub type Signed = Extension<Arc<Session>>;

pub struct Session {
    pub api: Client,
    pub caller: Caller,
    /// Empty for a browser without scripts.
    proof: SecretString,
    /// Shown once, on the next page.
    notice: Mutex<Option<Notice>>,
}

impl Session {
    pub fn new(api: Client, caller: Caller, proof: &str) -> Self {
        Self { api, caller, proof: proof.into(), notice: Mutex::default() }
    }

    pub fn frame(&self, section: &'static str) -> Frame {
        Frame { section, identity: self.caller.clone(), notice: self.notice.lock().take() }
    }

    /// Goes to the page `to`, which shows `text`.
    pub fn tell(&self, text: impl Into<String>, to: &str) -> Result {
        self.leave(Notice { text: text.into(), is_error: false }, to)
    }

    /// Goes back to the page of a button that the API refused, and says why.
    pub fn refused(&self, status: Status, to: &str) -> Result {
        if status.code() == tonic::Code::NotFound {
            return Err(status.into());
        }
        self.leave(Notice { text: Refusal::try_from(status)?.message, is_error: true }, to)
    }

    fn leave(&self, notice: Notice, to: &str) -> Result {
        *self.notice.lock() = Some(notice);
        Ok(Redirect::to(to).into_response())
    }
}

/// By the hash of their id.
#[derive(Clone)]
pub struct Sessions(Cache<[u8; 32], Arc<Session>>);

impl Default for Sessions {
    fn default() -> Self {
        Self(Cache::builder().max_capacity(MAX_SESSIONS).time_to_live(LIFETIME).build())
    }
}

impl Sessions {
    /// Returns the id for the cookie.
    pub fn start(&self, session: Session) -> String {
        let id = secret::generate("");
        self.0.insert(secret::hash(&id), Arc::new(session));
        id
    }

    pub fn end(&self, headers: &HeaderMap) {
        presented(headers).for_each(|id| self.0.invalidate(&id));
    }

    fn find(&self, headers: &HeaderMap) -> Option<Arc<Session>> {
        presented(headers).find_map(|id| self.0.get(&id))
    }
}

/// Holds the port, so that two consoles on one host do not sign each other out.
pub fn cookie_name(headers: &HeaderMap) -> String {
    let port = header(headers, "host").and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    port.map_or("legwork".into(), |port| format!("legwork_{port}"))
}

fn presented(headers: &HeaderMap) -> impl Iterator<Item = [u8; 32]> {
    let prefix = cookie_name(headers) + "=";
    // As bytes, because other programs' cookies share the header and need not be ASCII.
    let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookies.filter_map(move |cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(&prefix).map(secret::hash))
}

/// Gives the handler its [`Session`] and its posted [`Form`], and turns its [`Failure`] into a page.
pub async fn require(State(console): State<Console>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let back = parts.uri.path_and_query().filter(|back| parts.method.is_safe() && *back != "/");
    let sign_in = Redirect::to(&address("/sign-in", [("next", back.map_or("", |back| back.as_str()))]));
    let Some(session) = console.sessions.find(&parts.headers) else {
        return sign_in.into_response();
    };
    if !parts.method.is_safe() {
        match read_form(&session, body).await {
            Ok(form) => parts.extensions.insert(form),
            Err(failure) => return failure.page(session.frame("")),
        };
    }
    let headers = parts.headers.clone();
    parts.extensions.insert(session.clone());
    let mut response = next.run(Request::from_parts(parts, Body::empty())).await;
    match response.extensions_mut().remove::<Failure>() {
        // The key was revoked.
        Some(failure) if failure.status == StatusCode::UNAUTHORIZED => {
            console.sessions.end(&headers);
            sign_in.into_response()
        }
        Some(failure) => failure.page(session.frame("")),
        None => response,
    }
}

async fn read_form(session: &Session, body: Body) -> Result<Form> {
    let too_large = |_| Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "The form is larger than the limit of 16 MiB.");
    let form = Form::parse(&to_bytes(body, MAX_FORM_BYTES).await.map_err(too_large)?);
    if !secret::matches(form.get("proof"), &session.proof) {
        let advice = "This is not the browser that signed in, or its site data was cleared. Sign out, then in again.";
        return Err(Failure::new(StatusCode::FORBIDDEN, advice));
    }
    Ok(form)
}
