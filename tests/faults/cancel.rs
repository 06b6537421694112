//! Cancelling and timing out.

use legwork_proto::task::{CancelRunRequest, DeleteAgentRequest, DeleteTaskRequest, failure::Reason, run::State};
use legwork_testkit::{ClientExt, Gate, Reply, change_rows, legwork, task};
use tonic::Code;

use crate::*;

#[tokio::test]
async fn a_cancel_straight_after_launch_ends_the_run_whether_it_was_running_or_queued() {
    let legwork = legwork!().flag("--max-runs", 1).script(|_| Reply::silence()).start().await;
    let (running, queued) = (legwork.launch(task("Running")).await, legwork.launch(task("Queued")).await);
    assert_eq!(queued.state(), State::Queued);
    for run in [&queued, &running, &running] {
        legwork.cancel(&run.id).await;
        assert_eq!(legwork.wait(&run.id).await.state(), State::Cancelled);
    }
    assert_eq!(cost(&legwork.get_run(&queued.id).await), 0.0);
    assert!(legwork.model.requests().iter().all(|request| request.title() == "Running"));
}

#[tokio::test]
async fn a_cancel_after_three_chunks_closes_the_connection_and_keeps_text_and_cost() {
    let legwork = legwork!().script(|_| Reply::new().chunks(["One ", "two ", "three"]).hang()).start().await;
    let run = legwork.launch(task("Stream")).await;
    legwork.event(&run.id, |kind| matches!(kind, Kind::TextDelta(delta) if delta.text.ends_with("three"))).await;
    legwork.cancel(&run.id).await;
    legwork.model.closed(0).await;
    let ended = legwork.wait(&run.id).await;
    assert_eq!((ended.state(), ended.output.as_str()), (State::Cancelled, "One two three"));
    assert!(cost(&ended) > 0.0);
}

#[tokio::test]
async fn a_timeout_closes_the_connection_and_keeps_the_draft() {
    let legwork = legwork!().script(|_| Reply::say("So far").hang()).start().await;
    let timeout = Some(prost_types::Duration { seconds: 2, nanos: 0 });
    let agent = legwork.create_agent(Agent { timeout, ..agent("hasty") }).await;
    let run = legwork.run(task_for(&agent, "Slow")).await;
    assert!(assert_failed(&run, Reason::Timeout).contains("raise timeout"));
    assert_eq!(run.output, "So far");
    legwork.model.closed(0).await;
}

#[tokio::test]
async fn a_run_that_has_succeeded_cannot_be_cancelled() {
    let legwork = legwork!().start().await;
    let run = legwork.run(task("Quick")).await;
    let refusal = legwork.admin.runs().cancel_run(CancelRunRequest { id: run.id.clone() }).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert_eq!(legwork.get_run(&run.id).await, run);
}

#[tokio::test]
async fn a_task_or_agent_with_a_live_run_is_deleted_only_after_a_cancel() {
    let legwork = legwork!().script(|_| Reply::silence()).start().await;
    let run = legwork.launch(task("Live")).await;
    let delete = async || {
        let task = legwork.admin.tasks().delete_task(DeleteTaskRequest { id: run.task_id.clone() }).await;
        [task, legwork.admin.agents().delete_agent(DeleteAgentRequest { id: "research".into() }).await]
    };
    for refusal in delete().await.map(Result::unwrap_err) {
        assert_eq!(refusal.code(), Code::FailedPrecondition);
        assert!(refusal.message().contains(&run.id) && refusal.message().contains("CancelRun"));
    }
    legwork.cancel(&run.id).await;
    legwork.wait(&run.id).await;
    assert!(delete().await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_cancel_whose_notice_was_lost_is_heard_at_the_next_commit() {
    let gate = Gate::new();
    let legwork = legwork!().replies([Reply::progress("One").after(&gate), Reply::complete("Done.")]).start().await;
    let run = legwork.launch(task("Unwanted")).await;
    legwork.model.request(0).await;
    change_rows(legwork.location(), "task", "UPDATE runs SET cancel = TRUE").await;
    gate.open();
    assert_eq!((legwork.wait(&run.id).await.state(), legwork.model.requests().len()), (State::Cancelled, 1));
}
