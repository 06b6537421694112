//! The provider's side of Anthropic Messages.

use legwork_common::id;
use serde_json::{Value, json};

use super::{
    Call, Dialect, Encoder, Frames, ModelRequest, Page, Stop, ToolResult, Usage, content_text, each, halves, require,
    sign, text, tool,
};

pub(super) fn read(json: &Value, request: &mut ModelRequest) -> Result<(), String> {
    require(request.headers.contains_key("anthropic-version"), "the anthropic-version header is required")?;
    request.max_tokens = json["max_tokens"].as_u64().unwrap_or(0);
    request.system = content_text(&json["system"]);
    require(json["system"].is_null() || !request.system.trim().is_empty(), "system: text must not be empty")?;
    for entry in each(&json["tools"]) {
        if text(&entry["type"]).starts_with("web_search_") {
            request.web_search = true;
        } else {
            request.tools.push(tool(entry, "input_schema"));
        }
    }
    let messages = each(&json["messages"]);
    for (position, message) in messages.iter().enumerate() {
        let as_block = [json!({"type": "text", "text": message["content"]})];
        let blocks = if message["content"].is_string() { &as_block } else { each(&message["content"]) };
        let last = blocks.last().ok_or("messages must have content")?;
        require(last["type"] != "thinking", "the final block of a message cannot be thinking")?;
        for block in blocks {
            if block["type"] == "thinking" {
                let expected = sign((binding(json, &messages[..position]), text(&block["thinking"])));
                require(block["signature"] == expected, "a thinking block, or what came before it, was changed")?;
            }
            read_block(&text(&message["role"]), block, request)?;
        }
    }
    Ok(())
}

fn read_block(role: &str, block: &Value, request: &mut ModelRequest) -> Result<(), String> {
    let words = text(&block["text"]);
    match (role, text(&block["type"]).as_str()) {
        (_, "text") if words.trim().is_empty() => return Err("text blocks must hold more than whitespace".into()),
        ("user", "text") => request.add_user_text(&words),
        ("user", "tool_result") => {
            let (output, is_error) = (content_text(&block["content"]), block["is_error"] == true);
            require(!(is_error && output.is_empty()), "a failed tool result must have content")?;
            request.add_result(ToolResult { id: text(&block["tool_use_id"]), output, is_error });
        }
        ("assistant", "text") => request.assistant().0.push_str(&words),
        ("assistant", "tool_use") => {
            let call = Call { id: text(&block["id"]), name: text(&block["name"]), arguments: block["input"].clone() };
            request.assistant().1.push(call);
        }
        ("assistant", "web_search_tool_result") => {
            let intact = |page: &Value| page["encrypted_content"] == sign(text(&page["url"]));
            require(each(&block["content"]).iter().all(intact), "a search result's encrypted_content was changed")?;
        }
        ("assistant", "thinking" | "redacted_thinking" | "server_tool_use") => drop(request.assistant()),
        (role, kind) => return Err(format!("a message of the role {role:?} cannot hold a {kind:?} block")),
    }
    Ok(())
}

/// What a signature binds: the system prompt, the tools and the messages up to the user's last.
fn binding(json: &Value, before: &[Value]) -> String {
    let end = before.iter().rposition(|message| message["role"] == "user").map_or(0, |last| last + 1);
    sign(json!([json["system"], json["tools"], before[..end]]).to_string())
}

pub(super) struct Stream<'a> {
    request: &'a ModelRequest,
    index: usize,
    searches: usize,
}

impl<'a> Stream<'a> {
    pub fn begin(out: &mut Frames, request: &'a ModelRequest, usage: &Usage) -> Self {
        let usage = json!({
            "input_tokens": usage.input.saturating_sub(usage.cache_read + usage.cache_write),
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": 1,
        });
        let message =
            json!({"id": "msg_1", "role": "assistant", "model": request.model, "content": [], "usage": usage});
        out.event(json!({"type": "message_start", "message": message}));
        out.event(json!({"type": "ping"}));
        Self { request, index: 0, searches: 0 }
    }

    fn start(&self, out: &mut Frames, block: Value) {
        out.event(json!({"type": "content_block_start", "index": self.index, "content_block": block}));
    }

    fn delta(&self, out: &mut Frames, delta: Value) {
        out.event(json!({"type": "content_block_delta", "index": self.index, "delta": delta}));
    }

    fn stop(&mut self, out: &mut Frames) {
        out.event(json!({"type": "content_block_stop", "index": self.index}));
        self.index += 1;
    }

    fn tool_use(&mut self, out: &mut Frames, kind: &str, id: &str, name: &str, arguments: &str) {
        self.start(out, json!({"type": kind, "id": id, "name": name, "input": {}}));
        for piece in halves(arguments) {
            self.delta(out, json!({"type": "input_json_delta", "partial_json": piece}));
        }
        self.stop(out);
    }
}

impl Encoder for Stream<'_> {
    fn begin_text(&mut self, out: &mut Frames) {
        self.start(out, json!({"type": "text", "text": ""}));
    }

    fn text(&mut self, out: &mut Frames, piece: &str) {
        self.delta(out, json!({"type": "text_delta", "text": piece}));
    }

    fn cite(&mut self, out: &mut Frames, page: &Page) {
        let citation = json!({"type": "web_search_result_location", "url": page.url, "title": page.title});
        self.delta(out, json!({"type": "citations_delta", "citation": citation}));
    }

    fn end_text(&mut self, out: &mut Frames) {
        self.stop(out);
    }

    fn thinking(&mut self, out: &mut Frames, text: &str) {
        self.start(out, json!({"type": "thinking", "thinking": "", "signature": ""}));
        for piece in halves(text) {
            self.delta(out, json!({"type": "thinking_delta", "thinking": piece}));
        }
        let json = self.request.json();
        let signature = sign((binding(&json, each(&json["messages"])), text));
        self.delta(out, json!({"type": "signature_delta", "signature": signature}));
        self.stop(out);
    }

    fn call(&mut self, out: &mut Frames, id: &str, name: &str, arguments: &str) {
        self.tool_use(out, "tool_use", id, name, arguments);
    }

    fn search(&mut self, out: &mut Frames, query: &str, pages: &[Page]) {
        let id = id::random("srvtoolu_", 12);
        self.tool_use(out, "server_tool_use", &id, "web_search", &json!({"query": query}).to_string());
        let result = |Page { url, title }: &Page| json!({"type": "web_search_result", "url": url, "title": title, "encrypted_content": sign(url)});
        let content: Value = pages.iter().map(result).collect();
        self.start(out, json!({"type": "web_search_tool_result", "tool_use_id": id, "content": content}));
        self.stop(out);
        self.searches += 1;
    }

    fn error(&mut self, out: &mut Frames, status: u16, message: &str) {
        out.event(Dialect::Messages.error(status, message));
    }

    fn end(&mut self, out: &mut Frames, stop: &Stop, usage: &Usage) {
        let reason = match stop {
            Stop::Finished => "end_turn",
            Stop::ToolUse => "tool_use",
            Stop::OutputLimit => "max_tokens",
            Stop::Paused => "pause_turn",
            Stop::Refused => "refusal",
            Stop::ContextFull => "model_context_window_exceeded",
            Stop::Other(reason) => reason,
        };
        let usage = json!({"output_tokens": usage.output, "server_tool_use": {"web_search_requests": self.searches}});
        out.event(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
        out.event(json!({"type": "message_stop"}));
    }
}
