//! What goes to a model and what comes back, in no provider's dialect.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    User(String),
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        /// [`Reply::raw`], replayed byte for byte. Without it the turn is rebuilt from `text` and `calls`, which
        /// leaves out thinking and server-side search, as a conversation that was shortened must.
        raw: Option<String>,
    },
    /// One result for each call of the turn before, in order.
    ToolResults(Vec<ToolResult>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// Not empty, and distinct within its reply.
    pub id: String,
    pub name: String,
    /// JSON text as the model wrote it, which may be malformed or cut off.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub call_id: String,
    pub output: String,
    pub is_error: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ToolSpec<'a> {
    pub name: &'a str,
    pub description: &'a str,
    /// A JSON Schema, as valid JSON text.
    pub schema: &'a str,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec<'a>],
    /// Offer the provider's own web search.
    pub web_search: bool,
    pub turns: &'a [Turn],
    pub max_output_tokens: u32,
    pub temperature: Option<f64>,
}

/// A whole reply. Its strings hold no NUL.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The provider's own blocks as JSON text, fit to be sent back.
    pub raw: Option<String>,
    pub stop: Stop,
    pub usage: Usage,
    /// The pages that server-side search found.
    pub sources: Vec<Source>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Finished,
    /// Only with at least one call.
    ToolUse,
    /// Cut off by `max_output_tokens`. No call may run.
    OutputLimit,
    /// Send the conversation again, ending with this reply.
    Paused,
    /// With the provider's explanation, if it gave one.
    Refused(String),
    /// Cut off by the context window. No call may run.
    ContextFull,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// All input, with the two cached kinds.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub web_searches: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub url: String,
    pub title: String,
    /// The reply's text cites it.
    pub cited: bool,
}

/// A call that gave no usable reply.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: Fault,
    /// In the provider's words where it gave any, and never with the key.
    pub message: String,
    /// `None` if the provider never began to answer. Otherwise what it reported, which may be less than it charges.
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// Worth another attempt: overload, a rate limit, a cut or stalled stream.
    Passing { retry_after: Option<Duration> },
    /// The conversation does not fit, with the window in tokens if the provider named it.
    Overflow { window: Option<u32> },
    /// A bad key, a spent quota, a refused request, an unknown stop reason.
    Permanent,
}
