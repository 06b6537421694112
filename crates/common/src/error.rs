//! The errors that a call can end with, and their one mapping to gRPC.

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is a sentence for the caller that names the cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{field} {problem}")]
    Invalid { field: String, problem: String },
    #[error("{kind} {id:?} was not found")]
    NotFound { kind: &'static str, id: String },
    #[error("{0}")]
    AlreadyExists(String),
    /// `reason` is the stable name that programs match on.
    #[error("{message}")]
    Precondition { reason: &'static str, message: String },
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Exhausted(String),
    /// Worth trying again. After a write, it may or may not have been committed.
    #[error("{0}")]
    Unavailable(String),
    /// A unique index refused a row. Stores turn the ones that they expect into something better.
    #[error("another request changed the same thing; try again")]
    Conflict,
    /// Logged, and never shown to the caller.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    /// `problem` continues the sentence that `field` begins: "title", "is required".
    pub fn invalid(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), problem: problem.into() }
    }

    pub fn not_found(kind: &'static str, id: &str) -> Self {
        Self::NotFound { kind, id: crate::text::head(id, 80).to_owned() }
    }

    pub fn precondition(reason: &'static str, message: impl Into<String>) -> Self {
        Self::Precondition { reason, message: message.into() }
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::Internal(cause.to_string())
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let mut metadata = std::collections::HashMap::new();
        let (code, reason) = match &error {
            Error::Invalid { field, .. } => {
                metadata.insert("field".to_owned(), field.clone());
                (Code::InvalidArgument, "INVALID_FIELD")
            }
            Error::NotFound { .. } => (Code::NotFound, "NOT_FOUND"),
            Error::AlreadyExists(_) => (Code::AlreadyExists, "ALREADY_EXISTS"),
            Error::Precondition { reason, .. } => (Code::FailedPrecondition, *reason),
            Error::Unauthenticated(_) => (Code::Unauthenticated, "BAD_CREDENTIAL"),
            Error::Forbidden(_) => (Code::PermissionDenied, "FORBIDDEN"),
            Error::Exhausted(_) => (Code::ResourceExhausted, "LIMIT_REACHED"),
            Error::Unavailable(_) => (Code::Unavailable, "UNAVAILABLE"),
            Error::Conflict => (Code::Aborted, "CONFLICT"),
            Error::Internal(_) => (Code::Internal, "INTERNAL"),
        };
        let message = match error {
            Error::Internal(cause) => {
                tracing::error!(cause, "a call failed");
                "the server failed; its log has the cause".to_owned()
            }
            // The message travels in a header, and clients drop oversized headers.
            other => crate::text::shorten(&other.to_string(), 1_000).into_owned(),
        };
        Status::with_error_details(code, message, ErrorDetails::with_error_info(reason, "legwork", metadata))
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Internal(format!("a stored record is damaged: {error}"))
    }
}
