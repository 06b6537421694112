//! What every request must pass, and the headers that every response carries.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode},
    middleware::Next,
    response::{IntoResponse, Response},
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A handler may set its own value of any of these.
const DEFAULTS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn protect(request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || is_same_origin(request.headers()) {
        next.run(request).await
    } else {
        (StatusCode::FORBIDDEN, "This request did not come from one of the console's own pages.").into_response()
    };
    for (name, value) in DEFAULTS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// `SameSite` is not enough: to a browser, every port of a host is the same site.
fn is_same_origin(headers: &HeaderMap) -> bool {
    // Browsers send this to localhost and over HTTPS, and it holds behind a proxy that rewrites `Host`.
    if let Some(site) = header(headers, "sec-fetch-site") {
        return site == "same-origin";
    }
    let origin = header(headers, "origin").and_then(|origin| origin.split_once("://"));
    origin.is_some_and(|(_, authority)| Some(authority) == header(headers, "host"))
}
