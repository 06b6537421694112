//! What one owner may use, and answers that fit a default client.

use futures::future::join_all;
use legwork_testkit::{ClientExt, Gate, Reply, eventually, json, legwork};
use tonic::Code;

use crate::support::{Api, column, error_info, text};

#[tokio::test]
async fn one_owners_flood_of_calls_does_not_limit_another() {
    let legwork = legwork!().flag("--max-requests-per-second", 5).start().await;
    let (ann, bob) = (Api::owner(&legwork, "ann").await, Api::owner(&legwork, "bob").await);
    let answers = join_all((0..200).map(|_| ann.stream("GetCaller", json!({})))).await;
    assert!(answers.iter().filter(|answer| answer.is_ok()).count() >= 5);
    let refusal = answers.into_iter().find_map(Result::err).expect("a refusal");
    assert_eq!((refusal.code(), &*error_info(&refusal).reason), (Code::ResourceExhausted, "LIMIT_REACHED"));
    assert!(refusal.message().contains("--max-requests-per-second"));
    bob.ok("GetCaller", json!({})).await;
    eventually("the allowance to return", async || ann.stream("GetCaller", json!({})).await.ok()).await;
}

#[tokio::test]
async fn a_full_queue_refuses_only_its_owner_and_only_until_it_drains() {
    let gate = Gate::new();
    let builder = legwork!().flag("--max-runs", 1).flag("--max-queued-runs", 2);
    let legwork = builder.replies([Reply::complete("Done").after(&gate)]).start().await;
    let (ann, bob) = (Api::owner(&legwork, "ann").await, Api::owner(&legwork, "bob").await);
    bob.launch(json!({"title": "Running"})).await;
    legwork.model.request(0).await;
    let request = json!({"task": {"title": "Queued"}, "launch": true});
    for _ in 0..2 {
        assert_eq!(ann.ok("CreateTask", request.clone()).await["state"], "QUEUED");
    }
    ann.refuses("CreateTask", request.clone(), "LIMIT_REACHED", "--max-queued-runs").await;
    assert_eq!(ann.list("ListTasks", json!({})).await.len(), 2);
    bob.ok("CreateTask", request.clone()).await;
    gate.open();
    eventually("room in the queue", async || ann.stream("CreateTask", request.clone()).await.ok()).await;
}

#[tokio::test]
async fn open_streams_are_counted_by_owner_and_freed_when_the_client_leaves() {
    let legwork = legwork!().flag("--max-open-streams", 2).replies([Reply::silence()]).start().await;
    let api = Api::admin(&legwork);
    let run = api.launch(json!({"title": "Slow"})).await;
    let streams = (legwork.watch(text(&run["id"]), 0).await, legwork.watch(text(&run["id"]), 0).await);
    let input = json!({"run_id": run["id"], "name": "input.md"});
    for (call, request) in
        [("WatchRun", json!({"id": run["id"]})), ("WaitRun", json!({"id": run["id"]})), ("ReadArtifact", input.clone())]
    {
        api.refuses(call, request, "LIMIT_REACHED", "--max-open-streams").await;
    }
    let bob = Api::owner(&legwork, "bob").await;
    bob.ok("ReadArtifact", json!({"run_id": bob.launch(json!({"title": "Slow"})).await["id"], "name": "input.md"}))
        .await;
    drop(streams);
    eventually("a free stream", async || api.stream("ReadArtifact", input.clone()).await.ok()).await;
}

#[tokio::test]
async fn pages_of_large_rows_reach_a_default_client_whole() {
    let large = "😀".repeat(100_000);
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    for number in 0..12 {
        api.create(json!({"title": "Large", "body": large})).await;
        api.ok("CreateAgent", json!({"agent": {"id": format!("large-{number}"), "system_prompt": large}})).await;
    }
    for (call, field) in [("ListTasks", "body"), ("ListAgents", "system_prompt")] {
        let all = api.list(call, json!({})).await;
        assert_eq!(column(&all, field).iter().filter(|text| **text == large).count(), 12, "{call}");
    }
}

#[tokio::test]
async fn a_5_mb_artifact_and_its_events_reach_a_default_client_whole() {
    let thought = "word ".repeat(100_000);
    let thinking = Reply::say(&thought).call("log_progress", json!({"message": "More"})).usage(10, 10);
    let legwork = legwork!().replies([thinking]).start().await;
    let api = Api::admin(&legwork);
    let run = api.run(json!({"title": "Long"})).await;
    assert_eq!(run["iterations"], 10);

    let pieces = api.stream("ReadArtifact", json!({"run_id": run["id"], "name": "messages.jsonl"})).await.unwrap();
    assert!(pieces.len() > 1);
    let file = legwork.artifact(text(&run["id"]), "messages.jsonl").await;
    let messages: Vec<_> = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(column(&messages, "content").iter().filter(|content| **content == thought).count(), 10);
    assert_eq!(api.stream("WatchRun", json!({"id": run["id"]})).await.unwrap().len(), run["last_sequence"]);
}
