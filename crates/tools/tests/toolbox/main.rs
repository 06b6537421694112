//! The tools through the toolbox, against loopback servers. The memory tools are tested with the real services, in the
//! workspace's `tests/tools`.

mod arguments;
mod fetch;
mod market;
mod mcp;
mod mcp_child;
mod references;

use std::collections::{BTreeMap, BTreeSet};

use legwork_common::Owner;
use legwork_outbound::Outbound;
use legwork_proto::client::Client;
use legwork_testkit::WebhookServer;
use legwork_tools::{Context, Definition, MarketSettings, McpServerSettings, Outcome, Toolbox};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Settings {
    market_data: MarketSettings,
    mcp: BTreeMap<String, McpServerSettings>,
}

/// A toolbox, and one run's view of it.
struct Bench {
    toolbox: Toolbox,
    owner: Owner,
    known_urls: BTreeSet<String>,
}

impl Bench {
    async fn try_new(config: &str) -> anyhow::Result<Self> {
        let no_memory = WebhookServer::awaiting(async |_| ()).await.at("");
        let memory = Client::new(tonic::transport::Channel::from_shared(no_memory)?.connect_lazy(), "token")?;
        let Settings { market_data, mcp } = toml::from_str(config)?;
        let toolbox = Toolbox::new(memory, Outbound::new(&["127.0.0.1".to_owned()])?, market_data, mcp)?;
        Ok(Self { toolbox, owner: Owner::parse("owner", Owner::DEFAULT)?, known_urls: BTreeSet::new() })
    }

    async fn new(config: &str) -> Self {
        Self::try_new(config).await.unwrap()
    }

    async fn offer(&self, name: &str) -> Result<Vec<Definition>, String> {
        self.toolbox.offer(&self.owner, &[name.to_owned()]).await
    }

    async fn definition(&self, name: &str) -> Definition {
        self.offer(name).await.unwrap().remove(0)
    }

    async fn call(&self, name: &str, arguments: Value) -> Outcome {
        self.call_as(&self.definition(name).await, arguments).await
    }

    async fn call_as(&self, definition: &Definition, arguments: Value) -> Outcome {
        let context = Context {
            owner: &self.owner,
            task_id: "t_1",
            run_id: "r_1",
            agent_id: "research",
            request_id: "r_1/1".to_owned(),
            known_urls: &self.known_urls,
        };
        self.toolbox.call(definition, &arguments.to_string(), &context).await
    }
}

#[track_caller]
fn assert_error(outcome: &Outcome, words: &str) {
    assert!(outcome.is_error && outcome.text.contains(words), "expected an error with {words:?}: {outcome:?}");
}

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
