//! Reading a Messages stream.

use legwork_common::text;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use crate::{
    Stop, Usage,
    dialect::{Text, is_blank, replayable_name, text_of},
    failure::Failure,
    json,
    stream::{Decoder, Draft},
};

#[derive(Default)]
pub struct Stream {
    blocks: Vec<Block>,
    uncached_tokens: u64,
    stop_reason: String,
    explanation: String,
}

struct Block {
    index: u64,
    kind: Kind,
    /// As it began, so that fields unknown here are sent back too.
    fields: Map<String, Value>,
    /// Its text, thinking or input, from the deltas.
    streamed: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Thinking,
    RedactedThinking,
    ToolUse,
    ServerToolUse,
    Other,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Text<'a>>,
    index: Option<u64>,
    message: Option<Message>,
    content_block: Option<Map<String, Value>>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    usage: Option<Counts>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message {
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Delta<'a> {
    text: Option<Text<'a>>,
    partial_json: Option<Text<'a>>,
    thinking: Option<Text<'a>>,
    signature: Option<Text<'a>>,
    citation: Option<Value>,
    stop_reason: Option<String>,
    stop_details: Option<Value>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    server_tool_use: Option<ServerTools>,
}

#[derive(Deserialize)]
struct ServerTools {
    web_search_requests: Option<u64>,
}

/// A block as it is sent back.
#[derive(Serialize)]
struct Replay {
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Box<RawValue>>,
    #[serde(skip)]
    kind: Kind,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        let event: Event = serde_json::from_str(data)?;
        if event.error.is_some() {
            return Err(Failure::from_event(data));
        }
        let (index, delta) = (event.index.unwrap_or(0), event.delta.unwrap_or_default());
        match text_of(&event.kind) {
            "message_start" => self.count(event.message.and_then(|message| message.usage), &mut draft.usage),
            "content_block_start" => {
                draft.check_parts(self.blocks.len())?;
                draft.count_other(data.len())?;
                self.blocks.push(Block::begin(index, event.content_block.unwrap_or_default(), draft)?);
            }
            "content_block_delta" => {
                let block = self.blocks.iter_mut().rfind(|block| block.index == index);
                let block = block.ok_or_else(|| Failure::passing("the reply continues a block that never began"))?;
                block.extend(delta, data.len(), draft)?;
            }
            "message_delta" => {
                self.count(event.usage, &mut draft.usage);
                if let Some(reason) = delta.stop_reason {
                    self.stop_reason = reason;
                }
                if let Some(details) = delta.stop_details {
                    let words = details["explanation"].as_str().or(details["category"].as_str());
                    self.explanation = words.unwrap_or_default().to_owned();
                }
            }
            "message_stop" => draft.is_whole = true,
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Result<(Stop, String), Failure> {
        if !draft.is_whole {
            return Err(Failure::cut());
        }
        let stop = match self.stop_reason.as_str() {
            "end_turn" | "stop_sequence" => Stop::Finished,
            "tool_use" => Stop::ToolUse,
            "max_tokens" => Stop::OutputLimit,
            "pause_turn" | "compaction" => Stop::Paused,
            "refusal" => Stop::Refused(self.explanation),
            "model_context_window_exceeded" => Stop::ContextFull,
            "schema_enforcement_failed" => return Err(Failure::passing("the reply did not match its schema")),
            other => return Err(Failure::unknown_stop(other)),
        };
        let mut blocks = Vec::with_capacity(self.blocks.len());
        for block in self.blocks {
            blocks.extend(block.finish(draft)?);
        }
        // The API refuses a turn that ends in thinking, or in a search that it is not about to go on with.
        let goes_on = matches!(stop, Stop::Paused | Stop::ToolUse);
        let dangles = |block: &mut Replay| match block.kind {
            Kind::Thinking | Kind::RedactedThinking => true,
            Kind::ServerToolUse => !goes_on,
            _ => false,
        };
        while blocks.pop_if(dangles).is_some() {}
        Ok((stop, serde_json::to_string(&blocks)?))
    }
}

impl Stream {
    /// The counts are running totals, and a later event may leave some out.
    fn count(&mut self, counts: Option<Counts>, usage: &mut Usage) {
        let Some(counts) = counts else { return };
        let searches = counts.server_tool_use.and_then(|tools| tools.web_search_requests);
        self.uncached_tokens = counts.input_tokens.unwrap_or(self.uncached_tokens);
        usage.cache_read_tokens = counts.cache_read_input_tokens.unwrap_or(usage.cache_read_tokens);
        usage.cache_write_tokens = counts.cache_creation_input_tokens.unwrap_or(usage.cache_write_tokens);
        usage.output_tokens = counts.output_tokens.unwrap_or(usage.output_tokens);
        usage.web_searches = searches.unwrap_or(usage.web_searches);
        usage.input_tokens =
            self.uncached_tokens.saturating_add(usage.cache_read_tokens).saturating_add(usage.cache_write_tokens);
    }
}

impl Block {
    fn begin(index: u64, fields: Map<String, Value>, draft: &mut Draft) -> Result<Self, Failure> {
        let (kind, streamed) = match field(&fields, "type") {
            "text" => (Kind::Text, field(&fields, "text")),
            "thinking" => (Kind::Thinking, field(&fields, "thinking")),
            "redacted_thinking" => (Kind::RedactedThinking, ""),
            "tool_use" => (Kind::ToolUse, ""),
            "server_tool_use" => (Kind::ServerToolUse, ""),
            _ => (Kind::Other, ""),
        };
        if kind == Kind::Text {
            draft.say(streamed)?;
        } else {
            draft.end_paragraph();
        }
        if field(&fields, "type") == "web_search_tool_result" {
            // A failed search has an error object here instead.
            for page in fields.get("content").and_then(Value::as_array).into_iter().flatten() {
                draft.source(page, false);
            }
        }
        Ok(Self { index, kind, streamed: streamed.to_owned(), fields })
    }

