//! The web console, through the real binary.

mod access;
mod browser;
mod forms;
mod pages;
mod timeline;
mod visitor;

use legwork_proto::task::{Agent, Task};
use legwork_testkit::{
    Builder, ClientExt, Legwork,
    mcp::{Handshake, McpServer, text, tool},
    task,
};

/// Starts Legwork with an agent `ops`, whose tool `ops__restart` needs approval and answers with its arguments.
async fn start_with_ops(builder: Builder) -> (Legwork, McpServer) {
    let server =
        McpServer::start(Handshake::Initialize, vec![tool("restart")], |_, given| text(&given.to_string())).await;
    let legwork = builder.config(&format!("[mcp.ops]\nurl = '{}'", server.url())).start().await;
    let tools = ["ops/*", "recall_memories", "store_finding", "log_progress", "complete_task"].map(String::from).into();
    legwork.create_agent(Agent { id: "ops".into(), tools, ..Agent::default() }).await;
    (legwork, server)
}

fn ops_task(title: &str) -> Task {
    Task { agent_id: "ops".into(), ..task(title) }
}
