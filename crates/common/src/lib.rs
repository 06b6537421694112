//! What both of Legwork's services need: database, errors, credentials and telemetry.

pub mod check;
pub mod citation;
pub mod db;
mod error;
pub mod grpc;
pub mod http;
pub mod id;
mod owner;
pub mod page;
pub mod secret;
pub mod telemetry;
pub mod text;

pub use error::{Error, Result};
pub use owner::Owner;
