//! Writing a Chat Completions request.

use serde::Serialize;
use serde_json::{Value, value::RawValue};

use crate::{
    Request, ToolCall,
    dialect::{Part, is_blank, marked_output, parts, replayable_name},
    json::{self, Writer},
};

/// An assistant's message as it is sent back. Some servers refuse a null, so what is empty is left out.
#[derive(Default, Serialize)]
#[serde(tag = "role", rename = "assistant")]
pub(super) struct Assistant<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub reasoning_content: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub reasoning_details: &'a [Value],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub(super) struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
    /// Gemini's thought signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

impl<'a> Call<'a> {
    pub fn new(call: &'a ToolCall, extra_content: Option<&'a RawValue>) -> Self {
        let function =
            Function { name: replayable_name(&call.name), arguments: json::object_or_empty(&call.arguments) };
        Self { id: &call.id, function, extra_content }
    }
}

pub fn write(out: &mut Writer, request: &Request, legacy_max_tokens: bool) {
    out.raw(if legacy_max_tokens { r#","max_tokens":"# } else { r#","max_completion_tokens":"# });
    out.value(&request.max_output_tokens).raw(r#","stream_options":{"include_usage":true}"#);
    if !request.tools.is_empty() {
        out.raw(r#","tools":["#);
        for tool in request.tools {
            out.next().raw(r#"{"type":"function","function":{"name":"#).value(tool.name);
            out.raw(r#","description":"#).value(tool.description).raw(r#","parameters":"#).raw(tool.schema).raw("}}");
        }
        out.raw("]");
    }

    out.raw(r#","messages":["#);
    if !is_blank(request.system) {
        out.raw(r#"{"role":"system","content":"#).value(request.system).raw("}");
    }
    for part in parts(request.turns) {
        write_messages(out, &part);
    }
    out.raw("]");
}

fn write_messages(out: &mut Writer, part: &Part) {
    match part {
        Part::User(text) => {
            out.next().raw(r#"{"role":"user","content":"#).value(text).raw("}");
        }
        Part::Replayed(message) => {
            out.next().raw(message);
        }
        Part::Rebuilt { text, calls } => {
            let tool_calls = calls.iter().map(|call| Call::new(call, None)).collect();
            out.next().value(&Assistant { content: *text, tool_calls, ..Assistant::default() });
        }
        Part::Results(results) => {
            for result in *results {
                out.next().raw(r#"{"role":"tool","tool_call_id":"#).value(&result.call_id);
                out.raw(r#","content":"#).value(&marked_output(result)).raw("}");
            }
        }
    }
}
