//! Agents, their presets and their overrides.

use legwork_testkit::{Gate, Reply, json, legwork};
use serde_json::Value;

use crate::support::{Api, assert_has, column, text};

#[tokio::test]
async fn every_owner_starts_with_the_four_presets() {
    let legwork = legwork!().start().await;
    let api = Api::owner(&legwork, "ann").await;
    let mut agents = api.list("ListAgents", json!({"page_size": 3})).await;
    for agent in &mut agents {
        agent.as_object_mut().unwrap().remove("create_time").unwrap();
    }
    assert_eq!(agents, api.list("ListPresets", json!({"page_size": 1})).await);
    let presets = [
        ("content", "get_market_data", 8, "120s"),
        ("dev", "store_finding", 10, "300s"),
        ("research", "store_finding get_market_data fetch_url web_search", 10, "300s"),
        ("testing", "", 8, "180s"),
    ];
    assert_eq!(agents.len(), presets.len());
    for (agent, (id, also, iterations, timeout)) in agents.iter().zip(presets) {
        let common = ["recall_memories", "read_memory", "log_progress", "complete_task"];
        let tools: Vec<_> = common.into_iter().chain(also.split_whitespace()).collect();
        assert_has(agent, json!({"id": id, "tools": tools, "max_iterations": iterations, "timeout": timeout}));
        assert_has(agent, json!({"max_output_tokens": 16_000, "run_budget_usd": 5.0, "monthly_budget_usd": 100.0}));
        assert_has(agent, json!({"overrides": [], "temperature": null}));
    }
}

#[tokio::test]
async fn overrides_reach_the_model_and_the_rest_follows_the_preset() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    let agent = json!({
        "id": "terse", "preset": "dev", "model": "scripted/chat", "system_prompt": "Be terse.",
        "tools": ["complete_task", "read_memory", "complete_task"], "max_output_tokens": 500, "temperature": 0,
        "paused": true, "month_spent_usd": 9,
    });
    let created = api.ok("CreateAgent", json!({"agent": agent})).await;
    let overrides = ["model", "system_prompt", "tools", "max_output_tokens", "temperature"];
    assert_has(&created, json!({"overrides": overrides, "timeout": "300s", "paused": false, "month_spent_usd": 0.0}));
    assert_eq!(api.ok("GetAgent", json!({"id": "terse"})).await, created);

    let run = api.run(json!({"title": "Hello", "agent_id": "terse"})).await;
    assert_has(&run, json!({"state": "SUCCEEDED", "agent_id": "terse", "model": "scripted/chat"}));
    let request = legwork.model.request(0).await;
    assert_eq!((&*request.system, request.max_tokens, request.temperature), ("Be terse.", 500, Some(0.0)));
    assert_eq!(request.tool_names(), ["complete_task", "read_memory"]);
    assert_eq!(api.ok("GetAgent", json!({"id": "terse"})).await["month_spent_usd"], run["usage"]["cost_usd"]);

    api.refuses("CreateAgent", json!({"agent": {"id": "terse"}}), "ALREADY_EXISTS", "terse").await;
    for (agent, words) in [
        (json!({"id": "a", "preset": "poet"}), "content, dev, research, testing"),
        (json!({"id": "a", "tools": ["shell"]}), "shell"),
        (json!({"id": "a", "model": "gpt"}), "PROVIDER/NAME"),
    ] {
        api.refuses("CreateAgent", json!({"agent": agent}), "INVALID_FIELD", words).await;
    }
}

#[tokio::test]
async fn a_mask_changes_what_it_names_and_an_unset_field_goes_back_to_the_preset() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    let update = async |mut agent: Value, mask: Option<&str>| {
        agent["id"] = "content".into();
        api.ok("UpdateAgent", json!({"agent": agent, "update_mask": mask})).await
    };
    let agent = update(json!({"max_iterations": 3, "timeout": "1.500s"}), None).await;
    assert_has(
        &agent,
        json!({"max_iterations": 3, "timeout": "1.500s", "preset": "content", "display_name": "Content"}),
    );
    let agent = update(json!({"max_iterations": 4, "temperature": 1}), Some("temperature,timeout")).await;
    assert_has(&agent, json!({"max_iterations": 3, "timeout": "120s", "overrides": ["max_iterations", "temperature"]}));
    let agent = update(json!({"preset": "dev", "paused": true}), None).await;
    assert_has(&agent, json!({"max_iterations": 3, "timeout": "300s", "paused": false}));

    let typo = json!({"agent": {"id": "content"}, "update_mask": "timeot"});
    api.refuses("UpdateAgent", typo, "INVALID_FIELD", "timeout").await;
    api.refuses("UpdateAgent", json!({"agent": {"id": "nobody"}}), "NOT_FOUND", "nobody").await;
    assert_eq!(api.ok("GetAgent", json!({"id": "content"})).await, agent);
}

#[tokio::test]
async fn a_run_keeps_the_settings_that_it_was_launched_with() {
    let gate = Gate::new();
    let legwork = legwork!().replies([Reply::progress("Looking").after(&gate), Reply::complete("Done")]).start().await;
    let api = Api::admin(&legwork);
    let run = api.launch(json!({"title": "First"})).await;
    api.ok("UpdateAgent", json!({"agent": {"id": "research", "system_prompt": "New.", "max_iterations": 1}})).await;
    gate.open();
    assert_eq!(api.wait(&run).await["state"], "SUCCEEDED");
    assert_ne!(legwork.model.request(1).await.system, "New.");
    assert_eq!(api.run(json!({"title": "Second"})).await["failure"]["reason"], "ITERATION_LIMIT");
    assert_eq!(legwork.model.request(2).await.system, "New.");
}

#[tokio::test]
async fn pausing_refuses_launches_and_holds_queued_runs_while_running_ones_go_on() {
    let gate = Gate::new();
    let legwork = legwork!().flag("--max-runs", 1).replies([Reply::complete("Done").after(&gate)]).start().await;
    let api = Api::admin(&legwork);
    let running = api.launch(json!({"title": "Running"})).await;
    legwork.model.request(0).await;
    let held = api.launch(json!({"title": "Held"})).await;
    let other = api.launch(json!({"title": "Other", "agent_id": "dev"})).await;
    assert_eq!(api.ok("PauseAgent", json!({"id": "research"})).await["paused"], true);
    let refused = json!({"task": {"title": "Refused"}, "launch": true});
    api.refuses("CreateTask", refused, "AGENT_PAUSED", "ResumeAgent").await;
    gate.open();
    assert_eq!(column(&[api.wait(&running).await, api.wait(&other).await], "state"), ["SUCCEEDED"; 2]);
    assert_eq!(api.ok("GetRun", json!({"id": held["id"]})).await["state"], "QUEUED");

    api.refuses("DeleteAgent", json!({"id": "research"}), "RUN_IS_LIVE", text(&held["id"])).await;
    assert_eq!(api.ok("ResumeAgent", json!({"id": "research"})).await["paused"], false);
    assert_eq!(api.wait(&held).await["state"], "SUCCEEDED");
    api.ok("DeleteAgent", json!({"id": "research"})).await;
    api.refuses("GetAgent", json!({"id": "research"}), "NOT_FOUND", "research").await;
}
