//! The MCP client: the servers that the operator declared, and who may use each.

mod adapt;
mod connect;
mod result;
mod server;
mod settings;

use std::collections::BTreeMap;

use anyhow::Context;
use futures::future::join_all;
use legwork_common::{Owner, text};
use server::Server;
pub use settings::McpServerSettings;

pub struct Servers(BTreeMap<String, Server>);

impl Servers {
    pub fn new(settings: BTreeMap<String, McpServerSettings>) -> anyhow::Result<Self> {
        let server = |(name, settings): (String, _)| {
            let server = Server::new(name.clone(), settings).with_context(|| format!("[mcp.{name}]"))?;
            Ok((name, server))
        };
        settings.into_iter().map(server).collect::<anyhow::Result<_>>().map(Self)
    }

    /// Another owner's server is reported like one that does not exist.
    pub fn get(&self, owner: &Owner, name: &str) -> Result<&Server, String> {
        self.0.get(name).filter(|server| server.admits(owner)).ok_or_else(|| {
            format!(
                "the operator has declared no MCP server {:?} for the owner {owner} in legwork.toml, which is read only \
                 if --config names it",
                text::head(name, 80)
            )
        })
    }

    pub async fn diagnose(&self) -> Vec<(String, Result<String, String>)> {
        join_all(self.0.iter().map(async |(name, server)| (format!("MCP server {name}"), server.diagnose().await)))
            .await
    }

    pub async fn shutdown(&self) {
        join_all(self.0.values().map(Server::shutdown)).await;
    }
}
