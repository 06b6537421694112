//! Tasks: their fields, lists, activity and totals.

use legwork_testkit::{ModelRequest, Reply, json, legwork};
use serde_json::Value;

use crate::support::{Api, assert_has, column, restart_at, store, text};

fn by_title(request: &ModelRequest) -> Reply {
    match request.title() {
        "Fails" => Reply::new().usage(1_000, 0),
        "Hangs" => Reply::silence(),
        _ => Reply::complete("Done").usage(1_000, 100),
    }
}

#[tokio::test]
async fn a_task_gets_its_defaults_and_a_mask_changes_only_what_it_names() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    let given = json!({"id": "mine", "state": "FAILED", "title": "Plan", "body": "Body", "metadata": {"tag": "a"}});
    let task = api.ok("CreateTask", json!({"task": given})).await;
    assert_has(&task, json!({"agent_id": "research", "priority": "MEDIUM", "state": "STATE_UNSPECIFIED"}));
    assert_ne!(task["id"], "mine");
    assert_eq!(api.ok("GetTask", json!({"id": task["id"]})).await, task);

    let update = async |mut fields: Value, mask: Option<&str>| {
        fields["id"] = task["id"].clone();
        api.ok("UpdateTask", json!({"task": fields, "update_mask": mask})).await
    };
    let changed = update(json!({"review": {"enabled": true}, "schedule": {"when": "@daily"}}), None).await;
    assert_has(&changed, json!({"title": "Plan", "review": {"max_rounds": 3}, "schedule": {"time_zone": "UTC"}}));
    assert!(changed["schedule"]["next_fire_time"].is_string() && changed["update_time"] != task["update_time"]);
    let changed =
        update(json!({"title": "Ignored", "schedule": {"status": "PAUSED"}}), Some("body,schedule.status")).await;
    assert_has(&changed, json!({"title": "Plan", "body": "", "schedule": {"when": "@daily", "next_fire_time": null}}));
    let changed = update(json!({"metadata": {"other": "b"}}), Some("metadata,review.enabled")).await;
    assert_has(&changed, json!({"metadata": {"tag": null, "other": "b"}, "review": {"enabled": false}}));

    for (mask, words) in [("title", "title is required"), ("titel", "titel"), ("metadata.other", "metadata.other")] {
        let request = json!({"task": {"id": task["id"]}, "update_mask": mask});
        api.refuses("UpdateTask", request, "INVALID_FIELD", words).await;
    }
    api.refuses("UpdateTask", json!({"task": {"id": task["id"], "agent_id": "nobody"}}), "NOT_FOUND", "nobody").await;
    let misplaced = json!({"task": {"title": "Plan", "metadata": {"input": "x"}}});
    api.refuses("CreateTask", misplaced, "INVALID_FIELD", "input field").await;
    assert_eq!(api.list("ListTasks", json!({})).await, [changed]);
}

#[tokio::test]
async fn concurrent_updates_of_different_fields_all_stand() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    let id = api.create(json!({"title": "Plan"})).await;
    let fields = ["title", "description", "body", "session_id"];
    futures::future::join_all(fields.map(|field| api.ok("UpdateTask", json!({"task": {"id": id, field: "new"}}))))
        .await;
    let task = api.ok("GetTask", json!({"id": id})).await;
    assert_eq!(fields.map(|field| text(&task[field])), ["new"; 4]);
}

#[tokio::test]
async fn deleting_a_task_takes_its_runs_and_leaves_its_findings_and_children() {
    let legwork = legwork!().replies([store("Bern has bears"), Reply::silence()]).start().await;
    let api = Api::admin(&legwork);
    let run = api.launch(json!({"title": "Parent"})).await;
    let (parent, run_id) = (json!({"id": run["task_id"]}), json!({"id": run["id"]}));
    let child = api.create(json!({"title": "Child", "parent_task_id": run["task_id"]})).await;
    legwork.model.request(1).await;
    api.refuses("DeleteTask", parent.clone(), "RUN_IS_LIVE", "CancelRun").await;
    api.ok("CancelRun", run_id.clone()).await;
    api.ok("DeleteTask", parent.clone()).await;

    for (call, request) in [("GetTask", &parent), ("DeleteTask", &parent), ("GetRun", &run_id), ("WatchRun", &run_id)] {
        api.refuses(call, request.clone(), "NOT_FOUND", "not found").await;
    }
    assert_eq!(api.ok("GetTask", json!({"id": child})).await["parent_task_id"], "");
    assert_eq!(column(&api.list("ListMemories", json!({})).await, "content"), ["Bern has bears"]);
    assert_has(&api.ok("GetStats", json!({})).await, json!({"tasks": 1, "cancelled": 1}));
}

