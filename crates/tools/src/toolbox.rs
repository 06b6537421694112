//! Every tool behind one door: which exist, which an agent is offered, and calling one.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    panic::AssertUnwindSafe,
    sync::Arc,
};

use futures::FutureExt;
use legwork_common::{Owner, text};
use legwork_outbound::Outbound;
use legwork_proto::client::Client;

use crate::{Definition, MarketSettings, McpServerSettings, Outcome, builtin, market::Market, mcp::Servers, web::Web};

/// The provider runs this one, so an agent may list it but it has no definition here.
pub const WEB_SEARCH: &str = "web_search";

/// Cheap to clone.
#[derive(Clone)]
pub struct Toolbox {
    pub(crate) memory: Client,
    pub(crate) web: Arc<Web>,
    pub(crate) market: Arc<Market>,
    mcp: Arc<Servers>,
}

/// The run that makes a call. None of this comes from the model.
pub struct Context<'a> {
    pub owner: &'a Owner,
    pub task_id: &'a str,
    pub run_id: &'a str,
    pub agent_id: &'a str,
    /// The same when this call is repeated after a crash.
    pub request_id: String,
    /// What `fetch_url` may fetch, as [`crate::urls_in`] gives it.
    pub known_urls: &'a BTreeSet<String>,
}

impl Toolbox {
    /// `memory` holds the service token and no owner. MCP servers are started when first needed.
    pub fn new(
        memory: Client,
        outbound: Outbound,
        market: MarketSettings,
        mcp: BTreeMap<String, McpServerSettings>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            memory,
            web: Web::new(outbound).into(),
            market: Market::new(market)?.into(),
            mcp: Servers::new(mcp)?.into(),
        })
    }

    /// Checks an agent's list of tools, without I/O.
    pub fn check_names(&self, owner: &Owner, names: &[String]) -> Result<(), String> {
        names.iter().try_for_each(|name| match name.split_once('/') {
            Some((server, tool)) if !tool.is_empty() => self.mcp.get(owner, server).map(drop),
            _ if name == WEB_SEARCH => Ok(()),
            _ => built_in(name).map(drop),
        })
    }

    /// The definitions of an agent's tools, in the order of its list.
    pub async fn offer(&self, owner: &Owner, names: &[String]) -> Result<Vec<Definition>, String> {
        let mut offered = Vec::with_capacity(names.len());
        for name in names.iter().filter(|name| *name != WEB_SEARCH) {
            match name.split_once('/') {
                Some((server, tool)) => offered.extend(Box::pin(self.mcp.get(owner, server)?.offer(tool)).await?),
                None => offered.push(built_in(name)?.clone()),
            }
        }
        // `SERVER/*` and `SERVER/TOOL` may overlap.
        let mut seen = HashSet::new();
        offered.retain(|definition| seen.insert(definition.name.clone()));
        Ok(offered)
    }

    /// Checks the arguments and runs the tool. Dropping the future stops it.
    pub async fn call(&self, definition: &Definition, arguments: &str, context: &Context<'_>) -> Outcome {
        let result = AssertUnwindSafe(self.dispatch(definition, arguments, context)).catch_unwind().await;
        result
            .unwrap_or_else(|_| Err(format!("{} failed unexpectedly.", definition.name)))
            .unwrap_or_else(Outcome::error)
    }

    async fn dispatch(
        &self,
        definition: &Definition,
        arguments: &str,
        context: &Context<'_>,
    ) -> Result<Outcome, String> {
        if let Some(target) = &definition.mcp {
            // The operator may have taken the server from this owner since the launch.
            let server =
                self.mcp.get(context.owner, &target.server).map_err(|problem| format!("Not called: {problem}."))?;
            return Box::pin(server.call(definition, &target.tool, arguments, context)).await;
        }
        let run =
            builtin::runner(&definition.name).ok_or_else(|| format!("There is no tool named {}.", definition.name))?;
        run(definition, arguments, self, context).await
    }

    /// For the operator: each MCP server, with what was found or what is wrong.
    pub async fn diagnose(&self) -> Vec<(String, Result<String, String>)> {
        self.mcp.diagnose().await
    }

    /// Ends the MCP servers that were started as child processes.
    pub async fn shutdown(&self) {
        self.mcp.shutdown().await;
    }
}

fn built_in(name: &str) -> Result<&'static Definition, String> {
    builtin::definitions().find(|definition| definition.name == name).ok_or_else(|| {
        let known: Vec<_> = builtin::definitions().map(|definition| definition.name.as_str()).collect();
        format!(
            "there is no tool named {:?}; the built-in ones are {} and {WEB_SEARCH}, and MCP tools are SERVER/TOOL or \
             SERVER/*",
            text::head(name, 80),
            known.join(", ")
        )
    })
}
