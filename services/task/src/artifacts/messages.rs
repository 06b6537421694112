//! Every message of both conversations, one JSON object a line, for debugging.

use legwork_proto::{
    json::to_json,
    task::run_event::{Kind, Role},
};
use serde_json::{Value, json};

use super::{Record, time};

pub fn lines(record: &Record) -> serde_json::Result<String> {
    let mut lines = String::new();
    let mut speaker = None;
    for event in &record.events {
        let mut line = |conversation: Option<Role>, role: &str, text: &str, more: Value| {
            let mut message = json!({
                "sequence": event.sequence,
                "time": time(event),
                "round": event.round,
                "conversation": conversation.map(|role| role.as_str_name().to_lowercase()),
                "role": role,
                "content": text,
            });
            if let (Value::Object(message), Value::Object(more)) = (&mut message, more) {
                message.extend(more);
            }
            lines.push_str(&format!("{message}\n"));
        };
        match &event.kind {
            Some(Kind::Prompt(prompt)) => {
                let role = prompt.role();
                // The executor keeps its conversation; the reviewer begins a new one each round.
                if speaker.replace(role).is_none_or(|before| before != role && role == Role::Reviewer) {
                    line(speaker, "system", &record.state.brief.seat(role).system, Value::Null);
                }
                line(speaker, "user", &prompt.text, Value::Null);
            }
            Some(Kind::ModelReply(reply)) => {
                let calls = reply.tool_calls.iter().map(to_json).collect::<Result<Vec<_>, _>>()?;
                line(
                    speaker,
                    "assistant",
                    &reply.text,
                    json!({ "toolCalls": calls, "stopReason": reply.stop_reason().as_str_name() }),
                );
            }
            Some(Kind::ToolResult(result)) => {
                line(
                    speaker,
                    "tool",
                    &result.output,
                    json!({ "toolCallId": result.id, "name": result.name, "isError": result.is_error }),
                );
            }
            _ => {}
        }
    }
    Ok(lines)
}