#[tokio::test]
async fn a_parent_must_exist_and_cannot_be_a_descendant() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    let top = api.create(json!({"title": "Top"})).await;
    let middle = api.create(json!({"title": "Middle", "parent_task_id": top})).await;
    let bottom = api.create(json!({"title": "Bottom", "parent_task_id": middle})).await;
    let adopt = |child: &Value, parent: &Value| json!({"task": {"id": child, "parent_task_id": parent}});
    api.refuses("UpdateTask", adopt(&top, &top), "INVALID_FIELD", "ancestor").await;
    api.refuses("UpdateTask", adopt(&top, &bottom), "INVALID_FIELD", "ancestor").await;
    let foreign = Api::owner(&legwork, "bob").await.create(json!({"title": "Foreign"})).await;
    api.refuses("UpdateTask", adopt(&top, &foreign), "NOT_FOUND", "parent_task_id").await;
    api.ok("UpdateTask", adopt(&bottom, &top)).await;
    assert_eq!(column(&api.list("ListTasks", json!({"parent_task_id": top})).await, "title"), ["Bottom", "Middle"]);
}

#[tokio::test]
async fn each_filter_selects_alone_and_with_others_across_pages() {
    let legwork = legwork!().script(by_title).flag("--clock-start", "2027-03-01T12:00:00Z").start().await;
    let api = Api::admin(&legwork);
    let done = api.run(json!({"title": "ÜBER 100%", "priority": "HIGH"})).await;
    api.run(json!({"title": "Fails", "agent_id": "dev"})).await;
    api.launch(json!({"title": "Hangs", "agent_id": "dev", "priority": "HIGH"})).await;
    legwork.model.request(2).await;
    for (title, when, status) in [
        ("a_b", "@weekly", "ENABLED"),
        ("a!b", "@daily", "ENABLED"),
        ("axb", "@weekly", "ENABLED"),
        ("Paused", "@daily", "PAUSED"),
    ] {
        api.create(json!({"title": title, "schedule": {"when": when, "status": status}})).await;
    }
    for (mut filter, titles) in [
        (json!({}), &["Paused", "axb", "a!b", "a_b", "Hangs", "Fails", "ÜBER 100%"][..]),
        (json!({"state": "SUCCEEDED"}), &["ÜBER 100%"]),
        (json!({"state": "FAILED"}), &["Fails"]),
        (json!({"state": "RUNNING", "priority": "HIGH", "agent_id": "dev", "title_contains": "h"}), &["Hangs"]),
        (json!({"state": "CANCELLED"}), &[]),
        (json!({"agent_id": "dev"}), &["Hangs", "Fails"]),
        (json!({"priority": "HIGH"}), &["Hangs", "ÜBER 100%"]),
        (json!({"title_contains": "über"}), &["ÜBER 100%"]),
        (json!({"title_contains": "%"}), &["ÜBER 100%"]),
        (json!({"title_contains": "a_"}), &["a_b"]),
        (json!({"title_contains": "!"}), &["a!b"]),
        (json!({"scheduled": true}), &["a!b", "a_b", "axb"]),
        (json!({"scheduled": true, "state": "FAILED"}), &[]),
    ] {
        filter["page_size"] = 1.into();
        assert_eq!(column(&api.list("ListTasks", filter.clone()).await, "title"), titles, "{filter}");
    }
    for (filter, titles) in [
        (json!({"page_size": 2}), &["Hangs", "Fails", "ÜBER 100%"][..]),
        (json!({"state": "FAILED"}), &["Fails"]),
        (json!({"task_id": done["task_id"], "state": "SUCCEEDED"}), &["ÜBER 100%"]),
        (json!({"task_id": done["task_id"], "state": "FAILED"}), &[]),
    ] {
        assert_eq!(column(&api.list("ListRuns", filter.clone()).await, "task_title"), titles, "{filter}");
    }
}

