//! How calls run: side by side, across crashes, and within limits.

use std::time::Duration;

use legwork_proto::task::{
    CreateAgentRequest, LaunchTaskRequest, Task,
    run::State,
    run_event::{Kind, ToolResult},
};
use legwork_testkit::{
    ClientExt, Database, Dialect, Reply, json, legwork,
    mcp::{Handshake, McpServer, read_only_tool, text, tool},
    postgres_server,
};
use tonic::Code;

use crate::{agent, assert_error, ops_server, ops_task, results, start_with};

/// One reply with a call to each of these tools of the server, and then the end.
fn calling(tools: &[&str]) -> [Reply; 2] {
    [
        tools.iter().fold(Reply::new(), |reply, tool| reply.call(&format!("ops__{tool}"), json!({}))),
        Reply::complete("Done."),
    ]
}

fn outputs(results: &[ToolResult]) -> Vec<&str> {
    results.iter().map(|result| result.output.as_str()).collect()
}

#[tokio::test]
async fn read_only_calls_run_side_by_side_with_their_results_in_order() {
    let server = ops_server().await;
    let legwork = start_with(&server, legwork!().replies(calling(&["logs", "pods", "note"]))).await;
    server.hold("logs");
    let run = legwork.launch(ops_task()).await;
    server.wait_for("logs", 1).await;
    server.wait_for("pods", 1).await;
    assert_eq!(server.count("note"), 0, "a call that changes something runs alone");
    server.release("logs");
    assert_eq!(outputs(&results(&legwork, &run.id).await)[..3], ["logs done", "pods done", "note done"]);
    let told = legwork.model.request(1).await;
    assert!(told.results().iter().map(|result| &result.output).eq(["logs done", "pods done", "note done"]));
}

#[tokio::test]
async fn after_a_kill_between_the_calls_of_one_reply_each_has_exactly_one_result() {
    let server = ops_server().await;
    let [calls, end] = calling(&["note", "logs"]);
    let calls = calls.call("store_finding", json!({ "content": "The API restarts at night." }));
    let mut legwork = start_with(&server, legwork!().replies([calls, end])).await;
    server.hold("logs");
    let run = legwork.launch(ops_task()).await;
    server.wait_for("logs", 1).await;
    legwork.restart().await;
    server.release("logs");
    assert_eq!(outputs(&results(&legwork, &run.id).await)[..2], ["note done", "logs done"]);
    assert_eq!((server.count("note"), server.count("logs"), legwork.memories().await.len()), (1, 2, 1));
    assert_eq!(legwork.model.requests().len(), 2);
}

#[tokio::test]
async fn cancelling_a_run_stops_its_tool() {
    let server = ops_server().await;
    let legwork = start_with(&server, legwork!().replies(calling(&["note", "logs"]))).await;
    server.hold("note");
    let run = legwork.launch(ops_task()).await;
    server.wait_for("note", 1).await;
    legwork.cancel(&run.id).await;
    assert_eq!(legwork.wait(&run.id).await.state(), State::Cancelled);
    server.wait_for("notifications/cancelled", 1).await;
    assert_eq!(server.count("logs"), 0);
    let answered =
        |kind: &Kind| matches!(kind, Kind::ToolResult(result) if result.is_error && result.name == "ops__note");
    assert!(legwork.kinds(&run.id).await.iter().any(answered));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_call_that_outlasts_the_lease_is_made_once_among_two_workers() {
    let (server, database) = (ops_server().await, Database::postgres(&postgres_server().unwrap()).await);
    let legwork = start_with(&server, legwork!().database(database).replies(calling(&["logs"]))).await;
    let _second_worker = legwork.replica().await;
    server.hold("logs");
    let run = legwork.launch(ops_task()).await;
    server.wait_for("logs", 1).await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    server.release("logs");
    assert_eq!(results(&legwork, &run.id).await[0].output, "logs done");
    assert_eq!(server.count("logs"), 1);
}

#[tokio::test]
async fn a_megabyte_of_result_in_a_small_window_becomes_an_excerpt_that_says_so() {
    for window_is_configured in [true, false] {
        let huge = |_: &str, _: &_| text(&"error 500 ".repeat(100_000));
        let server = McpServer::start(Handshake::Discover, vec![read_only_tool("logs")], huge).await;
        let config = if window_is_configured { "providers.scripted.context_window = 8000" } else { "" };
        let builder = legwork!().dialect(Dialect::Chat).config(config).replies(calling(&["logs"]));
        let legwork = start_with(&server, builder).await;
        legwork.model.set_window(8_000);
        let run = legwork.launch(ops_task()).await;
        assert!(results(&legwork, &run.id).await[0].output.ends_with("of 1000000 characters were left out.]"));
        assert!(legwork.kinds(&run.id).await.iter().any(|kind| matches!(kind, Kind::ContextFitted(_))));
        let shown = legwork.model.request(1).await.results()[0].output.clone();
        assert!(shown.starts_with("error 500") && shown.contains("left out"), "{shown}");
        assert_eq!(legwork.model.refusals().is_empty(), window_is_configured);
    }
}

#[tokio::test]
async fn awkward_names_and_schemas_are_accepted_in_every_dialect() {
    let long = "x".repeat(70);
    let either =
        json!({ "name": "either", "inputSchema": { "anyOf": [{ "properties": { "a": {} } }, { "required": ["b"] }] } });
    let tools = vec![tool("a.b"), tool("a_b"), tool(&long), either];
    let server = McpServer::start(Handshake::Discover, tools, |name, _| text(name)).await;
    for dialect in Dialect::ALL {
        let builder =
            legwork!().dialect(dialect).config(&format!("mcp.ops = {{ url = '{}', safe = ['*'] }}", server.url()));
        let legwork = builder
            .script(|request| match request.step() {
                0 => request.tools.iter().fold(Reply::new(), |reply, tool| reply.call(&tool.name, json!({}))),
                _ => Reply::say("Done."),
            })
            .start()
            .await;
        legwork.create_agent(agent("ops", "ops/*")).await;
        let run = legwork.launch(ops_task()).await;
        assert_eq!(outputs(&results(&legwork, &run.id).await), ["a.b", "a_b", &long, "either"]);
    }
}

#[tokio::test]
async fn an_agent_gets_only_the_tools_that_it_lists_and_an_owner_only_its_servers() {
    let server = ops_server().await;
    let legwork = start_with(&server, legwork!().replies(calling(&["note"]))).await;
    legwork.create_agent(agent("reader", "ops/logs complete_task")).await;
    let run = legwork.launch(Task { agent_id: "reader".into(), ..ops_task() }).await;
    assert_error(&results(&legwork, &run.id).await[0], "no tool named");
    assert_eq!(server.count("note"), 0);

    let request = CreateAgentRequest { agent: Some(agent("ops", "ops/logs")) };
    let refusal = legwork.owner("acme").await.agents().create_agent(request).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert!(refusal.message().contains("declared no MCP server \"ops\""), "{refusal}");
}

#[tokio::test]
async fn a_launch_is_refused_until_its_server_has_listed_its_tools() {
    let server = ops_server().await;
    let legwork = start_with(&server, legwork!()).await;
    let id = legwork.create(ops_task()).await.id;
    server.set_down(true);
    let request = LaunchTaskRequest { id: id.clone(), ..Default::default() };
    let refusal = legwork.admin.tasks().launch_task(request).await.unwrap_err();
    assert!(refusal.message().contains("the MCP server ops cannot be reached"), "{refusal}");
    server.set_down(false);
    results(&legwork, &legwork.launch_id(&id).await.id).await;
}
