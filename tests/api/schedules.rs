//! Schedules, on a controlled clock.

use futures::future::join_all;
use legwork_testkit::{Gate, Legwork, Reply, eventually, json, legwork};
use serde_json::Value;

use crate::support::{Api, assert_contains, assert_has, column, restart_at};

/// A Friday.
const FRIDAY_NOON: &str = "2027-03-05T12:00:00Z";

async fn start_at(time: &str) -> (Legwork, Api) {
    let legwork = legwork!().flag("--clock-start", time).flag("--lease", "3s").start().await;
    let api = Api::admin(&legwork);
    (legwork, api)
}

fn scheduled(when: &str, time_zone: &str) -> Value {
    json!({"title": "Digest", "schedule": {"when": when, "time_zone": time_zone}})
}

async fn next_fire(api: &Api, id: &Value) -> Value {
    api.ok("GetTask", json!({"id": id})).await["schedule"]["next_fire_time"].take()
}

/// Why each slot was skipped, oldest first.
async fn skips(api: &Api, id: &Value) -> Vec<String> {
    let mut activity = api.list("ListActivity", json!({"task_id": id})).await;
    activity.retain(|line| line["kind"] == "SLOT_SKIPPED");
    column(&activity, "detail").into_iter().rev().map(String::from).collect()
}

#[tokio::test]
async fn every_form_of_when_shows_its_next_fire_time() {
    let (_legwork, api) = start_at(FRIDAY_NOON).await;
    for (when, zone, next) in [
        ("0 8 * * 1-5", "", Some("2027-03-08T08:00:00Z")),
        ("0 8 * * 0", "", Some("2027-03-07T08:00:00Z")),
        ("0 8 * * 7", "", Some("2027-03-07T08:00:00Z")),
        ("30 0 8 * * *", "", Some("2027-03-06T08:00:30Z")),
        ("0 8 * * *", "Asia/Kolkata", Some("2027-03-06T02:30:00Z")),
        ("@hourly", "", Some("2027-03-05T13:00:00Z")),
        ("@daily", "", Some("2027-03-06T00:00:00Z")),
        ("@weekly", "", Some("2027-03-07T00:00:00Z")),
        ("@monthly", "", Some("2027-04-01T00:00:00Z")),
        ("@yearly", "", Some("2028-01-01T00:00:00Z")),
        ("@annually", "", Some("2028-01-01T00:00:00Z")),
        ("2027-06-01T09:00:00+02:00", "", Some("2027-06-01T07:00:00Z")),
        ("time:2027-06-01T09:00:00+02:00", "Asia/Tokyo", Some("2027-06-01T07:00:00Z")),
        ("@manual", "", None),
    ] {
        assert_eq!(next_fire(&api, &api.create(scheduled(when, zone)).await).await, json!(next), "{when}");
    }
    for (when, zone, words) in [
        ("61 8 * * *", "", "schedule.when"),
        ("0 8 30 2 *", "", "schedule.when"),
        ("2027-06-01T09:00:00", "", "offset"),
        ("2020-01-01T00:00:00Z", "", "past"),
        ("@daily", "Mars/Olympus", "schedule.time_zone"),
    ] {
        api.refuses("CreateTask", json!({"task": scheduled(when, zone)}), "INVALID_FIELD", words).await;
    }
}

#[tokio::test]
async fn a_time_that_the_clocks_skip_or_repeat_fires_once() {
    for (when, eve, slot, next) in [
        ("30 2 * * *", "2027-03-13T12:00:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"),
        ("30 1 * * *", "2027-11-06T12:00:00Z", "2027-11-07T05:30:00Z", "2027-11-08T06:30:00Z"),
    ] {
        let (mut legwork, api) = start_at(eve).await;
        let id = api.create(scheduled(when, "America/New_York")).await;
        assert_eq!(next_fire(&api, &id).await, slot);
        let api = restart_at(&mut legwork, slot).await;
        assert_has(&api.nth_run(&id, 1).await, json!({"state": "SUCCEEDED", "trigger": "SCHEDULE"}));
        assert_eq!((next_fire(&api, &id).await, skips(&api, &id).await), (json!(next), vec![]));
        assert_contains(legwork.model.request(0).await.prompt(), &[&slot[..10], "America/New_York"]);
    }
}

#[tokio::test]
async fn after_three_missed_slots_one_run_catches_up_and_a_launch_by_hand_moves_nothing() {
    let (mut legwork, api) = start_at(FRIDAY_NOON).await;
    let id = api.create(scheduled("0 8 * * *", "")).await;
    let once = api.create(scheduled("2027-03-06T09:00:00Z", "")).await;
    let often = api.create(scheduled("@hourly", "")).await;
    let api = restart_at(&mut legwork, "2027-03-08T12:30:00Z").await;
    api.nth_run(&id, 1).await;
    api.wait(&api.ok("LaunchTask", json!({"id": id})).await).await;
    assert_eq!(column(&api.list("ListRuns", json!({"task_id": id})).await, "trigger"), ["MANUAL", "SCHEDULE"]);
    let skipped = skips(&api, &id).await;
    assert!(
        matches!(&skipped[..], [first, second] if first.contains("03-06T08") && second.contains("03-07T08")),
        "{skipped:?}"
    );
    assert_eq!(next_fire(&api, &id).await, "2027-03-09T08:00:00Z");

    api.nth_run(&once, 1).await;
    assert_eq!(next_fire(&api, &once).await, Value::Null);
    api.ok("UpdateTask", json!({"task": {"id": once, "title": "Still editable"}})).await;
    api.nth_run(&often, 1).await;
    assert_eq!((skips(&api, &often).await.len(), next_fire(&api, &often).await), (1, json!("2027-03-08T13:00:00Z")));
}

