//! Budgets. `scripted/chat` costs $2 a million input tokens and $10 a million output tokens.

use futures::future::join_all;
use legwork_proto::task::{CreateTaskRequest, GetAgentRequest, Review, Schedule, failure::Reason};
use legwork_testkit::{ClientExt, Legwork, Reply, eventually, legwork};
use tonic::Code;

use crate::*;

async fn month_spent(legwork: &Legwork, agent: &Agent) -> f64 {
    legwork.admin.agents().get_agent(GetAgentRequest { id: agent.id.clone() }).await.unwrap().get_ref().month_spent_usd
}

#[tokio::test]
async fn the_output_cap_shrinks_to_what_is_left_and_then_the_run_stops_within_its_budget() {
    let greedy =
        |request: &legwork_testkit::ModelRequest| Reply::progress("more").usage(1_000, request.max_tokens.min(4_000));
    let legwork = legwork!().model("scripted/chat").script(greedy).start().await;
    let agent = legwork.create_agent(Agent { run_budget_usd: Some(0.2), ..agent("thrifty") }).await;
    let run = legwork.run(task_for(&agent, "Spend")).await;

    assert!(assert_failed(&run, Reason::BudgetExceeded).contains("raise run_budget_usd on agent \"thrifty\""));
    assert!((0.15..=0.2).contains(&cost(&run)), "{}", cost(&run));
    let caps: Vec<_> = legwork.model.requests().iter().map(|request| request.max_tokens).collect();
    assert!(caps[0] == 16_000 && caps.is_sorted_by(|a, b| a > b), "{caps:?}");
    assert_eq!(month_spent(&legwork, &agent).await, cost(&run));
}

#[tokio::test]
async fn concurrent_runs_on_every_replica_stay_within_the_month_together() {
    let script = |request: &legwork_testkit::ModelRequest| Reply::complete("Done.").usage(500, request.max_tokens);
    let legwork = legwork!().model("scripted/chat").script(script).start().await;
    let replica = if legwork.database.url().is_some() { Some(legwork.replica().await) } else { None };
    let clients =
        [legwork.admin.clone(), replica.as_ref().map_or(legwork.admin.clone(), |replica| legwork.admin_of(replica))];
    let agent = legwork
        .create_agent(Agent { monthly_budget_usd: Some(1.0), max_output_tokens: Some(10_000), ..agent("capped") })
        .await;

    let runs = join_all((0..40).map(|number| clients[number % 2].run(task_for(&agent, "Spend")))).await;
    let total: f64 = runs.iter().map(cost).sum();
    assert!((0.95..=1.0).contains(&total), "{total}");
    assert!((month_spent(&legwork, &agent).await - total).abs() < 1e-9);
    for run in runs.iter().filter(|run| run.failure.is_some()) {
        assert!(assert_failed(run, Reason::BudgetExceeded).contains("monthly_budget_usd"));
    }
}

#[tokio::test]
async fn a_burst_waits_for_reserved_money_instead_of_failing() {
    let cheap = Reply::complete("Done.").usage(10, 10).delay(std::time::Duration::from_millis(50));
    let legwork = legwork!().model("scripted/chat").replies([cheap]).start().await;
    // Each call reserves $0.16, so three fit at a time.
    let agent = legwork.create_agent(Agent { monthly_budget_usd: Some(0.5), ..agent("bursty") }).await;
    join_all((0..12).map(|_| legwork.run(task_for(&agent, "Cheap")))).await.iter().for_each(assert_succeeded);
    assert!(legwork.model.requests().iter().all(|request| request.max_tokens == 16_000));
}

#[tokio::test]
async fn the_reviewers_calls_count() {
    let script = |request: &legwork_testkit::ModelRequest| match request.is_review() {
        true => Reply::verdict(true, "Good.").usage(0, 1_000),
        false => Reply::complete("Done.").usage(0, 100),
    };
    let legwork = legwork!().model("scripted/chat").script(script).start().await;
    let agent = legwork.create_agent(agent("reviewed")).await;
    let run = legwork
        .run(Task { review: Some(Review { enabled: true, ..Review::default() }), ..task_for(&agent, "Checked") })
        .await;
    assert_eq!((cost(&run), month_spent(&legwork, &agent).await), (0.011, 0.011));
}

#[tokio::test]
async fn a_scheduled_model_that_never_finishes_stops_at_its_limit_and_then_at_the_month() {
    let legwork = legwork!().model("scripted/chat").replies([Reply::progress("again").usage(0, 1_000)]).start().await;
    let limits = Agent {
        max_iterations: Some(3),
        max_output_tokens: Some(1_000),
        monthly_budget_usd: Some(0.04),
        ..agent("loop")
    };
    let agent = legwork.create_agent(limits).await;
    let schedule = Some(Schedule { when: "* * * * * *".into(), ..Schedule::default() });
    legwork.create(Task { schedule, ..task_for(&agent, "For ever") }).await;

    let runs = eventually("three ended runs", async || {
        let runs = legwork
            .admin
            .runs()
            .list_runs(legwork_proto::task::ListRunsRequest::default())
            .await
            .unwrap()
            .into_inner()
            .runs;
        Some(runs.into_iter().rev().filter(|run| run.state().is_final()).collect::<Vec<_>>())
            .filter(|runs| runs.len() >= 3)
    })
    .await;
    assert_failed(&runs[0], Reason::IterationLimit);
    assert_failed(&runs[2], Reason::BudgetExceeded);
    assert_eq!((runs[0].iterations, runs[2].iterations), (3, 0));
}

#[tokio::test]
async fn a_budget_on_a_model_with_no_price_is_refused_at_launch() {
    let legwork = legwork!().model("scripted/other").start().await;
    let agent = legwork.create_agent(Agent { monthly_budget_usd: Some(5.0), ..agent("hopeful") }).await;
    let request = CreateTaskRequest { task: Some(task_for(&agent, "Unpriced")), launch: true, ..Default::default() };
    let refusal = legwork.admin.tasks().create_task(request).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert!(refusal.message().contains("price of scripted/other is unknown"), "{refusal}");
}
