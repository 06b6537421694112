//! One MCP server: connected when first needed, and again after it dies.

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
use legwork_common::{Owner, text};
use moka::future::Cache;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResult, ErrorCode, Tool},
};
use tokio::{sync::Mutex, time::timeout};

use super::{
    McpServerSettings, adapt,
    connect::{Connection, Endpoint},
    result,
};
use crate::{Context, Definition, Effect, McpTarget, Outcome};

/// Long enough for `uvx` or `npx` to download a server.
const START_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const LIST_FRESH_FOR: Duration = Duration::from_secs(30);
const RELIST_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_PAGES: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 4_000;

pub struct Server {
    name: String,
    settings: McpServerSettings,
    endpoint: Endpoint,
    timeout: Duration,
    /// Calls share it, so one that was given up lives until the last of them ends.
    connection: Mutex<Option<Arc<Connection>>>,
    tools: Cache<(), Arc<[Definition]>>,
    last_listed: parking_lot::Mutex<Option<Arc<[Definition]>>>,
}

impl Server {
    pub fn new(name: String, settings: McpServerSettings) -> anyhow::Result<Self> {
        ensure!(
            adapt::is_server_name(&name),
            "the name must be up to 32 letters, digits, '-' and single '_', starting with a letter"
        );
        let (endpoint, timeout) = (settings.endpoint()?, settings.call_timeout()?);
        let tools = Cache::builder().time_to_live(LIST_FRESH_FOR).build();
        Ok(Self {
            name,
            settings,
            endpoint,
            timeout,
            connection: Mutex::default(),
            tools,
            last_listed: Default::default(),
        })
    }

    pub fn admits(&self, owner: &Owner) -> bool {
        self.settings.admits(owner)
    }

    /// The definition of one tool, or for `*` of all.
    pub async fn offer(&self, tool: &str) -> Result<Vec<Definition>, String> {
        let all = self.tools.try_get_with((), self.list_or_recall()).await.map_err(Arc::unwrap_or_clone)?;
        if tool == "*" {
            return Ok(all.to_vec());
        }
        let own_names =
            || all.iter().filter_map(|definition| Some((definition.mcp.as_ref()?.tool.as_str(), definition)));
        own_names().find(|(name, _)| *name == tool).map(|(_, definition)| vec![definition.clone()]).ok_or_else(|| {
            let usable = own_names().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            format!("the MCP server {} has no usable tool {tool:?}; it has: {}", self.name, text::shorten(&usable, 600))
        })
    }

    /// For the operator, who may see commands and addresses.
    pub async fn diagnose(&self) -> Result<String, String> {
        self.connect().await.map_err(|error| self.endpoint.redact(format!("{error:#}")))?;
        let tools = self.list().await?;
        let names: Vec<_> = tools.iter().filter_map(|tool| Some(tool.mcp.as_ref()?.tool.as_str())).collect();
        let listed = text::shorten(&names.join(", "), 600).into_owned();
        match self.settings.safe.iter().find(|safe| *safe != "*" && !names.contains(&safe.as_str())) {
            Some(unknown) => Err(format!("`safe` names {unknown:?}, which is not among its tools: {listed}")),
            None => Ok(format!("answers, with the tools {listed}")),
        }
    }

    /// An outage must not cost a schedule its slot or hold up others, so the last list stands in while it lasts.
    async fn list_or_recall(&self) -> Result<Arc<[Definition]>, String> {
        let last = self.last_listed.lock().clone();
        let listed = match last {
            None => self.list().await?,
            Some(last) => timeout(RELIST_TIMEOUT, self.list()).await.ok().and_then(Result::ok).unwrap_or(last),
        };
        Ok(self.last_listed.lock().insert(listed).clone())
    }

    async fn list(&self) -> Result<Arc<[Definition]>, String> {
        let (listed, _) =
            self.repeatable(|peer| async move { peer.list_all_tools_with_max_pages(MAX_PAGES).await }).await?;
        let usable = |tool: &Tool| {
            let warn =
                |cause: &_| tracing::warn!(server = self.name, tool = ?tool.name, cause, "an MCP tool is left out");
            self.define(tool).inspect_err(warn).ok()
        };
        Ok(listed.items.iter().filter_map(usable).collect())
    }

