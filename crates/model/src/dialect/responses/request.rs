//! Writing a Responses request.

use crate::{
    Request,
    dialect::{Part, is_blank, marked_output, parts, replayable_name},
    json::{self, Writer},
    price::MAX_SEARCHES,
};

/// The API refuses a lower cap.
const MIN_OUTPUT_TOKENS: u32 = 16;

pub fn write(out: &mut Writer, request: &Request) {
    out.raw(r#","max_output_tokens":"#).value(&request.max_output_tokens.max(MIN_OUTPUT_TOKENS));
    // The journal is the only copy of a conversation, so reasoning has to come back in a form that can be replayed.
    out.raw(r#","store":false,"include":["reasoning.encrypted_content""#);
    if request.web_search {
        out.raw(r#","web_search_call.action.sources"],"max_tool_calls":"#).value(&MAX_SEARCHES);
    } else {
        out.raw("]");
    }
    if !is_blank(request.system) {
        out.raw(r#","instructions":"#).value(request.system);
    }
    if request.web_search || !request.tools.is_empty() {
        out.raw(r#","tools":["#);
        for tool in request.tools {
            // Strict is the default here, and would make every optional argument required.
            out.next().raw(r#"{"type":"function","strict":false,"name":"#).value(tool.name);
            out.raw(r#","description":"#).value(tool.description).raw(r#","parameters":"#).raw(tool.schema).raw("}");
        }
        if request.web_search {
            out.next().raw(r#"{"type":"web_search"}"#);
        }
        out.raw("]");
    }

    out.raw(r#","input":["#);
    for part in parts(request.turns) {
        write_items(out, &part);
    }
    out.raw("]");
}

fn write_items(out: &mut Writer, part: &Part) {
    match part {
        Part::User(text) => {
            out.next().raw(r#"{"role":"user","content":"#).value(text).raw("}");
        }
        Part::Replayed(items) => {
            out.next().raw(items);
        }
        Part::Rebuilt { text, calls } => {
            if let Some(text) = text {
                out.next().raw(r#"{"role":"assistant","content":"#).value(text).raw("}");
            }
            for call in *calls {
                out.next().raw(r#"{"type":"function_call","call_id":"#).value(&call.id);
                out.raw(r#","name":"#).value(replayable_name(&call.name));
                out.raw(r#","arguments":"#).value(json::object_or_empty(&call.arguments)).raw("}");
            }
        }
        Part::Results(results) => {
            for result in *results {
                out.next().raw(r#"{"type":"function_call_output","call_id":"#).value(&result.call_id);
                out.raw(r#","output":"#).value(&marked_output(result)).raw("}");
            }
        }
    }
}
