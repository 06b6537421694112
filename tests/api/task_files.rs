//! `ApplyTaskFile`.

use futures::future::join_all;
use legwork_testkit::{json, legwork};

use crate::support::{Api, assert_has, column, text};

const FILE: &str = "---
title: weekly-rents
description: what rents did
sessionId: housing
when: 0 8 * * *
status: enabled
kind: agent
review: true
---

Summarise the week:
1. events

---
2. risks";

#[tokio::test]
async fn applying_again_updates_the_one_task_and_keeps_what_a_file_cannot_say() {
    let legwork = legwork!().flag("--clock-start", "2027-03-01T12:00:00Z").start().await;
    let api = Api::admin(&legwork);
    let namesake = api.create(json!({"title": "weekly-rents"})).await;
    let apply =
        async |content: &str| api.ok("ApplyTaskFile", json!({"content": content, "time_zone": "Asia/Tokyo"})).await;
    let twins = join_all((0..8).map(|_| apply(FILE))).await;
    let task = &twins[0];
    assert_eq!(column(&twins, "id"), [text(&task["id"]); 8]);
    assert_has(task, json!({"description": "what rents did", "session_id": "housing", "agent_id": "research"}));
    assert_has(
        task,
        json!({"body": "Summarise the week:\n1. events\n\n---\n2. risks", "review": {"enabled": true, "max_rounds": 3}}),
    );
    assert_has(&task["schedule"], json!({"time_zone": "Asia/Tokyo", "next_fire_time": "2027-03-01T23:00:00Z"}));

    api.ok("UpdateTask", json!({"task": {"id": task["id"], "metadata": {"team": "a"}}})).await;
    let run = api.wait(&api.ok("LaunchTask", json!({"id": task["id"]})).await).await;
    let front = "title: weekly-rents\nagent: dev\npriority: high\ntimezone: UTC\nwhen: @daily\nmaxRounds: 2\ninput: {city: Bern}";
    let changed = apply(&format!("---\n{front}\n---\nShorter.")).await;
    assert_has(&changed, json!({"id": task["id"], "latest_run_id": run["id"], "metadata": {"team": "a"}}));
    assert_has(&changed, json!({"agent_id": "dev", "priority": "HIGH", "input": {"city": "Bern"}, "session_id": ""}));
    assert_has(&changed, json!({"review": {"max_rounds": 2}, "schedule": {"next_fire_time": "2027-03-02T00:00:00Z"}}));
    assert_eq!(column(&api.list("ListTasks", json!({})).await, "id"), [text(&task["id"]), text(&namesake)]);
}

#[tokio::test]
async fn files_as_people_type_and_save_them_mean_the_same() {
    let legwork = legwork!().flag("--clock-start", "2027-03-01T12:00:00Z").start().await;
    let api = Api::admin(&legwork);
    let apply = async |content: String| api.ok("ApplyTaskFile", json!({"content": content})).await;
    let clean = apply(FILE.into()).await;
    for variant in [
        format!("\u{feff}{FILE}"),
        FILE.replace('\n', "\r\n"),
        format!("\n{FILE}\n"),
        FILE.replace("review: true", "Review: Yes"),
    ] {
        assert_eq!(apply(variant).await, clean);
    }
    for (line, expected) in [
        ("title: A\nwhen: @daily", json!({"schedule": {"when": "@daily", "time_zone": "UTC"}})),
        ("title: B\nwhen: */5 * * * *", json!({"schedule": {"when": "*/5 * * * *"}})),
        ("title: Q3: outlook", json!({"title": "Q3: outlook", "schedule": {"next_fire_time": null}})),
        ("title: C\nwhen: @daily\nstatus: paused", json!({"schedule": {"status": "PAUSED", "next_fire_time": null}})),
    ] {
        assert_has(&apply(format!("---\n{line}\n---\nBody")).await, expected);
    }
}

#[tokio::test]
async fn a_mistake_names_its_line_and_changes_nothing() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    let task = api.ok("ApplyTaskFile", json!({"content": FILE})).await;
    for (good, bad, words) in [
        ("review: true", "reveiw: true", &["line 8", "`review`"][..]),
        ("kind: agent", "kind: script", &["line 7", "script"]),
        ("0 8 * * *", "0 25 * * *", &["line 5"]),
        ("weekly-rents", r#""a\0b""#, &["NUL"]),
    ] {
        for words in words {
            api.refuses("ApplyTaskFile", json!({"content": FILE.replace(good, bad)}), "INVALID_FIELD", words).await;
        }
    }
    let stranger = json!({"content": FILE.replace("kind: agent", "agent: nobody")});
    api.refuses("ApplyTaskFile", stranger, "NOT_FOUND", "nobody").await;
    assert_eq!(api.list("ListTasks", json!({})).await, [task]);
}
