//! How the API's errors reach the user: as a page of their own, or beside the form that caused them.

use askama::Template;
use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::pages::{Frame, render};

pub type Result<T = Response, E = Failure> = std::result::Result<T, E>;

/// A page that cannot be shown.
#[derive(Clone, Debug)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    frame: Frame,
    heading: &'a str,
    message: &'a str,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn not_found(message: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn page(&self, frame: Frame) -> Response {
        let heading = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Not available right now",
            status if status.is_server_error() => "Something went wrong",
            _ => "That was refused",
        };
        (self.status, render(&FailurePage { frame, heading, message: &self.message })).into_response()
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let http = match status.code() {
            Code::InvalidArgument | Code::OutOfRange => StatusCode::UNPROCESSABLE_ENTITY,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::FailedPrecondition | Code::Aborted => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable | Code::DeadlineExceeded => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(http, status.message())
    }
}

impl From<askama::Error> for Failure {
    fn from(error: askama::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("The page could not be rendered: {error}"))
    }
}

/// The session layer, which knows who is signed in, makes the page.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// Why a form was not accepted.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
    /// The API's path of the field at fault, or empty.
    pub field: String,
}

/// Fails if the key no longer works, which no change to the form would mend.
impl TryFrom<Status> for Refusal {
    type Error = Failure;

    fn try_from(status: Status) -> Result<Self> {
        let field = status.get_details_error_info().and_then(|mut info| info.metadata.remove("field"));
        match Failure::from(status) {
            failure if failure.status == StatusCode::UNAUTHORIZED => Err(failure),
            Failure { status, message } => Ok(Self { status, message, field: field.unwrap_or_default() }),
        }
    }
}
