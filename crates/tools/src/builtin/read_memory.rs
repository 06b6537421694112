//! Shows one memory whole.

use legwork_common::citation;
use legwork_proto::memory::{GetMemoryRequest, memory::State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::{Context, Effect, Outcome, Toolbox, definition::Arguments, memory};

/// Read the whole text of a memory.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadMemory {
    /// The memory's id, which begins with m_.
    #[schemars(length(min = 1, max = 128))]
    id: String,
}

impl Arguments for ReadMemory {
    const NAME: &str = "read_memory";
    const EFFECT: Effect = Effect::ReadOnly;
}

impl Tool for ReadMemory {
    async fn run(self, toolbox: &Toolbox, context: &Context<'_>) -> Result<Outcome, String> {
        let request = GetMemoryRequest { id: memory::bare_id(&self.id) };
        let get = |mut client: memory::Service, request| async move { client.get_memory(request).await };
        let found = memory::call(toolbox, context, memory::READ_PATIENCE, request, get).await?;
        let warning = match found.state() {
            State::Active | State::Unspecified => String::new(),
            state => format!(" No longer active: it is {}. Do not rely on it.", state.as_str_name().to_lowercase()),
        };
        Ok(Outcome::new(format!("{}{warning}\n\n{}", memory::heading(&found), citation::defused(&found.content))))
    }
}
