//! Everything at once: three task replicas and two memory replicas are killed and frozen, PostgreSQL crashes, and one
//! model call in ten fails, while clients launch and follow runs.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use legwork_common::db::{Db, sql};
use legwork_proto::{
    client::Client,
    task::{CreateTaskRequest, GetStatsRequest, RunEvent, WatchRunRequest, run_event::Kind},
};
use legwork_testkit::{ClientExt, Cluster, Database, ModelRequest, Process, Reply, json, legwork, task};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{sleep, timeout};

use crate::*;

const LEASE: Duration = Duration::from_secs(2);
const BETWEEN_FAULTS: Duration = Duration::from_millis(700);

fn size(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |value| value.parse().expect("a number"))
}

/// Each request's finding is different, so acting on a reply that was never journaled leaves a trace.
fn script(request: &ModelRequest) -> Reply {
    let mut random = StdRng::seed_from_u64(request.number as u64);
    let work = Reply::say("Working. ").sleep(Duration::from_millis(random.random_range(50..700)));
    match (random.random_range(0..40), request.step()) {
        (0, _) => Reply::http_error(500, "Oops"),
        (1, _) => Reply::rate_limited(Duration::from_millis(50)),
        (2, _) => work.cut(),
        (3, _) => work.stream_error(529, "Overloaded"),
        (_, 0) => {
            work.call("store_finding", json!({"content": format!("{} found {}.", request.title(), request.number)}))
        }
        (_, 1) => work
            .call("log_progress", json!({"message": "Stored."}))
            .call("recall_memories", json!({"query": request.title()})),
        _ => work.call("complete_task", json!({"result": request.title()})),
    }
}

/// Launches a run and follows it to its end as a careful client would, moving on whenever a replica fails it.
async fn client(replicas: &[Client], number: usize) -> (String, Vec<RunEvent>) {
    let mut replicas = replicas.iter().cycle().skip(number % replicas.len());
    let title = format!("Job{number}");
    let request = CreateTaskRequest { task: Some(task(&title)), launch: true, request_id: title };
    let id = loop {
        match timeout(2 * LEASE, replicas.next().unwrap().tasks().create_task(request.clone())).await {
            Ok(Ok(task)) => break task.into_inner().latest_run_id,
            _ => sleep(Duration::from_millis(200)).await,
        }
    };
    let mut events: Vec<RunEvent> = Vec::new();
    while !matches!(events.last().and_then(|event| event.kind.as_ref()), Some(Kind::Ended(_))) {
        let request = WatchRunRequest { id: id.clone(), after_sequence: events.len() as i64 };
        if let Ok(Ok(mut stream)) = timeout(2 * LEASE, replicas.next().unwrap().runs().watch_run(request)).await {
            while let Ok(Ok(Some(event))) = timeout(10 * LEASE, stream.get_mut().message()).await {
                assert_eq!(event.sequence, events.len() as i64 + 1, "a gap or a repeat in the stream of {id}");
                events.push(event);
            }
        }
        sleep(Duration::from_millis(200)).await;
    }
    (id, events)
}

