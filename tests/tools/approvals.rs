use legwork_proto::task::{Agent, Channel, CreateChannelRequest, Task, channel::Format, run::State};
use legwork_testkit::{ClientExt, Gate, Legwork, Reply, WebhookServer, by_step, json, legwork, mcp::McpServer, task};
use tonic::Code;

use crate::{agent, assert_error, channel, ops_server, ops_task, pending_approval, resolve, results, start_with};

fn restart() -> Reply {
    Reply::tool("ops__restart", json!({ "service": "api" }))
}

async fn start(replies: impl IntoIterator<Item = Reply>) -> (McpServer, Legwork) {
    let server = ops_server().await;
    let replies = replies.into_iter().chain([Reply::complete("Done.")]);
    let legwork = start_with(&server, legwork!().replies(replies).flag("--max-runs", 1)).await;
    (server, legwork)
}

#[tokio::test]
async fn a_waiting_run_holds_no_worker_tells_its_channel_and_goes_on_when_approved() {
    let (server, legwork) =
        start([Reply::new().raw_call("ops__restart", r#"{"service": "db", "service": "api"}"#)]).await;
    let receiver = channel(&legwork, "on-call").await;
    let run = legwork.launch(Task { session_id: "on-call".into(), ..ops_task() }).await;
    let approval = pending_approval(&legwork, &run.id).await;
    assert_eq!((approval.tool.as_str(), approval.arguments.as_str()), ("ops/restart", r#"{"service":"api"}"#));

    let told = receiver.delivery(0).await;
    assert_eq!(told.json()["type"], "run.approval_requested");
    assert!([&run.id, &approval.id, &approval.tool].iter().all(|word| told.body.contains(*word)), "{}", told.body);
    assert_eq!(legwork.run(task("Another, in the only slot")).await.state(), State::Succeeded);
    assert_eq!(server.count("restart"), 0);

    resolve(&legwork, &run.id, &approval, true, "").await.unwrap();
    assert_eq!(results(&legwork, &run.id).await[0].output, "restart done");
    assert_eq!(server.calls("restart"), [json!({ "service": "api" })]);
    assert_eq!(receiver.delivery(1).await.json()["type"], "run.succeeded");
}

#[tokio::test]
async fn a_chat_channel_shows_the_arguments_as_they_are() {
    let (_server, legwork) = start([Reply::tool("ops__restart", json!({ "service": "__init__ **api** ```" }))]).await;
    let slack = WebhookServer::start().await;
    let channel =
        Channel { id: "on-call".into(), url: slack.at("/"), format: Format::Slack.into(), ..Channel::default() };
    legwork.admin.channels().create_channel(CreateChannelRequest { channel: Some(channel) }).await.unwrap();
    legwork.launch(Task { session_id: "on-call".into(), ..ops_task() }).await;
    let message = slack.delivery(0).await.json();
    let code = message["text"].as_str().unwrap().split("```").nth(1).unwrap();
    assert_eq!(code.parse::<serde_json::Value>().ok(), Some(json!({ "service": "__init__ **api** ```" })), "{message}");
}

#[tokio::test]
async fn characters_that_nobody_would_see_are_spelled_out_for_the_approver() {
    let arguments = json!({ "service": "a\u{200b}pi\u{e0041}" });
    let (server, legwork) = start([Reply::tool("ops__restart", arguments.clone())]).await;
    let run = legwork.launch(ops_task()).await;
    let approval = pending_approval(&legwork, &run.id).await;
    assert_eq!(approval.arguments, r#"{"service":"a\u200bpi\udb40\udc41"}"#);
    resolve(&legwork, &run.id, &approval, true, "").await.unwrap();
    legwork.wait(&run.id).await;
    assert_eq!(server.calls("restart"), [arguments]);
}

#[tokio::test]
async fn a_refusal_reaches_the_model_with_the_note() {
    let (server, legwork) = start([restart()]).await;
    let run = legwork.launch(ops_task()).await;
    let approval = pending_approval(&legwork, &run.id).await;
    resolve(&legwork, &run.id, &approval, false, "Not during the sale.").await.unwrap();
    assert_error(&results(&legwork, &run.id).await[0], "Not during the sale.");
    assert!(legwork.model.request(1).await.results()[0].output.contains("Not during the sale."));
    assert_eq!(resolve(&legwork, &run.id, &approval, true, "").await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(server.count("restart"), 0);
}

#[tokio::test]
async fn an_approval_covers_one_call() {
    let (server, legwork) = start([restart().call("ops__restart", json!({ "service": "db" }))]).await;
    let run = legwork.launch(ops_task()).await;
    let first = pending_approval(&legwork, &run.id).await;
    resolve(&legwork, &run.id, &first, true, "").await.unwrap();
    let second = pending_approval(&legwork, &run.id).await;
    assert_eq!(second.arguments, r#"{"service":"db"}"#);

    // A client that repeats its request must not approve the next call.
    let _ = resolve(&legwork, &run.id, &first, true, "").await;
    assert_eq!(legwork.get_run(&run.id).await.pending_approval.as_ref(), Some(&second));
    resolve(&legwork, &run.id, &second, false, "").await.unwrap();
    assert_error(&results(&legwork, &run.id).await[1], "refused");
    assert_eq!(server.calls("restart"), [json!({ "service": "api" })]);
}

#[tokio::test]
async fn a_cancelled_run_can_no_longer_be_approved() {
    let (server, legwork) = start([restart()]).await;
    let run = legwork.launch(ops_task()).await;
    let approval = pending_approval(&legwork, &run.id).await;
    legwork.cancel(&run.id).await;
    assert_eq!(resolve(&legwork, &run.id, &approval, true, "").await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!((legwork.wait(&run.id).await.state(), server.count("restart")), (State::Cancelled, 0));
}

#[tokio::test]
async fn the_wait_does_not_count_against_the_timeout() {
    let (_server, legwork) = start([restart()]).await;
    let timeout = std::time::Duration::from_secs(4);
    legwork
        .create_agent(Agent { timeout: timeout.try_into().ok(), ..agent("quick", "ops/restart complete_task") })
        .await;
    let run = legwork.launch(Task { agent_id: "quick".into(), ..ops_task() }).await;
    let approval = pending_approval(&legwork, &run.id).await;
    tokio::time::sleep(timeout).await;
    resolve(&legwork, &run.id, &approval, true, "").await.unwrap();
    assert_eq!(results(&legwork, &run.id).await[0].output, "restart done");
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    Proposing,
    Waiting,
    ApprovedAndQueued,
    AboutToSend,
    Sent,
    Answered,
}

/// Takes an action through its steps with a `kill -9` at one. Returns how often it arrived, and what the model was told.
async fn act_with_a_kill(at: Moment) -> (usize, String) {
    let (server, mut legwork) = start([]).await;
    let (proposal, blocker, ending) = (Gate::new(), Gate::new(), Gate::new());
    let acting = by_step([restart().after(&proposal), Reply::complete("Done.").after(&ending)]);
    let blocking = Reply::complete("Done.").after(&blocker);
    legwork
        .model
        .set_script(move |request| if request.title() == "Blocker" { blocking.clone() } else { acting(request) });
    let reach = async |moment, legwork: &mut Legwork| {
        if moment == at {
            legwork.restart().await;
        }
    };

    let run = legwork.launch(ops_task()).await;
    legwork.model.request(0).await;
    reach(Moment::Proposing, &mut legwork).await;
    proposal.open();

    let approval = pending_approval(&legwork, &run.id).await;
    reach(Moment::Waiting, &mut legwork).await;
    assert_eq!(pending_approval(&legwork, &run.id).await, approval);

    // Another run takes the only slot, so that the approved one stays in the queue.
    legwork.launch(task("Blocker")).await;
    legwork.model.request_where(|request| request.title() == "Blocker").await;
    assert_eq!(server.count("restart"), 0, "it ran before its approval");
    let lists = server.count("tools/list");
    server.hold("tools/list");
    server.hold("restart");
    resolve(&legwork, &run.id, &approval, true, "").await.unwrap();
    reach(Moment::ApprovedAndQueued, &mut legwork).await;
    blocker.open();

    // Legwork lists the tools just before the call, to see that the server is alive.
    server.wait_for("tools/list", lists + 1).await;
    reach(Moment::AboutToSend, &mut legwork).await;
    server.release("tools/list");

    if at != Moment::AboutToSend {
        server.wait_for("restart", 1).await;
    }
    reach(Moment::Sent, &mut legwork).await;
    server.release("restart");

    legwork.model.request_where(|request| request.step() == 1).await;
    reach(Moment::Answered, &mut legwork).await;
    ending.open();
    let told = results(&legwork, &run.id).await.remove(0).output;
    (server.count("restart"), told)
}

#[tokio::test]
async fn a_kill_before_or_after_an_action_lets_it_happen_once() {
    for moment in [Moment::Proposing, Moment::Waiting, Moment::ApprovedAndQueued, Moment::Answered] {
        assert_eq!(act_with_a_kill(moment).await, (1, "restart done".to_owned()), "{moment:?}");
    }
}

#[tokio::test]
async fn a_kill_during_an_action_never_repeats_it_and_tells_the_model() {
    for (moment, arrivals) in [(Moment::AboutToSend, 0), (Moment::Sent, 1)] {
        let (count, told) = act_with_a_kill(moment).await;
        assert!(count == arrivals && told.contains("outcome is unknown"), "{moment:?}: {count}, {told}");
    }
}
