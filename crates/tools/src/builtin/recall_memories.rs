//! Searches the owner's memory.

use legwork_common::{citation, text};
use legwork_proto::memory::{Memory, RecallRequest};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::{
    Context, Effect, Outcome, Toolbox,
    definition::Arguments,
    memory::{self, Kind},
};

const DEFAULT_LIMIT: i32 = 5;
/// Twenty hits of this size fit in one result.
const WHOLE_UP_TO_CHARS: usize = 1_200;

/// Search long-term memory: the owner's notes and what earlier tasks found. Ask about one subject at a time.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecallMemories {
    /// A question or keywords.
    #[schemars(length(min = 1, max = 2000))]
    query: String,
    /// Only these types. Default: all.
    #[serde(default)]
    types: Vec<Kind>,
    /// Default 5.
    #[schemars(range(min = 1, max = 20))]
    limit: Option<i32>,
}

impl Arguments for RecallMemories {
    const NAME: &str = "recall_memories";
    const EFFECT: Effect = Effect::ReadOnly;
}

impl Tool for RecallMemories {
    async fn run(self, toolbox: &Toolbox, context: &Context<'_>) -> Result<Outcome, String> {
        let request = RecallRequest {
            query: self.query,
            limit: self.limit.unwrap_or(DEFAULT_LIMIT),
            types: self.types.into_iter().map(i32::from).collect(),
            ..Default::default()
        };
        let recall = |mut client: memory::Service, request| async move { client.recall(request).await };
        let found = memory::call(toolbox, context, memory::READ_PATIENCE, request, recall).await?;
        let mut blocks: Vec<_> = found.hits.iter().filter_map(|hit| hit.memory.as_ref()).map(block).collect();
        if blocks.is_empty() {
            blocks.push("No memories match this query.".to_owned());
        }
        if !found.notice.is_empty() {
            blocks.push(format!("Note: {}", found.notice));
        }
        Ok(Outcome::new(blocks.join("\n\n")))
    }
}

/// Blank lines part the hits, so none is left inside one.
fn block(memory: &Memory) -> String {
    let whole = text::head(&memory.content, WHOLE_UP_TO_CHARS).len() == memory.content.len();
    let shown = if whole { &memory.content } else { &memory.summary };
    let lines: Vec<_> = shown.lines().filter(|line| !line.trim().is_empty()).collect();
    let note = if whole { "" } else { "\n(Summary only. Call read_memory for the whole text.)" };
    format!("{} {}{note}", memory::heading(memory), citation::defused(&lines.join("\n")))
}
