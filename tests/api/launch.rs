//! Launching, retrying, and repeating either safely.

use futures::future::join_all;
use legwork_testkit::{Reply, in_order, json, legwork};

use crate::support::{Api, assert_contains, assert_has, column, text};

#[tokio::test]
async fn a_refused_launch_says_why_and_leaves_nothing_behind() {
    let legwork = legwork!().without_env("OPENAI_API_KEY").replies([Reply::silence()]).start().await;
    let api = Api::admin(&legwork);
    api.refuses("LaunchTask", json!({"id": "t_none"}), "NOT_FOUND", "t_none").await;
    api.ok("UpdateAgent", json!({"agent": {"id": "dev", "run_budget_usd": 1}})).await;
    for (mut task, reason, words) in [
        (json!({"agent_id": "nobody"}), "AGENT_MISSING", "nobody"),
        (json!({"schedule": {"status": "DISABLED"}}), "TASK_DISABLED", "schedule.status"),
        (json!({"model": "nowhere/model"}), "MODEL_UNAVAILABLE", "nowhere"),
        (json!({"model": "openai/gpt-6.2-sol"}), "MODEL_UNAVAILABLE", "OPENAI_API_KEY"),
        (json!({"review": {"enabled": true, "model": "nowhere/model"}}), "MODEL_UNAVAILABLE", "nowhere"),
        (json!({"agent_id": "dev", "model": "scripted/other"}), "PRICE_UNKNOWN", "run_budget_usd"),
    ] {
        task["title"] = "Refused".into();
        api.refuses("CreateTask", json!({"task": task, "launch": true}), reason, words).await;
    }
    assert!(api.list("ListTasks", json!({})).await.is_empty() && api.list("ListActivity", json!({})).await.is_empty());

    let run = api.launch(json!({"title": "Slow", "agent_id": "dev"})).await;
    let task = json!({"id": run["task_id"]});
    assert_has(&api.ok("GetTask", task.clone()).await, json!({"latest_run_id": run["id"]}));
    for call in ["LaunchTask", "RetryTask"] {
        api.refuses(call, task.clone(), "TASK_IS_RUNNING", text(&run["id"])).await;
    }
    api.ok("CancelRun", json!({"id": run["id"]})).await;
    api.ok("DeleteAgent", json!({"id": "dev"})).await;
    api.refuses("LaunchTask", task, "AGENT_MISSING", "dev").await;
    assert_eq!(api.list("ListRuns", json!({})).await.len(), 1);
}

#[tokio::test]
async fn without_any_model_a_launch_names_the_choices() {
    let legwork = legwork!().without_env("OPENAI_API_KEY").without_env("ANTHROPIC_API_KEY").start().await;
    let api = Api::admin(&legwork);
    let task = json!({"id": api.create(json!({"title": "Plan"})).await});
    for choice in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "offline"] {
        api.refuses("LaunchTask", task.clone(), "MODEL_UNAVAILABLE", choice).await;
    }
}

#[tokio::test]
async fn a_retry_is_a_new_run_with_the_same_input_and_feedback_only_when_asked() {
    let script = |request: &legwork_testkit::ModelRequest| {
        if request.is_review() { Reply::verdict(false, "Name a source.") } else { Reply::complete("Thin draft") }
    };
    let legwork = legwork!().script(script).start().await;
    let api = Api::admin(&legwork);
    let task = json!({"title": "Plan", "input": {"city": "Bern"}, "review": {"enabled": true, "max_rounds": 1}});
    let id = api.create(task).await;
    api.refuses("RetryTask", json!({"id": id}), "NEVER_LAUNCHED", "LaunchTask").await;
    let mut runs = Vec::new();
    for (call, request) in [
        ("LaunchTask", json!({"id": id, "input": {"city": "Oslo"}})),
        ("RetryTask", json!({"id": id})),
        ("RetryTask", json!({"id": id, "carry_feedback": true})),
        ("LaunchTask", json!({"id": id})),
    ] {
        runs.insert(0, api.wait(&api.ok(call, request).await).await);
    }
    assert_eq!(column(&runs, "trigger"), ["MANUAL", "RETRY", "RETRY", "MANUAL"]);
    assert_eq!(api.list("ListRuns", json!({"task_id": id})).await, runs);

    let requests = legwork.model.requests();
    let prompts: Vec<_> =
        requests.iter().filter(|request| !request.is_review()).map(|request| request.prompt()).collect();
    let holding = |words| prompts.iter().map(|prompt| prompt.contains(words)).collect::<Vec<_>>();
    assert_eq!(holding("Oslo"), [true, true, true, false]);
    assert_eq!(holding("Bern"), [false, false, false, true]);
    assert_eq!(holding("Thin draft"), [false, false, true, false]);
    assert_contains(prompts[2], &["REVIEW_REJECTED", "Name a source."]);
}

#[tokio::test]
async fn a_request_id_gives_the_same_answer_to_twins_and_after_a_restart() {
    let mut legwork = legwork!().script(in_order([Reply::complete("Done")])).start().await;
    let api = Api::admin(&legwork);
    let once = async |call: &str, request: &serde_json::Value| {
        let answers = join_all((0..8).map(|_| api.ok(call, request.clone()))).await;
        assert_eq!(column(&answers, "id"), [text(&answers[0]["id"]); 8], "{call}");
        answers[0].clone()
    };
    // One id serves all three, since it is scoped to the call.
    let create = json!({"task": {"title": "Plan", "input": {"a": 1, "b": 2}}, "launch": true, "request_id": "x"});
    let task = once("CreateTask", &create).await;
    api.nth_run(&task["id"], 1).await;
    let again = json!({"id": task["id"], "request_id": "x"});
    let launched = api.wait(&once("LaunchTask", &again).await).await;
    let retried = api.wait(&once("RetryTask", &again).await).await;

    legwork.restart().await;
    let api = Api::admin(&legwork);
    assert_eq!(api.ok("CreateTask", create.clone()).await["id"], task["id"]);
    assert_eq!(api.ok("LaunchTask", again.clone()).await, launched);
    assert_eq!(api.ok("RetryTask", again).await, retried);
    for (call, other) in [
        ("CreateTask", json!({"task": {"title": "Other"}, "request_id": "x"})),
        ("LaunchTask", json!({"id": task["id"], "input": {"a": 3}, "request_id": "x"})),
        ("RetryTask", json!({"id": task["id"], "carry_feedback": true, "request_id": "x"})),
    ] {
        api.refuses(call, other, "INVALID_FIELD", "request_id").await;
    }
    assert_has(&api.ok("GetStats", json!({})).await, json!({"tasks": 1, "succeeded": 3, "running": 0, "queued": 0}));
    assert_ne!(Api::owner(&legwork, "bob").await.ok("CreateTask", create).await["id"], task["id"]);
}

#[tokio::test]
async fn a_refusal_does_not_use_up_its_request_id() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    let request = json!({"task": {"title": "Plan"}, "launch": true, "request_id": "x"});
    api.ok("PauseAgent", json!({"id": "research"})).await;
    api.refuses("CreateTask", request.clone(), "AGENT_PAUSED", "research").await;
    api.ok("ResumeAgent", json!({"id": "research"})).await;
    assert_eq!(api.nth_run(&api.ok("CreateTask", request).await["id"], 1).await["state"], "SUCCEEDED");
}
