//! The three wire formats. Each writes a request and reads a stream.

mod chat;
mod messages;
mod responses;

use std::borrow::Cow;

use serde::Deserialize;

use crate::{Request, ToolCall, Turn, json, json::Writer, model::Remote, stream::Decoder};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dialect {
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
    /// OpenAI Chat Completions, and the many servers that copy it.
    Chat,
}

impl Dialect {
    pub fn path(self) -> &'static str {
        match self {
            Self::Messages => "messages",
            Self::Responses => "responses",
            Self::Chat => "chat/completions",
        }
    }

    pub fn can_search(self) -> bool {
        match self {
            Self::Messages | Self::Responses => true,
            Self::Chat => false,
        }
    }

    pub fn request(self, model: &Remote, request: &Request) -> Vec<u8> {
        let request = Request {
            max_output_tokens: request.max_output_tokens.min(model.max_output_tokens.unwrap_or(u32::MAX)),
            web_search: request.web_search && model.provider.web_search,
            ..*request
        };
        let mut out = Writer::with_capacity(likely_bytes(&request));
        out.raw(r#"{"model":"#).value(model.id()).raw(r#","stream":true"#);
        if let Some(temperature) = request.temperature {
            out.raw(r#","temperature":"#).value(&temperature);
        }
        match self {
            Self::Messages => messages::write(&mut out, &request),
            Self::Responses => responses::write(&mut out, &request),
            Self::Chat => chat::write(&mut out, &request, model.provider.legacy_max_tokens),
        }
        out.raw("}");
        out.into_bytes()
    }

    pub fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Messages => Box::<messages::Stream>::default(),
            Self::Responses => Box::<responses::Stream>::default(),
            Self::Chat => Box::<chat::Stream>::default(),
        }
    }
}

/// Enough for most requests to be written without growing the buffer.
fn likely_bytes(request: &Request) -> usize {
    const PER_PART: usize = 128;
    let tools = request.tools.iter().map(|tool| PER_PART + tool.description.len() + tool.schema.len());
    let turns = request.turns.iter().map(|turn| match turn {
        Turn::User(text) | Turn::Assistant { raw: Some(text), .. } => PER_PART + text.len(),
        Turn::Assistant { text, calls, .. } => {
            PER_PART + text.len() + calls.iter().map(|call| PER_PART + call.arguments.len()).sum::<usize>()
        }
        Turn::ToolResults(results) => results.iter().map(|result| PER_PART + result.output.len()).sum(),
    });
    let bytes = request.system.len() + tools.chain(turns).sum::<usize>();
    4 * PER_PART + bytes + bytes / 16
}

/// A turn as providers take it.
enum Part<'a> {
    User(Cow<'a, str>),
    /// The provider's own blocks, without the brackets of their array.
    Replayed(&'a str),
    Rebuilt {
        text: Option<&'a str>,
        calls: &'a [ToolCall],
    },
    Results(&'a [crate::ToolResult]),
}

/// Leaves out empty replies, which providers give but refuse to be shown, and joins the user turns around them.
fn parts(turns: &[Turn]) -> Vec<Part<'_>> {
    let mut parts = Vec::with_capacity(turns.len());
    for turn in turns {
        match turn {
            Turn::User(text) => match parts.last_mut() {
                Some(Part::User(before)) => before.to_mut().extend(["\n\n", text]),
                _ => parts.push(Part::User(or_placeholder(text).into())),
            },
            Turn::Assistant { text, calls, raw } => {
                let text = Some(text.as_str()).filter(|text| !is_blank(text));
                if let Some(blocks) = raw.as_deref().and_then(json::elements) {
                    parts.push(Part::Replayed(blocks));
                } else if text.is_some() || !calls.is_empty() {
                    parts.push(Part::Rebuilt { text, calls });
                }
            }
            Turn::ToolResults(results) if results.is_empty() => {}
            Turn::ToolResults(results) => parts.push(Part::Results(results)),
        }
    }
    parts
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn or_placeholder(text: &str) -> &str {
    if is_blank(text) { "(empty)" } else { text }
}

/// A model may call a tool by any name, but a history may hold only names that a tool could have.
fn replayable_name(name: &str) -> &str {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    if plain && (1..=64).contains(&name.len()) { name } else { "unknown_tool" }
}

/// OpenAI's dialects have no flag for a failed call, so the text must say it.
fn marked_output(result: &crate::ToolResult) -> Cow<'_, str> {
    if result.is_error { format!("Error: {}", result.output).into() } else { or_placeholder(&result.output).into() }
}

/// A JSON string, borrowed where it has no escapes. Serde borrows for a bare `Cow` but not for an optional one.
#[derive(Default, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn text_of<'a>(text: &'a Option<Text>) -> &'a str {
    text.as_ref().map_or("", |text| &text.0)
}

/// The usage of both OpenAI dialects.
#[derive(Deserialize)]
struct OpenAiUsage {
    input_tokens: Option<u64>,
    prompt_tokens: Option<u64>,
    output_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    input_tokens_details: Option<Cached>,
    prompt_tokens_details: Option<Cached>,
}

#[derive(Default, Deserialize)]
struct Cached {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl OpenAiUsage {
    fn copy_to(self, usage: &mut crate::Usage) {
        let cached = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        usage.input_tokens = self.prompt_tokens.or(self.input_tokens).unwrap_or(0);
        usage.cache_read_tokens = cached.cached_tokens.unwrap_or(0);
        usage.cache_write_tokens = cached.cache_write_tokens.unwrap_or(0);
        // Gemini charges for thinking as output, but counts it only in the total.
        let beyond_input = self.total_tokens.unwrap_or(0).saturating_sub(usage.input_tokens);
        usage.output_tokens = self.completion_tokens.or(self.output_tokens).unwrap_or(0).max(beyond_input);
    }
}
