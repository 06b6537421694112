//! OpenAI Chat Completions, and the servers that copy it.

mod request;
mod stream;

pub(super) use request::write;
pub(super) use stream::Stream;
