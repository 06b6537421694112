//! The provider's side of OpenAI Responses.

use legwork_common::id;
use serde_json::{Value, json};

use super::{
    Dialect, Encoder, Frames, ModelRequest, Page, Stop, Usage, content_text, each, halves, openai_call, openai_result,
    require, sign, text, tool,
};

pub(super) fn read(json: &Value, request: &mut ModelRequest) -> Result<(), String> {
    request.max_tokens = json["max_output_tokens"].as_u64().unwrap_or(0);
    require(request.max_tokens >= 16, "max_output_tokens must be at least 16")?;
    request.system = text(&json["instructions"]);
    for entry in each(&json["tools"]) {
        if entry["type"] == "web_search" {
            request.web_search = true;
        } else {
            request.tools.push(tool(entry, "parameters"));
        }
    }
    let items = each(&json["input"]);
    for (position, item) in items.iter().enumerate() {
        match (item["type"].as_str().unwrap_or("message"), text(&item["role"]).as_str()) {
            ("message", "user") => request.add_user_text(&content_text(&item["content"])),
            ("message", "assistant") => request.assistant().0.push_str(&content_text(&item["content"])),
            ("function_call", _) => request.assistant().1.push(openai_call(&item["call_id"], item)),
            ("function_call_output", _) => request.add_result(openai_result(&item["call_id"], &item["output"])),
            ("reasoning", _) => {
                require(item["encrypted_content"] == sign(text(&item["id"])), "a reasoning item was changed")?;
                let leads_on = items.get(position + 1).is_some_and(|next| next["role"] != "user");
                require(leads_on, "a reasoning item was provided without its required following item")?;
            }
            ("web_search_call", _) => {
                require(item["action"]["sources"].is_null(), "unknown parameter: action.sources")?;
                request.assistant();
            }
            (kind, role) => return Err(format!("unknown input item {kind:?} with the role {role:?}")),
        }
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Stream {
    index: usize,
    text: String,
    annotations: Vec<Value>,
}

impl Stream {
    pub fn begin(out: &mut Frames) -> Self {
        out.event(json!({"type": "response.created", "response": {"status": "in_progress", "error": null}}));
        Self::default()
    }

    fn added(&self, out: &mut Frames, item: Value) {
        out.event(json!({"type": "response.output_item.added", "output_index": self.index, "item": item}));
    }

    fn delta(&self, out: &mut Frames, kind: &str, piece: &str) {
        out.event(json!({"type": format!("response.{kind}.delta"), "output_index": self.index, "delta": piece}));
    }

    fn done(&mut self, out: &mut Frames, item: Value) {
        out.event(json!({"type": "response.output_item.done", "output_index": self.index, "item": item}));
        self.index += 1;
    }
}

impl Encoder for Stream {
    fn begin_text(&mut self, out: &mut Frames) {
        self.added(out, json!({"type": "message", "role": "assistant", "status": "in_progress", "content": []}));
    }

    fn text(&mut self, out: &mut Frames, piece: &str) {
        self.text.push_str(piece);
        self.delta(out, "output_text", piece);
    }

    fn cite(&mut self, _: &mut Frames, page: &Page) {
        self.annotations.push(json!({"type": "url_citation", "url": page.url, "title": page.title}));
    }

    fn end_text(&mut self, out: &mut Frames) {
        let (text, annotations) = (std::mem::take(&mut self.text), std::mem::take(&mut self.annotations));
        let content = json!([{"type": "output_text", "text": text, "annotations": annotations}]);
        self.done(out, json!({"type": "message", "role": "assistant", "status": "completed", "content": content}));
    }

    fn thinking(&mut self, out: &mut Frames, _: &str) {
        let id = id::random("rs_", 12);
        self.added(out, json!({"type": "reasoning", "id": id, "summary": []}));
        self.done(out, json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": sign(&id)}));
    }

    fn call(&mut self, out: &mut Frames, id: &str, name: &str, arguments: &str) {
        self.added(out, json!({"type": "function_call", "call_id": id, "name": name, "arguments": ""}));
        for piece in halves(arguments) {
            self.delta(out, "function_call_arguments", piece);
        }
        self.done(out, json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}));
    }

    fn search(&mut self, out: &mut Frames, query: &str, pages: &[Page]) {
        let sources: Value = pages.iter().map(|page| json!({"type": "url", "url": page.url})).collect();
        let action = json!({"type": "search", "query": query, "sources": sources});
        self.added(out, json!({"type": "web_search_call", "status": "in_progress"}));
        self.done(out, json!({"type": "web_search_call", "status": "completed", "action": action}));
    }

    fn error(&mut self, out: &mut Frames, status: u16, message: &str) {
        out.event(json!({"type": "response.failed", "response": Dialect::Responses.error(status, message)}));
    }

    fn end(&mut self, out: &mut Frames, stop: &Stop, usage: &Usage) {
        let reason = match stop {
            Stop::Finished | Stop::ToolUse => None,
            Stop::OutputLimit | Stop::ContextFull => Some("max_output_tokens"),
            Stop::Refused => Some("content_filter"),
            Stop::Paused => Some("pause_turn"),
            Stop::Other(reason) => Some(reason.as_str()),
        };
        let status = if reason.is_some() { "incomplete" } else { "completed" };
        let response = json!({
            "status": status,
            "incomplete_details": reason.map(|reason| json!({"reason": reason})),
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "output_tokens": usage.output,
            },
        });
        out.event(json!({"type": format!("response.{status}"), "response": response}));
    }
}
