//! A scripted MCP server over Streamable HTTP. It is written against the protocol, not with the SDK that Legwork uses.

use std::{collections::BTreeSet, sync::Arc};

use axum::{
    Json,
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{Delivery, WebhookServer};

const PAGE_SIZE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handshake {
    /// Revision 2026-07-28: `server/discover`, and no sessions.
    Discover,
    /// `initialize`, and a session id.
    Initialize,
}

#[derive(Default)]
struct State {
    session: u32,
    /// Names of tools and methods whose requests get no answer for now.
    held: BTreeSet<String>,
    down: bool,
}

pub struct McpServer {
    pub site: WebhookServer,
    state: watch::Sender<State>,
}

/// A tool that takes any arguments.
pub fn tool(name: &str) -> Value {
    json!({ "name": name, "description": "A scripted tool.", "inputSchema": { "type": "object" } })
}

pub fn read_only_tool(name: &str) -> Value {
    let mut tool = tool(name);
    tool["annotations"] = json!({ "readOnlyHint": true });
    tool
}

pub fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

impl McpServer {
    /// `call` turns a tool's name and arguments into its result. With a `code` in it, that is a JSON-RPC error.
    pub async fn start(
        handshake: Handshake,
        tools: Vec<Value>,
        call: impl Fn(&str, &Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        let state = watch::Sender::<State>::default();
        let script = Arc::new(Script { handshake, tools, call: Box::new(call), state: state.subscribe() });
        Self { site: WebhookServer::awaiting(move |delivery| script.clone().answer(delivery)).await, state }
    }

    pub fn url(&self) -> String {
        self.site.at("/mcp")
    }

    /// Leaves requests for this tool or method unanswered until it is released.
    pub fn hold(&self, name: &str) {
        self.state.send_modify(|state| state.held.extend([name.to_owned()]));
    }

    pub fn release(&self, name: &str) {
        self.state.send_modify(|state| state.held.retain(|held| held != name));
    }

    /// While down it answers 503, and it comes back without its sessions.
    pub fn set_down(&self, down: bool) {
        self.state.send_modify(|state| (state.down, state.session) = (down, state.session + 1));
    }

    /// The arguments of every call to this tool that has arrived.
    pub fn calls(&self, tool: &str) -> Vec<Value> {
        requests(&self.site.deliveries(), tool).map(|request| request["params"]["arguments"].clone()).collect()
    }

    /// How many requests for this tool or method have arrived.
    pub fn count(&self, name: &str) -> usize {
        requests(&self.site.deliveries(), name).count()
    }

    pub async fn wait_for(&self, name: &str, count: usize) {
        self.site.delivery_where(count - 1, |delivery| subject(&body(delivery)) == name).await;
    }
}

fn requests(deliveries: &[Delivery], name: &str) -> impl Iterator<Item = Value> {
    deliveries.iter().map(body).filter(move |request| subject(request) == name)
}

/// Null for a request without one.
fn body(delivery: &Delivery) -> Value {
    serde_json::from_str(&delivery.body).unwrap_or_default()
}

/// A call's tool, or another request's method.
fn subject(request: &Value) -> &str {
    request["params"]["name"].as_str().or(request["method"].as_str()).unwrap_or_default()
}

type Call = dyn Fn(&str, &Value) -> Value + Send + Sync;

struct Script {
    handshake: Handshake,
    tools: Vec<Value>,
    call: Box<Call>,
    state: watch::Receiver<State>,
}

impl Script {
    async fn answer(self: Arc<Self>, delivery: Delivery) -> Response {
        let request = body(&delivery);
        let (session, down) = match self.state.clone().wait_for(|state| !state.held.contains(subject(&request))).await {
            Ok(state) => (state.session.to_string(), state.down),
            Err(_) => (String::new(), true),
        };
        if down {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        } else if delivery.method != Method::POST {
            return StatusCode::METHOD_NOT_ALLOWED.into_response();
        } else if delivery.headers.get("mcp-session-id").is_some_and(|given| *given != session) {
            return StatusCode::NOT_FOUND.into_response();
        } else if request["id"].is_null() {
            return StatusCode::ACCEPTED.into_response();
        }
        let result = self.result(&request);
        let kind = if result["code"].is_number() { "error" } else { "result" };
        let session = (request["method"] == "initialize").then_some([("mcp-session-id", session)]);
        (session, Json(json!({ "jsonrpc": "2.0", "id": request["id"], kind: result }))).into_response()
    }

    fn result(&self, request: &Value) -> Value {
        let (params, capabilities) = (&request["params"], json!({ "tools": {} }));
        match (request["method"].as_str().unwrap_or_default(), self.handshake) {
            ("server/discover", Handshake::Discover) => json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": capabilities,
                "ttlMs": 0, "cacheScope": "private",
            }),
            ("initialize", Handshake::Initialize) => json!({
                "protocolVersion": "2025-06-18", "capabilities": capabilities,
                "serverInfo": { "name": "scripted", "version": "1" },
            }),
            ("tools/list", _) => {
                // The cursor is as long as the pages before it less one, so the second page's is empty, which is valid.
                let page = params["cursor"].as_str().map_or(0, |cursor| cursor.len() + 1);
                let mut result = json!({ "tools": self.tools.chunks(PAGE_SIZE).nth(page).unwrap_or_default() });
                if (page + 1) * PAGE_SIZE < self.tools.len() {
                    result["nextCursor"] = "+".repeat(page).into();
                }
                result
            }
            ("tools/call", _) => (self.call)(subject(request), &params["arguments"]),
            _ => json!({ "code": -32601, "message": "Method not found" }),
        }
    }
}