#[tokio::test]
async fn pages_have_their_sizes_and_take_only_their_own_tokens() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    futures::future::join_all((0..501).map(|number| api.create(json!({"title": format!("Task {number}")})))).await;
    let pages = api.pages("ListTasks", json!({"page_size": 9_999})).await;
    assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), [500, 1]);
    let all = pages.concat();
    assert!(column(&all, "id").is_sorted_by(|newer, older| newer > older));

    let first = api.ok("ListTasks", json!({})).await;
    let token = text(&first["next_page_token"]);
    api.create(json!({"title": "Newer"})).await;
    api.ok("DeleteTask", json!({"id": all[49]["id"]})).await;
    assert_eq!(api.ok("ListTasks", json!({"page_token": token, "page_size": 2})).await["tasks"], json!(all[50..52]));

    let altered = format!("{}{}{}", &token[..20], if &token[20..21] == "A" { "B" } else { "A" }, &token[21..]);
    for (call, request) in [
        ("ListTasks", json!({"page_token": token, "priority": "MEDIUM"})),
        ("ListTasks", json!({"page_token": token, "scheduled": true})),
        ("ListTasks", json!({"page_token": altered})),
        ("ListTasks", json!({"page_token": token[..token.len() - 4]})),
        ("ListTasks", json!({"page_token": all[0]["id"]})),
        ("ListRuns", json!({"page_token": token})),
        ("ListMemories", json!({"page_token": token})),
    ] {
        api.refuses(call, request, "INVALID_FIELD", "page_token").await;
    }
    let bob = Api::owner(&legwork, "bob").await;
    assert_eq!(bob.ok("ListTasks", json!({"page_token": token})).await["tasks"], json!([]));
}

#[tokio::test]
async fn activity_tells_a_tasks_story_newest_first() {
    let legwork = legwork!().script(by_title).start().await;
    let api = Api::admin(&legwork);
    let failed = api.run(json!({"title": "Fails"})).await;
    let id = &failed["task_id"];
    api.create(json!({"title": "Unrelated"})).await;
    for _ in 0..2 {
        api.ok("UpdateTask", json!({"task": {"id": id, "title": "Works"}})).await;
    }
    let retried = api.wait(&api.ok("RetryTask", json!({"id": id})).await).await;
    api.ok("DeleteTask", json!({"id": id})).await;

    let activity = api.list("ListActivity", json!({"task_id": id, "page_size": 3})).await;
    let story: Vec<_> =
        activity.iter().rev().map(|line| ["kind", "detail", "run_id"].map(|key| text(&line[key]))).collect();
    let (first, second) = (text(&failed["id"]), text(&retried["id"]));
    let expected = [
        ["TASK_CREATED", "Fails", ""],
        ["RUN_LAUNCHED", "MANUAL", first],
        ["RUN_FAILED", "EMPTY_OUTPUT", first],
        ["TASK_UPDATED", "Works", ""],
        ["RUN_LAUNCHED", "RETRY", second],
        ["RUN_SUCCEEDED", "", second],
        ["TASK_DELETED", "Works", ""],
    ];
    assert_eq!(story, expected);
    assert_eq!(api.list("ListActivity", json!({})).await.len(), expected.len() + 1);
}

#[tokio::test]
async fn stats_count_runs_and_cost_by_day() {
    let builder = legwork!().script(by_title).model("scripted/chat").flag("--max-runs", 1);
    let mut legwork = builder.flag("--clock-start", "2027-02-28T12:00:00Z").start().await;
    Api::admin(&legwork).run(json!({"title": "Works"})).await;
    let api = restart_at(&mut legwork, "2027-03-02T12:00:00Z").await;
    api.run(json!({"title": "Fails"})).await;
    api.run(json!({"title": "Unpriced", "model": "scripted/other"})).await;
    api.launch(json!({"title": "Hangs"})).await;
    legwork.model.request(3).await;
    api.launch(json!({"title": "Queued"})).await;

    let stats = api.ok("GetStats", json!({"days": 3})).await;
    assert_has(&stats, json!({"tasks": 5, "queued": 1, "running": 1, "succeeded": 2, "failed": 1, "unpriced_runs": 1}));
    assert_eq!(stats["usage"], json!({"input_tokens": 3_000, "output_tokens": 200, "cost_usd": 0.005}));
    let day = |date, succeeded, failed, cost| json!({"date": date, "succeeded": succeeded, "failed": failed, "cancelled": 0, "cost_usd": cost});
    let days = [day("2027-02-28", 1, 0, 0.003), day("2027-03-01", 0, 0, 0.0), day("2027-03-02", 1, 1, 0.002)];
    assert_eq!(stats["days"], json!(days));
    assert_eq!(api.ok("GetAgent", json!({"id": "research"})).await["month_spent_usd"], 0.002);
}
