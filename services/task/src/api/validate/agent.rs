//! An agent's settings.

use std::time::Duration;

use legwork_common::{Error, Owner, Result, check};
use legwork_proto::task::Agent;

use crate::{agents, app::App};

const MAX_TOOLS: usize = 200;
const MAX_TIMEOUT: Duration = Duration::from_secs(7 * 86_400);

pub fn agent(app: &App, owner: &Owner, agent: &mut Agent) -> Result<()> {
    check::name("agent.id", &agent.id)?;
    check::text("display_name", &agent.display_name, 200)?;
    check::text("system_prompt", &agent.system_prompt, 100_000)?;
    super::model("model", &agent.model)?;
    if agent.system_prompt.trim().is_empty() {
        agent.system_prompt.clear();
    }
    if agent.preset.is_empty() {
        agent.preset = agents::DEFAULT.into();
    }
    if !agents::preset_names().contains(&agent.preset.as_str()) {
        return Err(Error::invalid("preset", format!("must be one of {}", agents::preset_names().join(", "))));
    }

    if agent.tools.len() > MAX_TOOLS {
        return Err(Error::invalid("tools", format!("has {} entries; the limit is {MAX_TOOLS}", agent.tools.len())));
    }
    agent.tools.iter().try_for_each(|name| check::required("tools", name, 256))?;
    let mut seen = std::collections::HashSet::new();
    agent.tools.retain(|name| seen.insert(name.clone()));
    app.toolbox
        .check_names(owner, &agent.tools)
        .map_err(|problem| Error::invalid("tools", format!("cannot be used: {problem}")))?;

    let in_range = |timeout: prost_types::Duration| {
        (0..1_000_000_000).contains(&timeout.nanos)
            && Duration::try_from(timeout).is_ok_and(|timeout| !timeout.is_zero() && timeout <= MAX_TIMEOUT)
    };
    if !agent.timeout.is_none_or(in_range) {
        return Err(Error::invalid("timeout", "must be more than zero and at most 7 days"));
    }
    agent.max_iterations.map_or(Ok(()), |value| check::range("max_iterations", value, 1, 10_000))?;
    agent.max_output_tokens.map_or(Ok(()), |value| check::range("max_output_tokens", value, 1, 1_000_000))?;
    agent.temperature.map_or(Ok(()), |value| check::range("temperature", value, 0.0, 2.0))?;
    agent.run_budget_usd.map_or(Ok(()), |value| check::range("run_budget_usd", value, 0.0, 1e9))?;
    agent.monthly_budget_usd.map_or(Ok(()), |value| check::range("monthly_budget_usd", value, 0.0, 1e9))
}
