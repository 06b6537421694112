//! Which run starts, and when.

use futures::future::join_all;
use legwork_proto::task::{LaunchTaskRequest, PauseAgentRequest, ResumeAgentRequest, run::State, task::Priority};
use legwork_testkit::{ClientExt, Gate, Legwork, Reply, legwork, task};
use tonic::Code;

use crate::*;

/// With its only slot taken until the gate opens.
async fn busy(gate: &Gate) -> Legwork {
    let legwork = legwork!().flag("--max-runs", 1).replies([Reply::complete("Done.").after(gate)]).start().await;
    legwork.launch(task("Blocker")).await;
    legwork
}

fn titles(legwork: &Legwork) -> Vec<String> {
    legwork.model.requests().iter().skip(1).map(|request| request.title().to_owned()).collect()
}

#[tokio::test]
async fn runs_start_by_priority_then_age_and_a_paused_agent_blocks_nobody() {
    let gate = Gate::new();
    let legwork = busy(&gate).await;
    let paused =
        legwork.launch(Task { agent_id: "dev".into(), priority: Priority::Critical.into(), ..task("Paused") }).await;
    legwork.admin.agents().pause_agent(PauseAgentRequest { id: "dev".into() }).await.unwrap();
    let mut runs = Vec::new();
    for (title, priority) in [
        ("Low", Priority::Low),
        ("Medium", Priority::Unspecified),
        ("High 1", Priority::High),
        ("Critical", Priority::Critical),
        ("High 2", Priority::High),
    ] {
        runs.push(legwork.launch(Task { priority: priority.into(), ..task(title) }).await);
    }
    gate.open();
    join_all(runs.iter().map(|run| legwork.wait(&run.id))).await;
    assert_eq!(titles(&legwork), ["Critical", "High 1", "High 2", "Medium", "Low"]);
    assert_eq!(legwork.get_run(&paused.id).await.state(), State::Queued);

    legwork.admin.agents().resume_agent(ResumeAgentRequest { id: "dev".into() }).await.unwrap();
    assert_succeeded(&legwork.wait(&paused.id).await);
}

#[tokio::test]
async fn one_owners_long_queue_does_not_starve_anothers_one_run() {
    let gate = Gate::new();
    let legwork = busy(&gate).await;
    let (crowd, single) = (legwork.owner("crowd").await, legwork.owner("single").await);
    join_all((0..200).map(|_| crowd.launch(Task { priority: Priority::Critical.into(), ..task("Crowd") }))).await;
    let run = single.launch(Task { priority: Priority::Low.into(), ..task("Single") }).await;
    gate.open();
    single.wait(&run.id).await;
    assert!(titles(&legwork).iter().position(|title| title == "Single").unwrap() <= 1);
}

#[tokio::test]
async fn concurrent_launches_of_one_task_make_one_run() {
    let legwork = legwork!().script(|_| Reply::silence()).start().await;
    let launch_32 = async |request_id: &str| {
        let request =
            LaunchTaskRequest { id: legwork.create(task("Once")).await.id, request_id: request_id.into(), input: None };
        join_all((0..32).map(async |_| legwork.admin.tasks().launch_task(request.clone()).await)).await
    };
    let (started, refused): (Vec<_>, Vec<_>) = launch_32("").await.into_iter().partition(Result::is_ok);
    assert_eq!(started.len(), 1);
    assert!(refused.into_iter().all(|refusal| refusal.unwrap_err().code() == Code::FailedPrecondition));

    let ids: Vec<_> = launch_32("same").await.into_iter().map(|run| run.unwrap().into_inner().id).collect();
    assert!(ids.iter().all(|id| *id == ids[0]));
    assert_eq!(
        legwork
            .admin
            .runs()
            .list_runs(legwork_proto::task::ListRunsRequest::default())
            .await
            .unwrap()
            .get_ref()
            .runs
            .len(),
        2
    );
}