    fn define(&self, tool: &Tool) -> Result<Definition, String> {
        let safe = self.settings.is_safe(&tool.name);
        // A server's word about itself counts only where the operator trusts the tool.
        let read_only = safe && tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true);
        let description = tool.description.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or(&tool.name);
        Ok(Definition {
            name: adapt::name(&self.name, &tool.name),
            description: text::without_nul(text::shorten(description, MAX_DESCRIPTION_CHARS).into_owned()),
            schema: adapt::schema(&tool.input_schema)?,
            effect: if read_only { Effect::ReadOnly } else { Effect::Outside },
            needs_approval: !safe,
            mcp: Some(McpTarget { server: self.name.clone(), tool: tool.name.to_string() }),
        })
    }

    pub async fn call(
        &self,
        definition: &Definition,
        tool: &str,
        arguments: &str,
        context: &Context<'_>,
    ) -> Result<Outcome, String> {
        // The definition is as old as the run, and the operator may have changed their mind.
        if !definition.needs_approval && !self.settings.is_safe(tool) {
            return Err("Not called: the operator no longer lists this tool as safe.".to_owned());
        }
        let arguments = definition.check(arguments)?;
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = arguments.as_object().cloned();
        let result = if definition.effect == Effect::ReadOnly {
            let call = |peer: Peer<RoleClient>| {
                let request = request.clone();
                async move { peer.call_tool(request).await }
            };
            self.repeatable(call).await.map_err(|cause| format!("The call failed: {cause}."))?.0
        } else {
            self.at_most_once(request).await?
        };
        Ok(result::outcome(result, &arguments, context.known_urls))
    }

    async fn at_most_once(&self, request: CallToolRequestParams) -> Result<CallToolResult, String> {
        // An approval can take days. A server that restarted meanwhile is found out by a request that is safe to repeat.
        let alive = self.repeatable(|peer| async move { peer.list_tools(None).await }).await;
        let (_, connection) = alive.map_err(|cause| format!("Not called: {cause}."))?;
        self.in_time(connection.peer().call_tool(request)).await.map_err(|error| {
            let cause = self.describe(&error);
            match error {
                ServiceError::McpError(_) => format!("The call failed: {cause}."),
                _ => format!("The call may or may not have taken effect: {cause}. Check before you repeat it."),
            }
        })
    }

    /// Sends a request, and once more on a new connection if the old one was dead.
    async fn repeatable<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        send: impl Fn(Peer<RoleClient>) -> F,
    ) -> Result<(T, Arc<Connection>), String> {
        let mut is_repeat = false;
        loop {
            let connection = self.connection().await?;
            let error = match self.in_time(send(connection.peer().clone())).await {
                Ok(answer) => return Ok((answer, connection)),
                Err(error) => error,
            };
            let broken = !is_about_the_request(&error);
            if broken {
                self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
            }
            if !broken || is_repeat || matches!(error, ServiceError::Timeout { .. }) {
                return Err(self.describe(&error));
            }
            is_repeat = true;
        }
    }

    /// rmcp tells the server that a request is cancelled when its future is dropped.
    async fn in_time<T>(&self, request: impl Future<Output = Result<T, ServiceError>>) -> Result<T, ServiceError> {
        timeout(self.timeout, request).await.unwrap_or(Err(ServiceError::Timeout { timeout: self.timeout }))
    }

    async fn connection(&self) -> Result<Arc<Connection>, String> {
        self.connect().await.map_err(|error| self.unreachable(format!("{error:#}"), "cannot be reached"))
    }

    async fn connect(&self) -> anyhow::Result<Arc<Connection>> {
        let current_or_new = async {
            let mut current = self.connection.lock().await;
            match current.as_ref().filter(|connection| !connection.is_transport_closed()) {
                Some(connection) => Ok(connection.clone()),
                None => Ok(current.insert(self.endpoint.connect().await?.into()).clone()),
            }
        };
        timeout(START_TIMEOUT, current_or_new).await?
    }

    fn describe(&self, error: &ServiceError) -> String {
        let problem = match error {
            ServiceError::McpError(error) => format!("answered: {}", text::shorten(&error.message, 2_000)),
            ServiceError::Timeout { timeout } => {
                format!("did not answer within {}", humantime::format_duration(*timeout))
            }
            ServiceError::ResponseTooLarge { .. } => "sent too large an answer".to_owned(),
            ServiceError::UnexpectedResponse => {
                "asked for input or gave another answer that is not a result".to_owned()
            }
            other => return self.unreachable(text::causes(other), "broke off"),
        };
        format!("the MCP server {} {problem}", self.name)
    }

    /// The cause is for the operator alone, since it names commands and addresses.
    fn unreachable(&self, cause: String, problem: &str) -> String {
        tracing::warn!(server = self.name, cause = self.endpoint.redact(cause), "an MCP server {problem}");
        format!("the MCP server {} {problem} (`legwork doctor` or the server's log has the cause)", self.name)
    }

    pub async fn shutdown(&self) {
        let stop = async {
            let Some(connection) = self.connection.lock().await.take() else { return };
            match Arc::try_unwrap(connection) {
                Ok(connection) => drop(connection.cancel().await),
                Err(in_use) => in_use.cancellation_token().cancel(),
            }
        };
        // A child that outlasts this is killed when the runtime drops it.
        let _ = timeout(STOP_TIMEOUT, stop).await;
    }
}

/// Any other error may mean a lost session, which servers report in many ways.
fn is_about_the_request(error: &ServiceError) -> bool {
    let codes = [ErrorCode::INVALID_PARAMS, ErrorCode::METHOD_NOT_FOUND, ErrorCode::INTERNAL_ERROR];
    match error {
        ServiceError::McpError(error) => codes.contains(&error.code),
        other => matches!(other, ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. }),
    }
}
