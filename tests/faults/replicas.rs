//! Replicas on one PostgreSQL.

use legwork_proto::task::{run::State, run_event::Kind};
use legwork_testkit::{ClientExt, Gate, Reply, in_order, json, legwork, task};

use crate::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_worker_that_was_frozen_past_its_lease_writes_nothing_when_thawed() {
    let (stale, fresh) = (Gate::new(), Gate::new());
    let replies = [
        Reply::tool("store_finding", json!({"content": "From the old holder."})).after(&stale),
        Reply::complete("From the new holder.").after(&fresh),
    ];
    let legwork = legwork!().apart().flag("--lease", "1s").script(in_order(replies)).start().await;
    let run = legwork.launch(task("Frozen")).await;
    legwork.model.request(0).await;
    let replica = legwork.replica().await;
    legwork.server.freeze();
    legwork.model.request(1).await;

    stale.open();
    legwork.server.thaw();
    legwork_testkit::eventually("the old holder to notice", async || {
        legwork.server.log().contains("has taken this run").then_some(())
    })
    .await;
    fresh.open();
    assert_eq!(legwork.admin_of(&replica).wait(&run.id).await.output, "From the new holder.");
    assert_eq!(of!(legwork.kinds(&run.id).await, Kind::ModelReply).len(), 1);
    assert!(legwork.memories().await.is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_call_that_outlasts_the_lease_is_made_once() {
    let slow = Reply::complete("Done.").delay(std::time::Duration::from_secs(6));
    let legwork = legwork!().flag("--lease", "2s").replies([slow]).start().await;
    let _replica = legwork.replica().await;
    assert_succeeded(&legwork.run(task("Slow")).await);
    assert_eq!(legwork.model.requests().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn another_replica_cancels_a_run_and_the_holder_closes_its_call() {
    let legwork = legwork!().script(|_| Reply::say("Going").hang()).start().await;
    let run = legwork.launch(task("Far away")).await;
    let replica = legwork.replica().await;
    let other = legwork.admin_of(&replica);
    other.event(&run.id, is_text).await;
    // CancelRun answers within two seconds, and the poll comes only every five.
    assert_eq!(other.cancel(&run.id).await.state(), State::Cancelled);
    legwork.model.closed(0).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_free_replica_takes_what_a_full_one_queues_and_what_a_dead_one_held() {
    let replies = [Reply::silence(), Reply::complete("Done.")];
    let mut legwork =
        legwork!().apart().flag("--max-runs", 1).flag("--lease", "2s").script(in_order(replies)).start().await;
    let held = legwork.launch(task("Held")).await;
    legwork.model.request(0).await;
    let replica = legwork.replica().await;
    assert_succeeded(&legwork.run(task("Queued")).await);
    legwork.server.kill().await;
    assert_succeeded(&legwork.admin_of(&replica).wait(&held.id).await);
}
