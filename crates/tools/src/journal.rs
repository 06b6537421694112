//! The tools whose whole effect is an entry in the run's journal.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::definition::{Arguments, Definition, Effect};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JournalCall {
    LogProgress { message: String },
    ChatSend { text: String },
    CompleteTask { result: String, summary: String },
}

/// Tell whoever is watching what you have done or will do next.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LogProgress {
    /// One short sentence.
    #[schemars(length(max = 2000))]
    message: String,
}

/// Post a message to the task's chat channel now. The final result is sent there anyway.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ChatSend {
    #[schemars(length(max = 32000))]
    text: String,
}

/// Hand in the finished work. Nothing runs after this call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CompleteTask {
    /// The whole answer, in Markdown. Cite each memory that you rely on as you were shown it.
    result: String,
    /// The answer in one or two sentences.
    #[serde(default)]
    #[schemars(length(max = 2000))]
    summary: String,
}

impl Arguments for LogProgress {
    const NAME: &str = "log_progress";
    const EFFECT: Effect = Effect::Journal;
}

impl Arguments for ChatSend {
    const NAME: &str = "chat_send";
    const EFFECT: Effect = Effect::Journal;
}

impl Arguments for CompleteTask {
    const NAME: &str = "complete_task";
    const EFFECT: Effect = Effect::Journal;
}

pub(crate) fn definitions() -> [Definition; 3] {
    [Definition::of::<LogProgress>(), Definition::of::<ChatSend>(), Definition::of::<CompleteTask>()]
}

impl JournalCall {
    pub fn parse(definition: &Definition, arguments: &str) -> Result<Self, String> {
        let filled = |name: &str, text: String| {
            if text.trim().is_empty() { Err(definition.invalid(&format!("{name} is empty"))) } else { Ok(text) }
        };
        match definition.name.as_str() {
            LogProgress::NAME => {
                let LogProgress { message } = definition.parse(arguments)?;
                Ok(Self::LogProgress { message: filled("message", message)? })
            }
            ChatSend::NAME => {
                let ChatSend { text } = definition.parse(arguments)?;
                Ok(Self::ChatSend { text: filled("text", text)? })
            }
            CompleteTask::NAME => {
                let CompleteTask { result, summary } = definition.parse(arguments)?;
                Ok(Self::CompleteTask { result: filled("result", result)?, summary })
            }
            other => Err(format!("There is no tool named {other}.")),
        }
    }
}
