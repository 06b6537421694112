//! A run's directory, as the API serves it.

use legwork_testkit::{ClientExt, Gate, ModelRequest, Reply, json, legwork};
use serde_json::Value;

use crate::support::{Api, assert_contains, assert_has, column, text};

const WHILE_RUNNING: [&str; 6] =
    ["dialogue.json", "dialogue.md", "input.md", "messages.jsonl", "run-progress.json", "run.json"];

/// The files besides those that a run always has.
async fn final_files(api: &Api, run: &Value) -> Vec<String> {
    let files = api.list("ListArtifacts", json!({"run_id": run["id"], "page_size": 4})).await;
    let (usual, others): (Vec<_>, _) =
        column(&files, "name").into_iter().partition(|name| WHILE_RUNNING.contains(name));
    assert_eq!(usual, WHILE_RUNNING);
    others.into_iter().map(String::from).collect()
}

#[tokio::test]
async fn the_files_follow_a_reviewed_run_to_its_end() {
    let gate = Gate::new();
    let verdicts = gate.clone();
    let script = move |request: &ModelRequest| match (request.is_review(), request.step()) {
        (true, _) => Reply::verdict(request.prompt().contains("Draft 2"), "Name a source.").after(&verdicts),
        (_, 0) => Reply::progress("Reading"),
        (_, step) => Reply::complete(format!("Draft {step}")),
    };
    let legwork = legwork!().script(script).start().await;
    let api = Api::admin(&legwork);
    let run = api.launch(json!({"title": "Rents", "body": "Cover Bern.", "review": {"enabled": true}})).await;
    let read = async |name| legwork.artifact(text(&run["id"]), name).await;
    let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap();

    legwork.model.request_where(ModelRequest::is_review).await;
    assert_eq!(final_files(&api, &run).await, [""; 0]);
    let progress = parse(&read("run-progress.json").await);
    assert_has(&progress, json!({"state": "RUNNING", "role": "REVIEWER", "round": 1}));
    assert_eq!(progress["progress"][0]["message"], "Reading");

    gate.open();
    api.wait(&run).await;
    assert_eq!(final_files(&api, &run).await, ["output.md", "result.md"]);
    assert_eq!(read("input.md").await.trim_end(), legwork.model.request(0).await.prompt());
    assert_eq!(read("output.md").await, "Draft 2");
    assert_contains(&read("result.md").await, &["# Rents", "SUCCEEDED", "Review: approved", "Rounds: 2", "Cost: $0.0"]);
    assert_contains(
        &read("dialogue.md").await,
        &["## Round 2", "Draft 1", "Not satisfied", "Name a source.", "Draft 2"],
    );
    let rounds = &parse(&read("dialogue.json").await)["rounds"];
    assert_has(&rounds[0], json!({"round": 1, "output": "Draft 1", "review": {"satisfied": false}}));
    assert_has(&rounds[1], json!({"round": 2, "output": "Draft 2", "review": {"satisfied": true}}));
    let stored = legwork_proto::json::to_json(&legwork.get_run(text(&run["id"])).await).unwrap();
    assert_eq!(parse(&read("run.json").await), stored);
    let messages: Vec<_> = read("messages.jsonl").await.lines().map(parse).collect();
    let roles = "system user assistant tool assistant tool system user assistant tool \
        user assistant tool system user assistant tool";
    assert_eq!(column(&messages, "role").join(" "), roles);
}

#[tokio::test]
async fn a_failure_adds_error_md_and_a_name_is_never_a_path() {
    let legwork = legwork!().replies([Reply::http_error(400, "No such model")]).start().await;
    let api = Api::admin(&legwork);
    let run = api.run(json!({"title": "../../Rents"})).await;
    assert_eq!(final_files(&api, &run).await, ["error.md", "output.md", "result.md"]);
    assert_contains(&legwork.artifact(text(&run["id"]), "error.md").await, &["MODEL_ERROR", "No such model"]);
    assert_eq!(legwork.artifact(text(&run["id"]), "output.md").await, "");
    for name in ["../run.json", "./run.json", "RUN.JSON"] {
        api.refuses("ReadArtifact", json!({"run_id": run["id"], "name": name}), "NOT_FOUND", "artifact").await;
    }
}
