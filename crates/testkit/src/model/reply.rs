//! What a script answers with, whatever the dialect.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Gate;

/// Its steps happen in the order written: `Reply::new().chunks(["a", "b"]).hang()` hangs after two chunks.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    /// Before the status line.
    pub(super) holds: Vec<Break>,
    pub(super) steps: Vec<Step>,
    pub(super) pace: Option<Duration>,
    pub(super) stop: Option<Stop>,
    pub(super) tokens: Option<(u64, u64)>,
    pub(super) cached: (u64, u64),
    pub(super) headers: Vec<(String, String)>,
    pub(super) instead: Option<Instead>,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Text(String),
    Thinking(String),
    Call { name: String, arguments: String },
    Search { query: String, pages: Vec<Page> },
    Cite(Page),
    Error(u16, String),
    Event(String),
    Break(Break),
}

#[derive(Clone, Debug)]
pub(super) struct Page {
    pub url: String,
    pub title: String,
}

#[derive(Clone, Debug)]
pub(super) enum Break {
    Sleep(Duration),
    Wait(Gate),
    Hang,
    Cut,
    End,
}

/// A response that is not made of steps.
#[derive(Clone, Debug)]
pub(super) enum Instead {
    Error(u16, String),
    QuotaSpent,
    Body(u16, String),
}

/// Why a reply stopped. Unless one is set, it is `ToolUse` after a call and else `Finished`.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Finished,
    ToolUse,
    OutputLimit,
    /// Messages only.
    Paused,
    Refused,
    /// Messages only; the others report `OutputLimit`.
    ContextFull,
    /// Sent as it is.
    Other(String),
}

/// Whole replies.
impl Reply {
    /// Empty, and finished.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn say(text: impl Into<String>) -> Self {
        Self::new().text(text)
    }

    pub fn tool(name: &str, arguments: Value) -> Self {
        Self::new().call(name, arguments)
    }

    /// Calls `log_progress`, the cheapest way to keep a run going.
    pub fn progress(message: &str) -> Self {
        Self::tool("log_progress", json!({"message": message}))
    }

    /// Calls `complete_task`.
    pub fn complete(result: impl Into<String>) -> Self {
        Self::tool("complete_task", json!({"result": result.into(), "summary": "Done"}))
    }

    /// Calls `submit_review`.
    pub fn verdict(satisfied: bool, feedback: &str) -> Self {
        Self::tool("submit_review", json!({"satisfied": satisfied, "feedback": feedback}))
    }

    /// An error status, with the body that the dialect's provider gives it.
    pub fn http_error(status: u16, message: impl Into<String>) -> Self {
        Self { instead: Some(Instead::Error(status, message.into())), ..Self::default() }
    }

    /// A 429 with `retry-after-ms`.
    pub fn rate_limited(retry_after: Duration) -> Self {
        Self::http_error(429, "Rate limit reached").header("retry-after-ms", retry_after.as_millis().to_string())
    }

    /// The 429 that no waiting cures. Its message is "Your quota is spent".
    pub fn quota_spent() -> Self {
        Self { instead: Some(Instead::QuotaSpent), ..Self::default() }
    }

    /// Exactly this status and body.
    pub fn http(status: u16, body: impl Into<String>) -> Self {
        Self { instead: Some(Instead::Body(status, body.into())), ..Self::default() }
    }

    /// Never answers, not even with a status.
    pub fn silence() -> Self {
        Self { holds: vec![Break::Hang], ..Self::default() }
    }
}

/// Steps of the stream.
impl Reply {
    /// One chunk of text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.then(Step::Text(text.into()))
    }

    pub fn chunks(self, chunks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        chunks.into_iter().fold(self, Self::text)
    }

    /// Signed, so the server notices if it comes back changed. In Messages it also binds everything before it.
    pub fn thinking(self, text: impl Into<String>) -> Self {
        self.then(Step::Thinking(text.into()))
    }

    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.raw_call(name, arguments.to_string())
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(self, name: &str, arguments: impl Into<String>) -> Self {
        self.then(Step::Call { name: name.to_owned(), arguments: arguments.into() })
    }

    /// One billed search that finds these pages, each a URL and a title. Chat Completions has none.
    pub fn search(self, query: &str, pages: &[(&str, &str)]) -> Self {
        let pages = pages.iter().map(|&(url, title)| Page { url: url.into(), title: title.into() }).collect();
        self.then(Step::Search { query: query.to_owned(), pages })
    }

    /// A citation on the text just before.
    pub fn cite(self, url: &str, title: &str) -> Self {
        self.then(Step::Cite(Page { url: url.into(), title: title.into() }))
    }

    /// An event with exactly this data.
    pub fn event(self, data: impl Into<String>) -> Self {
        self.then(Step::Event(data.into()))
    }

    pub fn sleep(self, time: Duration) -> Self {
        self.then(Step::Break(Break::Sleep(time)))
    }

    /// Goes on when the gate opens.
    pub fn wait(self, gate: &Gate) -> Self {
        self.then(Step::Break(Break::Wait(gate.clone())))
    }

    /// Sends nothing more, and keeps the connection open.
    pub fn hang(self) -> Self {
        self.then(Step::Break(Break::Hang))
    }

    /// Drops the connection.
    pub fn cut(self) -> Self {
        self.then(Step::Break(Break::Cut))
    }

    /// Ends the body in good order, but without the dialect's last events.
    pub fn end_early(self) -> Self {
        self.then(Step::Break(Break::End))
    }

    /// Ends with the error event that stands for this status, such as 529.
    pub fn stream_error(self, status: u16, message: impl Into<String>) -> Self {
        self.then(Step::Error(status, message.into())).end_early()
    }

    fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

/// Settings of the whole reply.
impl Reply {
    /// Waits before answering at all.
    pub fn delay(mut self, time: Duration) -> Self {
        self.holds.push(Break::Sleep(time));
        self
    }

    /// Does not answer at all until the gate opens.
    pub fn after(mut self, gate: &Gate) -> Self {
        self.holds.push(Break::Wait(gate.clone()));
        self
    }

    /// Waits after each chunk of text.
    pub fn pace(self, time: Duration) -> Self {
        Self { pace: Some(time), ..self }
    }

    pub fn stop(self, stop: Stop) -> Self {
        Self { stop: Some(stop), ..self }
    }

    /// Without it, tokens are counted at four bytes each.
    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self { tokens: Some((input_tokens, output_tokens)), ..self }
    }

    /// How much of the input was read from the cache and written to it.
    pub fn cached(self, read_tokens: u64, write_tokens: u64) -> Self {
        Self { cached: (read_tokens, write_tokens), ..self }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }
}
