//! The presets, and an agent as its preset completes it.

use legwork_proto::{task::Agent, time};

pub const DEFAULT: &str = "research";

struct Preset {
    name: &'static str,
    display_name: &'static str,
    method: &'static str,
    tools: &'static [&'static str],
    max_iterations: i32,
    timeout_seconds: i64,
}

const COMMON_METHOD: &str = include_str!("prompts/common.md");
const COMMON_TOOLS: [&str; 4] = ["recall_memories", "read_memory", "log_progress", "complete_task"];

/// By name.
const PRESETS: [Preset; 4] = [
    Preset {
        name: "content",
        display_name: "Content",
        method: include_str!("prompts/content.md"),
        tools: &["get_market_data"],
        max_iterations: 8,
        timeout_seconds: 120,
    },
    Preset {
        name: "dev",
        display_name: "Development",
        method: include_str!("prompts/dev.md"),
        tools: &["store_finding"],
        max_iterations: 10,
        timeout_seconds: 300,
    },
    Preset {
        name: "research",
        display_name: "Research",
        method: include_str!("prompts/research.md"),
        tools: &["store_finding", "get_market_data", "fetch_url", "web_search"],
        max_iterations: 10,
        timeout_seconds: 300,
    },
    Preset {
        name: "testing",
        display_name: "Testing",
        method: include_str!("prompts/testing.md"),
        tools: &[],
        max_iterations: 8,
        timeout_seconds: 180,
    },
];

pub fn preset_names() -> [&'static str; 4] {
    PRESETS.map(|preset| preset.name)
}

/// The agents that every owner starts with.
pub fn starters(now: i64) -> Vec<Agent> {
    let starter = |preset: &Preset| Agent {
        id: preset.name.into(),
        display_name: preset.display_name.into(),
        preset: preset.name.into(),
        create_time: Some(time::from_micros(now)),
        ..Agent::default()
    };
    PRESETS.iter().map(starter).collect()
}

/// Fills in what is unset, and lists what was set in `overrides`.
pub fn with_preset(mut agent: Agent) -> Agent {
    let set = [
        ("model", !agent.model.is_empty()),
        ("system_prompt", !agent.system_prompt.is_empty()),
        ("tools", !agent.tools.is_empty()),
        ("max_iterations", agent.max_iterations.is_some()),
        ("timeout", agent.timeout.is_some()),
        ("max_output_tokens", agent.max_output_tokens.is_some()),
        ("temperature", agent.temperature.is_some()),
        ("run_budget_usd", agent.run_budget_usd.is_some()),
        ("monthly_budget_usd", agent.monthly_budget_usd.is_some()),
    ];
    agent.overrides = set.into_iter().filter(|(_, set)| *set).map(|(field, _)| field.into()).collect();
    let Some(preset) = PRESETS.iter().find(|preset| preset.name == agent.preset) else { return agent };
    if agent.display_name.is_empty() {
        agent.display_name.clone_from(&agent.id);
    }
    if agent.system_prompt.is_empty() {
        agent.system_prompt = format!("{}\n{}", preset.method, COMMON_METHOD.trim_end());
    }
    if agent.tools.is_empty() {
        agent.tools = COMMON_TOOLS.iter().chain(preset.tools).map(|&name| name.into()).collect();
    }
    agent.max_iterations.get_or_insert(preset.max_iterations);
    agent.timeout.get_or_insert(prost_types::Duration { seconds: preset.timeout_seconds, nanos: 0 });
    agent.max_output_tokens.get_or_insert(16_000);
    agent.run_budget_usd.get_or_insert(5.0);
    agent.monthly_budget_usd.get_or_insert(100.0);
    agent
}