#[tokio::test]
async fn a_slot_that_cannot_launch_is_skipped_on_record_and_later_ones_fire() {
    let gate = Gate::new();
    let legwork = legwork!().replies([Reply::complete("Done").after(&gate)]).start().await;
    let api = Api::admin(&legwork);
    let id = api.create(scheduled("* * * * * *", "")).await;
    let skipped_for = async |words: &str| {
        eventually(words, async || skips(&api, &id).await.into_iter().find(|why| why.contains(words))).await
    };
    skipped_for("already running").await;
    api.ok("PauseAgent", json!({"id": "research"})).await;
    gate.open();
    skipped_for("is paused").await;
    api.nth_run(&id, 1).await;
    api.ok("ResumeAgent", json!({"id": "research"})).await;
    assert_contains(legwork.model.request(1).await.prompt(), &["## Last answer", "Done"]);
}

#[tokio::test]
async fn a_paused_task_runs_only_by_hand_and_resuming_owes_no_catch_up() {
    let (mut legwork, api) = start_at(FRIDAY_NOON).await;
    let (id, witness) = (api.create(scheduled("@daily", "")).await, api.create(scheduled("@daily", "")).await);
    let status = |status| json!({"task": {"id": id, "schedule": {"status": status}}});
    api.ok("UpdateTask", status("PAUSED")).await;
    let api = restart_at(&mut legwork, "2027-03-08T12:00:00Z").await;
    api.nth_run(&witness, 1).await;
    api.ok("LaunchTask", json!({"id": id})).await;
    api.ok("UpdateTask", status("ENABLED")).await;
    assert_eq!(api.nth_run(&id, 1).await["trigger"], "MANUAL");
    assert_eq!(next_fire(&api, &id).await, "2027-03-09T00:00:00Z");
}

#[tokio::test]
async fn a_kill_just_after_a_fire_leaves_one_run_for_the_slot() {
    let (mut legwork, api) = start_at(FRIDAY_NOON).await;
    let ids = join_all((0..30).map(|_| api.create(scheduled("0 8 * * *", "")))).await;
    let mut replicas = Vec::new();
    if legwork.database.url().is_some() {
        replicas.extend([legwork.replica().await, legwork.replica().await]);
    }
    let mut all: Vec<_> = replicas.iter_mut().chain([&mut legwork.server]).collect();
    all.iter_mut().for_each(|process| process.set_flag("--clock-start", "2027-03-06T07:59:58Z"));
    join_all(all.into_iter().map(|process| process.restart())).await;
    legwork.model.request(0).await;

    // The clocks go back, so each process meets the slot a second time.
    join_all(replicas.iter_mut().chain([&mut legwork.server]).map(|process| process.restart())).await;
    let api = Api::admin(&legwork);
    api.nth_run(&api.create(scheduled("2027-03-06T08:00:03Z", "")).await, 1).await;
    for id in &ids {
        assert_eq!(api.nth_run(id, 1).await["state"], "SUCCEEDED");
        assert_eq!((next_fire(&api, id).await, skips(&api, id).await), (json!("2027-03-07T08:00:00Z"), vec![]));
    }
}

#[tokio::test]
async fn a_run_is_shown_the_last_success_and_not_a_failure_since() {
    let (mut legwork, api) = start_at(FRIDAY_NOON).await;
    let replies = [Reply::complete("Saturday's news"), Reply::new(), Reply::complete("Monday's news")];
    legwork.model.set_script(legwork_testkit::in_order(replies));
    let id = api.create(scheduled("0 8 * * *", "")).await;
    restart_at(&mut legwork, "2027-03-06T08:00:00Z").await.nth_run(&id, 1).await;
    let api = restart_at(&mut legwork, "2027-03-07T08:00:00Z").await;
    assert_eq!(api.nth_run(&id, 2).await["state"], "FAILED");
    restart_at(&mut legwork, "2027-03-08T08:00:00Z").await.nth_run(&id, 3).await;
    assert_contains(legwork.model.request(2).await.prompt(), &["Monday 2027-03-08", "2027-03-06", "Saturday's news"]);
}

#[tokio::test]
async fn retrying_a_failed_slot_still_shows_the_last_answer() {
    let (mut legwork, api) = start_at(FRIDAY_NOON).await;
    legwork.model.set_script(legwork_testkit::in_order([Reply::complete("Saturday's news"), Reply::new()]));
    let id = api.create(scheduled("0 8 * * *", "")).await;
    restart_at(&mut legwork, "2027-03-06T08:00:00Z").await.nth_run(&id, 1).await;
    let api = restart_at(&mut legwork, "2027-03-07T08:00:00Z").await;
    api.nth_run(&id, 2).await;
    for (number, carry_feedback) in [(2, false), (3, true)] {
        api.wait(&api.ok("RetryTask", json!({"id": id, "carry_feedback": carry_feedback})).await).await;
        let request = legwork.model.request(number).await;
        assert_contains(request.prompt(), &["Saturday's news"]);
        assert_eq!(request.prompt().contains("EMPTY_OUTPUT"), carry_feedback);
    }
}
