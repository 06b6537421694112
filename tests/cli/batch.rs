//! Many tasks at once.

use std::sync::atomic::{AtomicBool, Ordering};

use legwork_testkit::{Gate, Reply, legwork};

use crate::{Running, assert_fails, assert_has, cli, json, value};

#[tokio::test]
async fn a_batch_is_launched_awaited_and_only_its_failures_retried() {
    let (gate, fails) = (Gate::new(), AtomicBool::new(true));
    let held = gate.clone();
    let script = move |request: &legwork_testkit::ModelRequest| match request.title() {
        "Case 2" if fails.swap(false, Ordering::Relaxed) => Reply::http_error(400, "No").after(&held),
        _ => Reply::complete("Fine").after(&held),
    };
    let legwork = legwork!().script(script).start().await;
    for number in 0..4 {
        legwork.write(&format!("cases/{number}.md"), format!("---\ntitle: Case {number}\n---\nAssess it."));
    }
    assert_eq!(value(&legwork, "apply cases --launch").await.lines().count(), 4);
    assert_fails(cli(&legwork, "apply cases --launch").await, 5, "4 tasks did not start");

    let mut waiting = Running::start(&legwork, "runs wait --all");
    waiting.says("Waiting for 4 runs").await;
    gate.open();
    assert_fails(waiting.end().await, 1, "1 run did not succeed");
    assert_has(&value(&legwork, "runs list --state failed").await, "\tmodel error\tCase 2");

    let retried = json(&legwork, "tasks retry --failed --watch").await;
    assert_eq!((retried.as_array().unwrap().len(), retried[0]["state"].as_str()), (1, Some("SUCCEEDED")));
    assert_eq!(legwork.model.requests().len(), 5);
    assert_has(&legwork.server.log(), "MODEL_ERROR");

    legwork.model.set_script(|_| Reply::quota_spent());
    legwork.write("cases/off.md", "---\ntitle: Off\nstatus: disabled\n---\nNot now.");
    assert_fails(cli(&legwork, "apply cases --watch").await, 1, "4 runs did not succeed");
}

#[tokio::test]
async fn a_task_is_named_by_its_id_a_runs_id_or_a_title_that_only_it_has() {
    let legwork = legwork!().replies([Reply::complete("Done")]).start().await;
    let id = value(&legwork, "tasks create -t Prices -b Go").await;
    value(&legwork, "tasks create -t Prices2 -b Go").await;
    let run = json(&legwork, "tasks launch Prices").await;
    assert_eq!(run["taskId"], id);
    let run_id = run["id"].as_str().unwrap();
    value(&legwork, &format!("runs wait {run_id}")).await;
    assert_eq!(json(&legwork, &format!("tasks retry {run_id}")).await["taskId"], id);

    assert_has(&value(&legwork, "activity --task Prices").await, run_id);
    assert_has(&value(&legwork, "runs list --task Prices").await, run_id);

    value(&legwork, "tasks create -t Prices -b Again").await;
    assert_fails(cli(&legwork, "tasks delete Prices").await, 2, "2 tasks have the title");
    assert_fails(cli(&legwork, "tasks show Costs").await, 3, "Costs");
}

#[tokio::test]
async fn apply_warns_of_what_would_go_wrong_when_the_time_comes() {
    let legwork = legwork!().launcher().await;
    let file = |title| format!("---\ntitle: {title}\nwhen: 0 8 * * *\nchannel: taem\nmodel: antropic/x\n---\nGo");
    legwork.write("a.md", file("Old"));
    let first = cli(&legwork, "apply a.md").await.stderr;
    assert!(first.contains(r#"no channel "taem""#) && first.contains(r#"no provider "antropic""#), "{first}");
    assert!(!cli(&legwork, "apply a.md").await.stderr.contains("same body"));
    legwork.write("a.md", file("New"));
    assert_has(&cli(&legwork, "apply a.md").await.stderr, r#""Old" has the same body"#);
}

#[tokio::test]
async fn a_pause_outlasts_apply_unless_the_file_says_or_said_otherwise() {
    let legwork = legwork!().launcher().await;
    let status_after = async |settings: &str| {
        legwork.write("a.md", format!("---\ntitle: A\nwhen: 0 8 * * *\n{settings}\n---\nGo"));
        json(&legwork, "apply a.md").await[0]["schedule"]["status"].take()
    };
    assert_eq!(status_after("").await, "ENABLED");
    value(&legwork, "tasks pause A").await;
    assert_eq!(status_after("priority: high").await, "PAUSED");
    assert_eq!(status_after("status: disabled").await, "DISABLED");
    assert_eq!(status_after("").await, "ENABLED");
}

#[tokio::test]
async fn a_model_that_was_set_by_hand_outlasts_apply_likewise() {
    let legwork = legwork!().launcher().await;
    let model_after = async |settings: &str| {
        legwork.write("a.md", format!("---\ntitle: A\n{settings}\n---\nGo"));
        json(&legwork, "apply a.md").await[0]["model"].take()
    };
    model_after("").await;
    value(&legwork, "tasks update A --model ollama/mine").await;
    assert_eq!(model_after("").await, "ollama/mine");
    assert_eq!(model_after("model: offline").await, "offline");
    assert!(model_after("").await.is_null());
}
