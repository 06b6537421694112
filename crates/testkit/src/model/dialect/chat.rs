//! The provider's side of Chat Completions, with OpenRouter's way of sending reasoning and errors.

use serde_json::{Value, json};

use super::{
    Encoder, Frames, ModelRequest, Page, Stop, Usage, content_text, each, halves, openai_call, openai_result, require,
    sign, text, tool,
};

pub(super) fn read(json: &Value, request: &mut ModelRequest) -> Result<(), String> {
    request.max_tokens = json["max_completion_tokens"].as_u64().or(json["max_tokens"].as_u64()).unwrap_or(0);
    require(json["tools"] != json!([]), "tools must not be an empty list")?;
    request.tools = each(&json["tools"]).iter().map(|entry| tool(&entry["function"], "parameters")).collect();
    for message in each(&json["messages"]) {
        let content = content_text(&message["content"]);
        match text(&message["role"]).as_str() {
            "system" => request.system = content,
            "user" => request.add_user_text(&content),
            "tool" => request.add_result(openai_result(&message["tool_call_id"], &message["content"])),
            "assistant" => {
                let calls = each(&message["tool_calls"]);
                require(!content.trim().is_empty() || !calls.is_empty(), "an assistant needs content or tool_calls")?;
                let intact = |detail: &Value| detail["signature"] == sign(text(&detail["text"]));
                require(each(&message["reasoning_details"]).iter().all(intact), "reasoning_details were changed")?;
                let turn = request.assistant();
                turn.0.push_str(&content);
                turn.1.extend(calls.iter().map(|call| openai_call(&call["id"], &call["function"])));
            }
            role => return Err(format!("unknown role {role:?}")),
        }
    }
    Ok(())
}

pub(super) struct Stream {
    sends_usage: bool,
    calls: usize,
    thoughts: usize,
}

impl Stream {
    pub fn begin(out: &mut Frames, request: &ModelRequest) -> Self {
        delta(out, json!({"role": "assistant", "content": ""}));
        Self { sends_usage: request.json()["stream_options"]["include_usage"] == true, calls: 0, thoughts: 0 }
    }
}

fn delta(out: &mut Frames, delta: Value) {
    out.event(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null}));
}

impl Encoder for Stream {
    fn begin_text(&mut self, _: &mut Frames) {}

    fn text(&mut self, out: &mut Frames, piece: &str) {
        delta(out, json!({"content": piece}));
    }

    fn cite(&mut self, out: &mut Frames, page: &Page) {
        let citation = json!({"url": page.url, "title": page.title});
        delta(out, json!({"annotations": [{"type": "url_citation", "url_citation": citation}]}));
    }

    fn end_text(&mut self, _: &mut Frames) {}

    fn thinking(&mut self, out: &mut Frames, text: &str) {
        let [first, second] = halves(text);
        for (field, piece) in [("text", first), ("text", second), ("signature", &sign(text))] {
            let detail = json!({"type": "reasoning.text", "index": self.thoughts, field: piece});
            delta(out, json!({"reasoning_details": [detail]}));
        }
        self.thoughts += 1;
    }

    fn call(&mut self, out: &mut Frames, id: &str, name: &str, arguments: &str) {
        let opening = json!({"index": self.calls, "id": id, "type": "function", "function": {"name": name}});
        delta(out, json!({"tool_calls": [opening]}));
        for piece in halves(arguments) {
            delta(out, json!({"tool_calls": [{"index": self.calls, "function": {"arguments": piece}}]}));
        }
        self.calls += 1;
    }

    fn search(&mut self, _: &mut Frames, _: &str, _: &[Page]) {}

    fn error(&mut self, out: &mut Frames, status: u16, message: &str) {
        out.event(json!({"error": {"code": status, "message": message}, "choices": []}));
        out.data("[DONE]");
    }

    fn end(&mut self, out: &mut Frames, stop: &Stop, usage: &Usage) {
        let reason = match stop {
            Stop::Finished => "stop",
            Stop::ToolUse => "tool_calls",
            Stop::OutputLimit | Stop::ContextFull => "length",
            Stop::Refused => "content_filter",
            Stop::Paused => "pause_turn",
            Stop::Other(reason) => reason,
        };
        out.event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
        if self.sends_usage {
            let usage = json!({
                "prompt_tokens": usage.input,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "completion_tokens": usage.output,
            });
            out.event(json!({"choices": [], "usage": usage}));
        }
        out.data("[DONE]");
    }
}
