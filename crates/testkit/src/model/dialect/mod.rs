//! The provider's side of each wire format.

mod chat;
mod messages;
mod responses;

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::HeaderMap;
use legwork_common::id;
use serde_json::{Value, json};

use super::{
    Call, ModelRequest, Reply, Stop, Tool, ToolResult,
    reply::{Break, Page, Step},
    request::require,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Messages,
    Responses,
    Chat,
}

pub(super) enum Frame {
    Events(String),
    Break(Break),
}

/// Turns a reply's steps into one dialect's events.
trait Encoder {
    fn begin_text(&mut self, out: &mut Frames);
    fn text(&mut self, out: &mut Frames, piece: &str);
    fn cite(&mut self, out: &mut Frames, page: &Page);
    fn end_text(&mut self, out: &mut Frames);
    fn thinking(&mut self, out: &mut Frames, text: &str);
    fn call(&mut self, out: &mut Frames, id: &str, name: &str, arguments: &str);
    fn search(&mut self, out: &mut Frames, query: &str, pages: &[Page]);
    fn error(&mut self, out: &mut Frames, status: u16, message: &str);
    fn end(&mut self, out: &mut Frames, stop: &Stop, usage: &Usage);
}

struct Usage {
    input: u64,
    cache_read: u64,
    cache_write: u64,
    output: u64,
}

#[derive(Default)]
struct Frames(Vec<Frame>);

impl Frames {
    fn event(&mut self, event: Value) {
        match event["type"].as_str() {
            Some(name) => self.write(format!("event: {name}\ndata: {event}\n\n")),
            None => self.data(&event.to_string()),
        }
    }

    fn data(&mut self, data: &str) {
        self.write(format!("data: {data}\n\n"));
    }

