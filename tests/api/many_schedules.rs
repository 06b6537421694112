//! Many schedules in one minute. `LEGWORK_TEST_SCHEDULES` sets how many; the figures are printed.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use futures::{StreamExt, future::join_all, stream};
use legwork_testkit::{Database, Process, json, legwork, postgres_server};
use serde_json::Value;

use crate::support::{Api, assert_has, column};

const IDLE: Duration = Duration::from_secs(10);

/// The share of one core that the processes use together while they are left alone.
async fn idle_load(processes: &[Process]) -> f64 {
    let ticks = |process: &Process| -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.pid())).unwrap();
        let user_and_system = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum()
    };
    let before: f64 = processes.iter().map(ticks).sum();
    tokio::time::sleep(IDLE).await;
    (processes.iter().map(ticks).sum::<f64>() - before) / 100.0 / IDLE.as_secs_f64()
}

#[tokio::test]
#[ignore = "needs PostgreSQL in LEGWORK_TEST_POSTGRES, and Linux"]
async fn schedules_due_in_one_minute_fire_once_each_on_three_replicas_and_idle_ones_cost_nothing() {
    let count: usize = std::env::var("LEGWORK_TEST_SCHEDULES").map_or(300, |count| count.parse().unwrap());
    let database = Database::postgres(&postgres_server().expect("LEGWORK_TEST_POSTGRES")).await;
    let launcher = legwork!().database(database).flag("--clock-start", "2027-03-01T00:00:00Z").launcher().await;
    let memory = launcher.serve_memory().await;
    let mut replicas = join_all((0..3).map(|_| launcher.serve_task(memory.memory_url()))).await;
    let admin_of = |replica: &Process| Api::at(replica.url()).with_key(&launcher.admin_key());

    let without = idle_load(&replicas).await;
    let api = admin_of(&replicas[0]);
    let create = |_| api.create(json!({"title": "Digest", "schedule": {"when": "0 8 * * *"}}));
    let tasks: Vec<Value> = stream::iter(0..count).map(create).buffer_unordered(64).collect().await;
    let with = idle_load(&replicas).await;
    println!(
        "three idle replicas: {:.1}% of a core without schedules, {:.1}% with {count}",
        without * 100.0,
        with * 100.0
    );
    assert!(with < without + 0.02);

    replicas.iter_mut().for_each(|replica| replica.set_flag("--clock-start", "2027-03-01T07:59:55Z"));
    join_all(replicas.iter_mut().map(Process::restart)).await;
    let api = admin_of(&replicas[1]);
    let (mut ended, mut last_progress) = (0, Instant::now());
    while ended < count as u64 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let now = api.ok("GetStats", json!({})).await["succeeded"].as_u64().unwrap();
        if now > std::mem::replace(&mut ended, now) {
            last_progress = Instant::now();
        }
        assert!(last_progress.elapsed() < legwork_testkit::PATIENCE, "stuck after {ended} runs");
    }

    let runs = api.list("ListRuns", json!({"page_size": 500})).await;
    let fired = BTreeSet::from_iter(column(&runs, "task_id"));
    assert!(runs.len() == count && fired == tasks.iter().filter_map(Value::as_str).collect());
    for task in api.list("ListTasks", json!({"page_size": 500})).await {
        assert_has(&task, json!({"state": "SUCCEEDED", "schedule": {"next_fire_time": "2027-03-02T08:00:00Z"}}));
    }
    assert!(!column(&api.list("ListActivity", json!({"page_size": 500})).await, "kind").contains(&"SLOT_SKIPPED"));
    let last = |field| column(&runs, field).into_iter().max().unwrap();
    println!("due at 08:00:00; the last fired at {} and the last ended at {}", last("create_time"), last("end_time"));
}
