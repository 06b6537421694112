//! Anthropic Messages.

mod request;
mod stream;

pub(super) use request::write;
pub(super) use stream::Stream;