    fn write(&mut self, text: String) {
        match self.0.last_mut() {
            Some(Frame::Events(events)) => events.push_str(&text),
            _ => self.0.push(Frame::Events(text)),
        }
    }
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Responses, Self::Chat];

    /// A model that the harness reaches in this dialect. Each costs $2 a million tokens in and $10 out.
    pub fn model(self) -> &'static str {
        match self {
            Self::Messages => "anthropic/claude-sonnet-5-6",
            Self::Responses => "openai/gpt-6.2-sol",
            Self::Chat => "scripted/chat",
        }
    }

    pub(super) fn key(self, headers: &HeaderMap) -> Option<&str> {
        let (name, prefix) = if self == Self::Messages { ("x-api-key", "") } else { ("authorization", "Bearer ") };
        headers.get(name)?.to_str().ok()?.strip_prefix(prefix)
    }

    pub(super) fn read(self, headers: HeaderMap, body: String) -> Result<ModelRequest, String> {
        let json: Value = serde_json::from_str(&body).map_err(|error| format!("the body is not JSON: {error}"))?;
        require(json["stream"] == true, "this server only streams")?;
        let (model, temperature) = (text(&json["model"]), json["temperature"].as_f64());
        let mut request = ModelRequest { dialect: self, model, temperature, headers, body, ..Default::default() };
        match self {
            Self::Messages => messages::read(&json, &mut request),
            Self::Responses => responses::read(&json, &mut request),
            Self::Chat => chat::read(&json, &mut request),
        }?;
        request.check()?;
        Ok(request)
    }

    pub(super) fn frames(self, reply: &Reply, request: &ModelRequest) -> Vec<Frame> {
        let (out, usage) = (&mut Frames::default(), usage(reply, request));
        let mut encoder: Box<dyn Encoder> = match self {
            Self::Messages => Box::new(messages::Stream::begin(out, request, &usage)),
            Self::Responses => Box::new(responses::Stream::begin(out)),
            Self::Chat => Box::new(chat::Stream::begin(out, request)),
        };
        let (mut in_text, mut stop) = (false, Stop::Finished);
        for step in &reply.steps {
            let is_block = matches!(step, Step::Thinking(_) | Step::Call { .. } | Step::Search { .. });
            if is_block && std::mem::take(&mut in_text) {
                encoder.end_text(out);
            }
            match step {
                Step::Text(piece) => {
                    if !std::mem::replace(&mut in_text, true) {
                        encoder.begin_text(out);
                    }
                    encoder.text(out, piece);
                    out.0.extend(reply.pace.map(|time| Frame::Break(Break::Sleep(time))));
                }
                Step::Cite(page) => encoder.cite(out, page),
                Step::Thinking(text) => encoder.thinking(out, text),
                Step::Call { name, arguments } => {
                    encoder.call(out, &id::random("call_", 12), name, arguments);
                    stop = Stop::ToolUse;
                }
                Step::Search { query, pages } => encoder.search(out, query, pages),
                Step::Error(status, message) => encoder.error(out, *status, message),
                Step::Event(data) => out.data(data),
                Step::Break(hold) => out.0.push(Frame::Break(hold.clone())),
            }
        }
        if in_text {
            encoder.end_text(out);
        }
        encoder.end(out, reply.stop.as_ref().unwrap_or(&stop), &usage);
        std::mem::take(&mut out.0)
    }

    pub(super) fn error(self, status: u16, message: &str) -> Value {
        let (anthropic, openai) = match status {
            401 => ("authentication_error", "invalid_api_key"),
            429 => ("rate_limit_error", "rate_limit_exceeded"),
            529 => ("overloaded_error", "server_error"),
            500.. => ("api_error", "server_error"),
            _ => ("invalid_request_error", "invalid_request_error"),
        };
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": anthropic, "message": message}}),
            Self::Responses | Self::Chat => json!({"error": {"type": openai, "code": openai, "message": message}}),
        }
    }

    pub(super) fn quota_spent(self) -> Value {
        let mut body = self.error(429, "Your quota is spent");
        match self {
            Self::Messages => body["error"]["details"] = json!({"error_code": "enforced_spend_limit_reached"}),
            Self::Responses | Self::Chat => body["error"]["code"] = "insufficient_quota".into(),
        }
        body
    }

    /// Responses, like the real one, does not name its window.
    pub(super) fn overflow(self, tokens: u64, window: u64) -> Value {
        let message = match self {
            Self::Messages => format!("prompt is too long: {tokens} tokens > {window} maximum"),
            Self::Responses => "Your input exceeds the context window of this model.".to_owned(),
            Self::Chat => format!("This model's maximum context length is {window} tokens. You sent {tokens} tokens."),
        };
        let mut body = self.error(400, &message);
        if self != Self::Messages {
            body["error"]["code"] = "context_length_exceeded".into();
        }
        body
    }
}

fn usage(reply: &Reply, request: &ModelRequest) -> Usage {
    let written = reply.steps.iter().map(|step| match step {
        Step::Text(text) | Step::Thinking(text) | Step::Call { arguments: text, .. } => text.len() as u64,
        _ => 0,
    });
    let counted = || (request.tokens(), written.sum::<u64>().div_ceil(4).clamp(1, request.max_tokens));
    let ((input, output), (cache_read, cache_write)) = (reply.tokens.unwrap_or_else(counted), reply.cached);
    Usage { input, cache_read, cache_write, output }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn each(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// Content that is a string, or a list of parts with text.
fn content_text(content: &Value) -> String {
    content.as_str().map_or_else(|| each(content).iter().map(|part| text(&part["text"])).collect(), str::to_owned)
}

fn tool(tool: &Value, schema_field: &str) -> Tool {
    Tool { name: text(&tool["name"]), description: text(&tool["description"]), schema: tool[schema_field].clone() }
}

fn openai_call(id: &Value, function: &Value) -> Call {
    let arguments = serde_json::from_str(&text(&function["arguments"])).unwrap_or_default();
    Call { id: text(id), name: text(&function["name"]), arguments }
}

/// OpenAI has no flag for a failed call; Legwork marks one with a prefix.
fn openai_result(id: &Value, output: &Value) -> ToolResult {
    let output = content_text(output);
    let failure = output.strip_prefix("Error: ");
    ToolResult { id: text(id), is_error: failure.is_some(), output: failure.unwrap_or(&output).to_owned() }
}

fn sign(signed: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    signed.hash(&mut hasher);
    format!("sig{:016x}", hasher.finish())
}

/// Real streams send arguments and thinking in pieces.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
