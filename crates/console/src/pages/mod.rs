//! The handlers, one module for each part of the console, and what they share.

pub mod agent_form;
pub mod agents;
pub mod artifacts;
pub mod live;
pub mod memory;
pub mod overview;
pub mod runs;
pub mod sign_in;
pub mod task_form;
pub mod tasks;

use std::convert::Infallible;

use askama::Template;
use axum::{
    extract::FromRequestParts,
    http::request::Parts,
    response::{Html, IntoResponse},
};
use legwork_proto::task::Caller;
use url::form_urlencoded;

use crate::{failure::Result, form::Form};

/// The most that the API lists at once.
const LARGEST_PAGE: i32 = 500;

/// What surrounds every page.
pub struct Frame {
    pub section: &'static str,
    pub identity: Caller,
    pub notice: Option<Notice>,
}

pub struct Notice {
    pub text: String,
    pub is_error: bool,
}

pub fn render(page: &impl Template) -> Result {
    Ok(Html(page.render()?).into_response())
}

/// Renders a page with the status of the form on it.
fn render_form(page: &impl Template, form: &Form) -> Result {
    Ok((form.status(), render(page)?).into_response())
}

/// Leaves out empty parameters.
pub fn address<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let parameters = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// The page of one thing in a section.
fn page_of(section: &str, id: &str) -> String {
    format!("/{section}/{}", form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>())
}

/// The filters and the page that a list was asked for.
pub struct Listing {
    path: String,
    query: Form,
}

impl<S: Sync> FromRequestParts<S> for Listing {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let query = Form::parse(parts.uri.query().unwrap_or_default().as_bytes());
        Ok(Self { path: parts.uri.path().into(), query })
    }
}

impl Listing {
    fn page_token(&self) -> String {
        self.query.trimmed("page")
    }

    fn is_filtered(&self) -> bool {
        self.query.filled().next().is_some()
    }

    /// The same list with one parameter changed, from its first page unless that parameter is the page.
    fn with(&self, name: &str, value: &str) -> String {
        let kept = self.query.filled().filter(|(other, _)| ![name, "page"].contains(other));
        address(&self.path, kept.chain([(name, value)]))
    }
}