async fn hurt(processes: &mut [Process], cluster: &Cluster, faults: usize) {
    let mut random = StdRng::seed_from_u64(7);
    for fault in 0..faults {
        sleep(BETWEEN_FAULTS).await;
        // The first three are the task replicas, which get most of it.
        let victim = &mut processes[[0, 1, 2, 0, 1, 2, 3, 4][random.random_range(0..8)]];
        if fault % 2 == 0 {
            victim.restart().await;
        } else {
            victim.freeze();
            sleep(LEASE.mul_f64(random.random_range(1.2..2.0))).await;
            victim.thaw();
        }
        // Straight after a kill, so that it meets runs that are being recovered.
        if fault == faults / 4 * 2 {
            sleep(LEASE).await;
            tokio::task::block_in_place(|| cluster.crash_and_restart());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's programs"]
async fn every_acknowledged_run_ends_once_and_the_books_agree() {
    let (runs, faults) = (size("LEGWORK_STORM_RUNS", 200), size("LEGWORK_STORM_FAULTS", 10));
    let cluster = Cluster::start(&[]);
    let database = Database::postgres(&cluster.url()).await;
    let legwork = legwork!().database(database).flag("--lease", "2s").script(script).launcher().await;
    let memories = [legwork.serve_memory().await, legwork.serve_memory().await];
    let mut processes = Vec::new();
    for replica in 0..3 {
        processes.push(legwork.serve_task(memories[replica % 2].memory_url()).await);
    }
    let replicas: Vec<_> = processes.iter().map(|process| legwork.admin_of(process)).collect();
    processes.extend(memories);

    let storm = (BETWEEN_FAULTS + LEASE.mul_f64(0.8)) * faults as u32;
    let clients = join_all((0..runs).map(|number| {
        let replicas = replicas.clone();
        tokio::spawn(async move {
            sleep(storm.mul_f64(number as f64 / runs as f64)).await;
            client(&replicas, number).await
        })
    }));
    let (followed, ()) =
        tokio::join!(timeout(2 * storm + Duration::from_secs(120), clients), hurt(&mut processes, &cluster, faults));

    let admin = legwork.admin_of(&processes[0]);
    let (mut journaled_cost, mut journaled_findings, mut resumed) = (0.0, BTreeMap::new(), 0);
    for (id, seen) in followed.expect("every run to end").into_iter().map(Result::unwrap) {
        assert_eq!(admin.events(&id).await, seen, "the journal of {id} is not what its watcher saw");
        let (run, kinds): (_, Vec<_>) =
            (admin.get_run(&id).await, seen.into_iter().filter_map(|event| event.kind).collect());
        assert_succeeded(&run);
        assert_eq!(
            (&run.output, of!(kinds, Kind::Ended).len(), of!(kinds, Kind::ModelReply).len()),
            (&run.task_title, 1, 3)
        );
        assert_eq!(of!(kinds, Kind::ToolCall).len(), results(&kinds).len());

        let usages = of!(kinds, Kind::ModelReply)
            .into_iter()
            .map(|reply| reply.usage)
            .chain(discards(&kinds).into_iter().map(|attempt| attempt.usage));
        let calls_cost: f64 = usages.map(|usage| usage.unwrap().cost_usd()).sum();
        assert!((calls_cost - cost(&run)).abs() < 1e-9);
        journaled_cost += calls_cost;
        let arguments: serde_json::Value = serde_json::from_str(&of!(kinds, Kind::ToolCall)[0].arguments).unwrap();
        journaled_findings.insert(arguments["content"].as_str().unwrap().to_owned(), vec![id]);
        resumed += of!(kinds, Kind::StateChanged).iter().filter(|change| change.reason.starts_with("resumed")).count();
    }

    let origins = |memory: legwork_proto::memory::Memory| {
        (memory.content, memory.provenance.into_iter().map(|origin| origin.run_id).collect())
    };
    let stored: Vec<(String, Vec<String>)> = admin.memories().await.into_iter().map(origins).collect();
    assert_eq!(stored.len(), runs);
    assert_eq!(BTreeMap::from_iter(stored), journaled_findings);

    let stats = admin.tasks().get_stats(GetStatsRequest::default()).await.unwrap().into_inner();
    assert_eq!((stats.tasks, stats.succeeded), (runs as i64, runs as i64));
    let db = Db::open(&legwork.database.location(), &legwork_migrations::TASK).await.unwrap();
    let ledger =
        sql("SELECT CAST(sum(spent) AS BIGINT) AS spent, CAST(sum(reserved) AS BIGINT) AS reserved FROM budgets");
    let ledger = ledger.one(&db).await.unwrap();
    let balance: (i64, i64) = (ledger.get("spent").unwrap(), ledger.get("reserved").unwrap());
    assert_eq!(balance, ((journaled_cost * 1e9).round() as i64, 0));
    assert!(resumed > 0, "no fault hit a run");
    println!(
        "{runs} runs, {faults} kills and freezes, {resumed} takeovers, {} model calls",
        legwork.model.requests().len()
    );
}
