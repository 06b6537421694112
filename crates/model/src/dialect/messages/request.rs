//! Writing a Messages request.

use serde_json::{Value, value::RawValue};

use crate::{
    Request,
    dialect::{Part, is_blank, or_placeholder, parts, replayable_name},
    json::{self, Writer},
    price::MAX_SEARCHES,
};

const CACHE: &str = r#","cache_control":{"type":"ephemeral"}"#;
const SEARCH: &str = "server_tool_use";

pub fn write(out: &mut Writer, request: &Request) {
    // This mark moves with the conversation's end. The one on the system prompt serves an agent's other runs.
    out.raw(r#","max_tokens":"#).value(&request.max_output_tokens).raw(CACHE);
    if !is_blank(request.system) {
        out.raw(r#","system":[{"type":"text","text":"#).value(request.system).raw(CACHE).raw("}]");
    }
    if request.web_search || !request.tools.is_empty() {
        out.raw(r#","tools":["#);
        for tool in request.tools {
            out.next().raw(r#"{"name":"#).value(tool.name).raw(r#","description":"#).value(tool.description);
            out.raw(r#","input_schema":"#).raw(tool.schema).raw("}");
        }
        if request.web_search {
            out.next().raw(r#"{"type":"web_search_20250305","name":"web_search","max_uses":"#);
            out.value(&MAX_SEARCHES).raw("}");
        }
        out.raw("]");
    }

    out.raw(r#","messages":["#);
    let is_assistant = |part: &Part| matches!(part, Part::Replayed(_) | Part::Rebuilt { .. });
    let parts = parts(request.turns);
    let mut rest = parts.as_slice();
    for message in parts.chunk_by(|one, next| is_assistant(one) == is_assistant(next)) {
        let role = if is_assistant(&message[0]) { "assistant" } else { "user" };
        out.next().raw(r#"{"role":"#).value(role).raw(r#","content":["#);
        for part in message {
            match rest {
                [Part::Replayed(blocks), Part::Results(_), Part::User(_), ..] if blocks.contains(SEARCH) => {
                    write_without_waiting_searches(out, blocks);
                }
                _ => write_blocks(out, part),
            }
            rest = &rest[1..];
        }
        out.raw("]}");
    }
    out.raw("]");
}

/// A search that is asked for beside a tool call waits for the call's result. A prompt after that result ends the turn,
/// and the API then refuses the search for never having run.
fn write_without_waiting_searches(out: &mut Writer, blocks: &str) {
    let array = format!("[{blocks}]");
    for block in serde_json::from_str::<Vec<&RawValue>>(&array).unwrap_or_default() {
        let fields: Value = serde_json::from_str(block.get()).unwrap_or_default();
        if fields["type"] != SEARCH || blocks.contains(&format!(r#""tool_use_id":{}"#, fields["id"])) {
            out.next().raw(block.get());
        }
    }
}

fn write_blocks(out: &mut Writer, part: &Part) {
    let write_text = |out: &mut Writer, text: &str| {
        out.next().raw(r#"{"type":"text","text":"#).value(text).raw("}");
    };
    match part {
        Part::User(text) => write_text(out, text),
        Part::Replayed(blocks) => {
            out.next().raw(blocks);
        }
        Part::Rebuilt { text, calls } => {
            if let Some(text) = text {
                write_text(out, text);
            }
            for call in *calls {
                out.next().raw(r#"{"type":"tool_use","id":"#).value(&call.id);
                out.raw(r#","name":"#).value(replayable_name(&call.name));
                out.raw(r#","input":"#).raw(json::object_or_empty(&call.arguments)).raw("}");
            }
        }
        Part::Results(results) => {
            for result in *results {
                out.next().raw(r#"{"type":"tool_result","tool_use_id":"#).value(&result.call_id);
                out.raw(r#","content":"#).value(or_placeholder(&result.output));
                out.raw(if result.is_error { r#","is_error":true}"# } else { "}" });
            }
        }
    }
}
