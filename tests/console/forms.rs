//! Forms and buttons.

use legwork_proto::memory::{Finding, StoreFindingRequest};
use legwork_proto::task::{
    Agent, GetAgentRequest, GetTaskRequest, Task, UpdateAgentRequest, UpdateTaskRequest,
    run::{State, Trigger},
    run_event::Kind,
    schedule::Status,
};
use legwork_testkit::{ClientExt, Legwork, Reply, json, legwork, task};

use crate::{
    ops_task, start_with_ops,
    visitor::{Visitor, between, fields},
};

async fn stored_task(legwork: &Legwork, id: &str) -> Task {
    legwork.admin.tasks().get_task(GetTaskRequest { id: id.into() }).await.unwrap().into_inner()
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

#[tokio::test]
async fn a_refused_form_comes_back_as_it_was_typed() {
    let legwork = legwork!().start().await;
    let visitor = Visitor::admin(&legwork).await;
    let task = [
        ("title", "Café \"<&>\""),
        ("description", "\n  two\nlines\n"),
        ("priority", "HIGH"),
        ("review.enabled", "on"),
    ];
    let agent = [("system_prompt", "Be brief.")];
    for (path, typed, wrong) in [
        ("/tasks/new", &task[..], ("schedule.when", "every so often")),
        ("/tasks/new", &task, ("input", "{\"a\": ")),
        ("/tasks/new", &task, ("input", "[1]")),
        ("/tasks/new", &task, ("review.max_rounds", "many")),
        ("/agents/research", &agent, ("timeout", "90")),
        ("/agents/research", &agent, ("tools", "no_such_tool")),
        ("/agents/research", &agent, ("run_budget_usd", "NaN")),
        ("/new-agent", &agent, ("id", "two words")),
        ("/memory/new", &[("content", "A fact")], ("importance", "7")),
    ] {
        let typed = [typed, &[wrong]].concat();
        let refused = visitor.submit(path, &visitor.read(path).await, &typed).await;
        assert_eq!(refused.status, 422, "{wrong:?}");
        assert!(between(&refused.html, "role=\"alert\">", "<").unwrap().contains(wrong.0), "{wrong:?}");
        assert!(refused.html.contains(&format!("name=\"{}\" aria-invalid", wrong.0)), "{wrong:?}");
        let back = fields(&refused.html);
        typed.iter().for_each(|(name, value)| assert_eq!(back[*name], *value));
    }
}

#[tokio::test]
async fn a_form_that_is_submitted_twice_makes_one_task_and_one_run() {
    let legwork = legwork!().start().await;
    let visitor = Visitor::admin(&legwork).await;
    let (form, typed) = (visitor.read("/tasks/new").await, [("title", "Once"), ("launch", "on")]);
    let (first, second) =
        (visitor.submit("/tasks/new", &form, &typed).await, visitor.submit("/tasks/new", &form, &typed).await);
    assert_eq!(first.location(), second.location());
    assert_eq!(legwork.wait(last_part(first.location())).await.state(), State::Succeeded);
}

#[tokio::test]
async fn editing_an_agent_sends_only_what_the_user_changed() {
    let legwork = legwork!().start().await;
    let (visitor, page) = (Visitor::admin(&legwork).await, "/agents/research");
    let stored = async || {
        legwork.admin.agents().get_agent(GetAgentRequest { id: "research".into() }).await.unwrap().into_inner()
    };
    let (preset, opened) = (stored().await, visitor.read(page).await);
    visitor.submit(page, &opened, &[]).await;
    assert_eq!(stored().await, preset);

    let meanwhile = Agent { id: "research".into(), max_output_tokens: Some(77), ..Agent::default() };
    legwork
        .admin
        .agents()
        .update_agent(UpdateAgentRequest { agent: Some(meanwhile), update_mask: None })
        .await
        .unwrap();
    visitor.submit(page, &opened, &[("max_iterations", "4")]).await;
    let edited = stored().await;
    assert_eq!((edited.max_iterations, edited.max_output_tokens), (Some(4), Some(77)));
    assert_eq!(edited.overrides, ["max_iterations", "max_output_tokens"]);

    visitor.submit(page, &visitor.read(page).await, &[("max_iterations", ""), ("max_output_tokens", " ")]).await;
    assert_eq!(stored().await, preset);
}

#[tokio::test]
async fn editing_a_task_keeps_what_others_changed_meanwhile() {
    let legwork = legwork!().start().await;
    let visitor = Visitor::admin(&legwork).await;
    let id = legwork.create(Task { body: "From\r\na file".into(), ..task("Before") }).await.id;
    let page = format!("/tasks/{id}/edit");
    let opened = visitor.read(&page).await;
    let meanwhile = Task { id: id.clone(), description: "Theirs".into(), ..Task::default() };
    legwork.admin.tasks().update_task(UpdateTaskRequest { task: Some(meanwhile), update_mask: None }).await.unwrap();
    visitor.submit(&page, &opened, &[("title", "After"), ("schedule.when", "@daily"), ("review.enabled", "on")]).await;
    let task = stored_task(&legwork, &id).await;
    assert_eq!([task.title, task.description, task.body], ["After", "Theirs", "From\r\na file"]);
    assert!(task.review.unwrap().enabled && task.schedule.unwrap().next_fire_time.is_some());

    visitor.post(&format!("/tasks/{id}/status"), &[("status", "PAUSED")]).await;
    let schedule = stored_task(&legwork, &id).await.schedule.unwrap();
    assert_eq!((schedule.status(), schedule.when.as_str(), schedule.next_fire_time), (Status::Paused, "@daily", None));
}

#[tokio::test]
async fn buttons_launch_cancel_and_retry_and_say_why_when_they_cannot() {
    let legwork = legwork!().replies([Reply::silence()]).start().await;
    let visitor = Visitor::admin(&legwork).await;
    let task = format!("/tasks/{}", legwork.create(task("Slow")).await.id);
    visitor.post("/agents/research/pause", &[]).await;
    assert_eq!(visitor.post(&format!("{task}/launch"), &[]).await.location(), task);
    assert!(between(&visitor.read(&task).await, "role=\"alert\">", "<").unwrap().contains("paused"));
    visitor.post("/agents/research/resume", &[]).await;

    let launched = visitor.post(&format!("{task}/launch"), &[("input", r#"{"city": "Bern"}"#)]).await;
    assert!(legwork.model.request(0).await.prompt().contains("Bern"));
    visitor.post(&format!("{}/cancel", launched.location()), &[]).await;
    assert_eq!(legwork.wait(last_part(launched.location())).await.state(), State::Cancelled);
    assert!(visitor.read(launched.location()).await.contains("/retry"));

    let retried = visitor.post(&format!("{task}/retry"), &[]).await;
    assert_eq!(legwork.get_run(last_part(retried.location())).await.trigger(), Trigger::Retry);
    assert!(!visitor.read(launched.location()).await.contains("/retry"), "a retry would repeat another run");
}

#[tokio::test]
async fn a_refused_call_never_runs_and_a_note_that_is_too_long_comes_back() {
    let replies = [Reply::tool("ops__restart", json!({})), Reply::complete("Left alone.")];
    let (legwork, server) = start_with_ops(legwork!().replies(replies)).await;
    let run = legwork.launch(ops_task("Restart")).await;
    legwork.event(&run.id, |kind| matches!(kind, Kind::ApprovalRequested(_))).await;
    let (visitor, answer) = (Visitor::admin(&legwork).await, format!("/runs/{}/approval", run.id));
    let (asking, long) = (visitor.read(&format!("/runs/{}", run.id)).await, "n".repeat(2_001));
    let refused = visitor.submit(&answer, &asking, &[("note", &long)]).await;
    assert_eq!((refused.status, &fields(&refused.html)["note"]), (422, &long));

    visitor.submit(&answer, &refused.html, &[("note", "Not today")]).await;
    assert!(legwork.model.request(1).await.results()[0].output.contains("Not today"));
    assert_eq!(server.count("restart"), 0);
}

#[tokio::test]
async fn a_corrected_memory_keeps_its_date_and_its_expiry() {
    let legwork = legwork!().start().await;
    let [event_time, expire_time] = ["2026-03-01T00:00:00Z", "2999-01-01T00:00:00Z"].map(|time| time.parse().ok());
    let finding = Finding { content: "The fair had 40 stalls".into(), event_time, expire_time, ..Finding::default() };
    let request = StoreFindingRequest { finding: Some(finding), ..Default::default() };
    let old = legwork.admin.memory().store_finding(request).await.unwrap().into_inner().memory.unwrap();
    let visitor = Visitor::admin(&legwork).await;
    let form = visitor.read(&format!("/memory/new?supersedes={}", old.id)).await;
    visitor.submit("/memory/new", &form, &[("content", "The fair had 50 stalls")]).await;
    let new = legwork.memories().await.into_iter().find(|memory| memory.supersedes == old.id).unwrap();
    assert_eq!((new.event_time, new.expire_time), (event_time, expire_time));
}
