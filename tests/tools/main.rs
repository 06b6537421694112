//! Tools, approvals and the example jobs, through the real binary.

mod approvals;
mod calls;
mod examples;
mod memory;
mod official_servers;
mod web;

use legwork_proto::task::{
    Agent, Approval, Channel, CreateChannelRequest, ResolveApprovalRequest, Run, Task,
    run::State,
    run_event::{Kind, ToolResult},
};
use legwork_testkit::{
    Builder, ClientExt, Legwork, WebhookServer, eventually,
    mcp::{Handshake, McpServer, read_only_tool, text, tool},
    task,
};

/// An MCP server whose tools answer with their name. `restart` needs approval, `note` is safe, and the others are safe
/// and read-only.
async fn ops_server() -> McpServer {
    let tools = vec![tool("restart"), tool("note"), read_only_tool("logs"), read_only_tool("pods")];
    McpServer::start(Handshake::Initialize, tools, |name, _| text(&format!("{name} done"))).await
}

/// Starts Legwork with that server, and an agent `ops` that has all its tools.
async fn start_with(server: &McpServer, builder: Builder) -> Legwork {
    let config = format!("[mcp.ops]\nurl = '{}'\nsafe = ['note', 'logs', 'pods']", server.url());
    let legwork = builder.config(&config).flag("--lease", "2s").allow_loopback().start().await;
    legwork.create_agent(agent("ops", "ops/* store_finding complete_task")).await;
    legwork
}

fn agent(id: &str, tools: &str) -> Agent {
    Agent { id: id.into(), tools: tools.split(' ').map(String::from).collect(), ..Agent::default() }
}

fn ops_task() -> Task {
    Task { agent_id: "ops".into(), ..task("Fix it") }
}

/// A webhook channel of that id, and the server behind it.
async fn channel(legwork: &Legwork, id: &str) -> WebhookServer {
    let receiver = WebhookServer::start().await;
    let channel = Some(Channel { id: id.into(), url: receiver.at("/hook"), ..Channel::default() });
    legwork.admin.channels().create_channel(CreateChannelRequest { channel }).await.unwrap();
    receiver
}

async fn pending_approval(legwork: &Legwork, run_id: &str) -> Approval {
    eventually("the run to wait", async || {
        let run = legwork.get_run(run_id).await;
        assert!(!run.state().is_final(), "it ended without asking: {run:?}");
        (run.state() == State::Waiting).then(|| run.pending_approval.unwrap())
    })
    .await
}

async fn resolve(
    legwork: &Legwork,
    run_id: &str,
    approval: &Approval,
    approve: bool,
    note: &str,
) -> tonic::Result<Run> {
    let request =
        ResolveApprovalRequest { run_id: run_id.into(), approval_id: approval.id.clone(), approve, note: note.into() };
    Ok(legwork.admin.runs().resolve_approval(request).await?.into_inner())
}

/// The tool results of a run, which must succeed, after checking that each call has exactly one, in order.
async fn results(client: &impl ClientExt, run_id: &str) -> Vec<ToolResult> {
    let run = client.wait(run_id).await;
    assert_eq!(run.state(), State::Succeeded, "{run:?}");
    let (mut calls, mut results) = (Vec::new(), Vec::new());
    for kind in client.kinds(run_id).await {
        match kind {
            Kind::ToolCall(call) => calls.push(call.id),
            Kind::ToolResult(result) => results.push(result),
            _ => {}
        }
    }
    assert_eq!(calls, results.iter().map(|result| result.id.clone()).collect::<Vec<_>>());
    results
}

#[track_caller]
fn assert_error(result: &ToolResult, words: &str) {
    assert!(result.is_error && result.output.contains(words), "expected an error with {words:?}: {result:?}");
}
