//! Following a run.

use std::time::Duration;

use legwork_proto::task::run_event::Kind;
use legwork_testkit::{ClientExt, Reply, connect, legwork, task, within};

use crate::*;

#[tokio::test]
async fn a_watcher_that_keeps_reconnecting_during_a_burst_sees_no_gap_and_no_repeat() {
    let script = |request: &legwork_testkit::ModelRequest| match request.step() {
        ..40 => Reply::say("Working").call("log_progress", legwork_testkit::json!({"message": "step"})),
        _ => Reply::complete("Done."),
    };
    let legwork = legwork!().script(script).start().await;
    let replica = if legwork.database.url().is_some() { Some(legwork.replica().await) } else { None };
    let watcher = replica.as_ref().map_or(legwork.admin.clone(), |replica| legwork.admin_of(replica));
    let agent = legwork.create_agent(Agent { max_iterations: Some(50), ..agent("busy") }).await;
    let run = legwork.launch(task_for(&agent, "Burst")).await;

    let mut seen = Vec::new();
    'reconnecting: loop {
        let mut stream = watcher.watch(&run.id, seen.len() as i64).await;
        for _ in 0..7 {
            match within("an event", stream.message()).await.unwrap() {
                Some(event) => seen.push(event),
                None => break 'reconnecting,
            }
        }
    }
    assert_eq!(seen, legwork.events(&run.id).await);
    assert!(seen.len() > 240 && matches!(seen.last().unwrap().kind, Some(Kind::Ended(_))));
}

#[tokio::test]
async fn streamed_text_is_coalesced_and_adds_up_to_the_reply() {
    let words: Vec<_> = (0..150).map(|number| format!("{number} ")).collect();
    let legwork =
        legwork!().replies([Reply::new().chunks(words.clone()).pace(Duration::from_millis(10))]).start().await;
    let run = legwork.run(task("Talk")).await;
    let kinds = legwork.kinds(&run.id).await;
    let deltas: Vec<_> = of!(kinds, Kind::TextDelta).into_iter().map(|delta| delta.text.as_str()).collect();
    assert_eq!(deltas.concat(), words.concat());
    assert!((2..75).contains(&deltas.len()), "{} deltas", deltas.len());
}

#[tokio::test]
async fn a_watcher_that_reads_nothing_holds_up_neither_the_run_nor_another_watcher() {
    let long = Reply::say("x".repeat(400_000)).call("log_progress", legwork_testkit::json!({"message": "step"}));
    let legwork = legwork!().replies(std::iter::repeat_n(long, 5).chain([Reply::complete("Done.")])).start().await;
    let run = legwork.launch(task("Large")).await;
    let mut stuck = connect(legwork.url(), &legwork.admin_key()).watch(&run.id, 0).await;

    let all = legwork.events(&run.id).await;
    assert_succeeded(&legwork.get_run(&run.id).await);
    for event in all {
        assert_eq!(stuck.message().await.unwrap(), Some(event));
    }
}
