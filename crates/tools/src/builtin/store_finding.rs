//! Adds a finding to the owner's memory, with the run that found it.

use legwork_proto::memory::{Finding, Provenance, StoreFindingRequest};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::{
    Context, Effect, Outcome, Toolbox,
    definition::Arguments,
    memory::{self, Kind},
};

/// Save one new finding to long-term memory, for later tasks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StoreFinding {
    /// Understandable by itself, with names, dates and where it came from.
    #[schemars(length(min = 1, max = 8000))]
    content: String,
    #[serde(default)]
    #[schemars(length(max = 200))]
    summary: String,
    #[serde(default)]
    #[schemars(length(max = 10), inner(length(max = 64)))]
    tags: Vec<String>,
    /// A fact (semantic, the default), a method (procedural) or an event (episodic).
    #[serde(default, rename = "type")]
    kind: Kind,
    /// The id of a memory that this one corrects and replaces.
    #[serde(default)]
    #[schemars(length(max = 128))]
    supersedes: String,
}

impl Arguments for StoreFinding {
    const NAME: &str = "store_finding";
    const EFFECT: Effect = Effect::Idempotent;
}

impl Tool for StoreFinding {
    async fn run(self, toolbox: &Toolbox, context: &Context<'_>) -> Result<Outcome, String> {
        let finding = Finding {
            content: self.content,
            summary: self.summary,
            tags: self.tags,
            r#type: self.kind.into(),
            supersedes: memory::bare_id(&self.supersedes),
            ..Default::default()
        };
        let provenance = Provenance {
            task_id: context.task_id.to_owned(),
            run_id: context.run_id.to_owned(),
            agent_id: context.agent_id.to_owned(),
            ..Default::default()
        };
        let request_id = context.request_id.clone();
        let request = StoreFindingRequest { finding: Some(finding), request_id, provenance: Some(provenance) };
        let store = |mut client: memory::Service, request| async move { client.store_finding(request).await };
        let stored = memory::call(toolbox, context, memory::WRITE_PATIENCE, request, store).await?;
        let id = stored.memory.ok_or("The memory service answered without the stored memory.")?.id;
        let verb = if stored.duplicate { "Already known" } else { "Stored" };
        let text = format!("{verb} as [#{id}].");
        Ok(Outcome { stored_memory: Some(id), ..Outcome::new(text) })
    }
}