    fn extend(&mut self, delta: Delta, event_bytes: usize, draft: &mut Draft) -> Result<(), Failure> {
        let piece = delta.text.or(delta.partial_json).or(delta.thinking);
        let piece = text_of(&piece);
        match self.kind {
            Kind::Text => draft.say(piece)?,
            Kind::ToolUse => draft.count_arguments(piece.len())?,
            _ => draft.count_other(piece.len())?,
        }
        self.streamed.push_str(piece);
        if let Some(Text(piece)) = delta.signature {
            draft.count_other(event_bytes)?;
            let signature = [field(&self.fields, "signature"), &piece].concat();
            self.fields.insert("signature".into(), signature.into());
        }
        if let Some(citation) = delta.citation {
            draft.count_other(event_bytes)?;
            draft.source(&citation, true);
            match self.fields.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(citation),
                unset => *unset = vec![citation].into(),
            }
        }
        Ok(())
    }

    /// `None` for a block that the API gives but would refuse.
    fn finish(self, draft: &mut Draft) -> Result<Option<Replay>, Failure> {
        let Self { kind, mut fields, mut streamed, .. } = self;
        let mut input = None;
        match kind {
            Kind::Text if is_blank(&streamed) => return Ok(None),
            Kind::Thinking if field(&fields, "signature").is_empty() => return Ok(None),
            Kind::Text => drop(fields.insert("text".into(), streamed.into())),
            Kind::Thinking => drop(fields.insert("thinking".into(), streamed.into())),
            Kind::ToolUse | Kind::ServerToolUse => {
                let given_at_start = fields.shift_remove("input");
                if streamed.is_empty() {
                    streamed = given_at_start.map_or_else(|| "{}".into(), |input| input.to_string());
                    draft.count_arguments(streamed.len())?;
                }
                if kind == Kind::ToolUse {
                    let call = draft.call(field(&fields, "id"), field(&fields, "name"), &streamed)?;
                    fields.insert("id".into(), call.id.as_str().into());
                    fields.insert("name".into(), replayable_name(&call.name).into());
                }
                input = Some(RawValue::from_string(json::object_or_empty(&text::mend_json(&streamed)).to_owned())?);
            }
            Kind::RedactedThinking | Kind::Other => {}
        }
        Ok(Some(Replay { fields, input, kind }))
    }
}

fn field<'a>(fields: &'a Map<String, Value>, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}
