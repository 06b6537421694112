//! Signing in with a key, and out.

use askama::Template;
use axum::{
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header::SET_COOKIE},
    response::{IntoResponse, Redirect, Response},
};
use legwork_proto::{client::Client, task::GetCallerRequest};
use tonic::Status;

use super::{Listing, render};
use crate::{
    Console,
    failure::{Failure, Result},
    form::Form,
    guard::header,
    session::{self, Session},
};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    next: &'a str,
    problem: &'a str,
}

pub async fn show(listing: Listing) -> Result {
    render(&SignInPage { next: listing.query.get("next"), problem: "" })
}

pub async fn submit(State(console): State<Console>, headers: HeaderMap, body: Bytes) -> Response {
    let form = Form::parse(&body);
    let next = form.get("next");
    match check_key(&console, &form).await.map_err(Failure::from) {
        Ok(session) => {
            console.sessions.end(&headers);
            let cookie = cookie(&console, &headers, &console.sessions.start(session), session::LIFETIME.as_secs());
            ([(SET_COOKIE, cookie)], Redirect::to(if is_own_page(next) { next } else { "/" })).into_response()
        }
        Err(Failure { status, message }) => {
            let problem = match status {
                StatusCode::UNAUTHORIZED => "That key is not known here, or it was revoked.",
                _ => &message,
            };
            (status, render(&SignInPage { next, problem })).into_response()
        }
    }
}

pub async fn sign_out(State(console): State<Console>, headers: HeaderMap) -> impl IntoResponse {
    console.sessions.end(&headers);
    ([(SET_COOKIE, cookie(&console, &headers, "", 0))], Redirect::to("/sign-in"))
}

async fn check_key(console: &Console, form: &Form) -> Result<Session, Status> {
    let api = Client::new(console.api.clone(), &form.trimmed("key")).map_err(|_| Status::unauthenticated(""))?;
    let caller = api.system().get_caller(GetCallerRequest {}).await?.into_inner();
    Ok(Session::new(api, caller, form.get("proof")))
}

/// `Lax` lets a link in a chat message open a run; nothing is changed by following a link.
fn cookie(console: &Console, headers: &HeaderMap, id: &str, seconds: u64) -> String {
    // The origin tells of a proxy that ends TLS.
    let https = console.tls || header(headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let secure = if https { "; Secure" } else { "" };
    format!("{}={id}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", session::cookie_name(headers))
}

/// Browsers read `//host` and `/\host` as another site, also with a tab in between.
fn is_own_page(address: &str) -> bool {
    address.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']))
        && address.bytes().all(|byte| byte.is_ascii_graphic())
}
