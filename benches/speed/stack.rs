//! Starting Legwork, and giving it tasks whose results are checked.

use std::{
    env, fmt,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use legwork_proto::{
    client::Client,
    task::{Agent, CreateTaskRequest, Run, Task, UpdateAgentRequest, WaitRunRequest, run::State},
};
use legwork_testkit::{Builder, Cluster, Database, Legwork};

use crate::{
    Options,
    model::{ANSWER, Model, Script},
    postgres::Postgres,
};

pub const TITLE: &str = "Check the shipments";
/// The default would be spent within seconds.
pub const MONTHLY_BUDGET_USD: f64 = 1_000_000.0;
/// What the embedder needs in order to download its model or find it in the cache.
const HUB_VARIABLES: [&str; 7] =
    ["HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_ENDPOINT", "HTTPS_PROXY", "SSL_CERT_FILE"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Store {
    Sqlite,
    Postgres,
}

impl fmt::Display for Store {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Self::Sqlite { "SQLite" } else { "PostgreSQL" })
    }
}

/// What all measurements of one scenario share.
pub struct Bench {
    pub options: Options,
    pub stores: Vec<Store>,
    pub model: Model,
    pub postgres: Option<Postgres>,
}

impl Bench {
    pub async fn start(options: Options) -> Result<Self> {
        let programs = Cluster::programs();
        let stores = match (options.database, &programs) {
            (Some(store), _) => vec![store],
            (None, Some(_)) => vec![Store::Sqlite, Store::Postgres],
            (None, None) => vec![Store::Sqlite],
        };
        let mut postgres = None;
        if stores.contains(&Store::Postgres) {
            ensure!(programs.is_some(), "PostgreSQL's initdb is not on the PATH");
            postgres = Some(Postgres::start().await?);
        }
        Ok(Self { options, stores, model: Model::start().await?, postgres })
    }

    pub fn server(&self, store: Store) -> Option<&Postgres> {
        self.postgres.as_ref().filter(|_| store == Store::Postgres)
    }

    pub async fn database(&self, store: Store) -> Database {
        match self.server(store) {
            Some(server) => Database::postgres(&server.url).await,
            None => Database::sqlite(),
        }
    }

    /// Legwork's settings.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let embedder = ("LEGWORK_EMBEDDER", self.options.embedder.as_deref().unwrap_or("none"));
        [embedder].into_iter().chain(self.options.env.iter().map(|(name, value)| (&**name, &**value)))
    }

    /// Legwork on an empty database, with `extra` variables.
    pub async fn legwork(&self, store: Store, extra: &[(&str, &str)]) -> Result<Stack> {
        let binary = self.options.binary.canonicalize().context("--binary")?;
        let mut builder = Builder::new(binary).apart().database(self.database(store).await);
        builder = builder.env("ANTHROPIC_BASE_URL", &self.model.url);
        if self.options.embedder.is_some() {
            builder = HUB_VARIABLES.into_iter().fold(builder, |builder, name| match env::var(name) {
                Ok(value) => builder.env(name, value),
                Err(_) => builder.without_env(name),
            });
        }
        let variables = self.variables().chain(extra.iter().copied());
        let legwork = variables.fold(builder, |builder, (name, value)| builder.env(name, value)).start().await;

        let key = legwork.owner_key("bench").await;
        let stack = Stack { client: legwork.with_key(&key), key, store, legwork };
        stack.adjust_agent(Agent { monthly_budget_usd: Some(MONTHLY_BUDGET_USD), ..Agent::default() }).await?;
        Ok(stack)
    }
}

/// A running Legwork, and one owner of it.
pub struct Stack {
    pub client: Client,
    pub key: String,
    pub store: Store,
    pub legwork: Legwork,
}

impl Stack {
    /// The task service's, then the memory service's.
    pub fn pids(&self) -> Vec<u32> {
        [&self.legwork.server].into_iter().chain(&self.legwork.memory_server).map(|server| server.pid()).collect()
    }

    /// Sets fields of the `research` agent.
    pub async fn adjust_agent(&self, fields: Agent) -> Result<()> {
        let agent = Some(Agent { id: "research".into(), ..fields });
        self.client.agents().update_agent(UpdateAgentRequest { agent, update_mask: None }).await?;
        Ok(())
    }

    pub async fn stop(&mut self) -> Result<()> {
        for server in [&mut self.legwork.server].into_iter().chain(&mut self.legwork.memory_server) {
            ensure!(server.terminate().await.success(), "a service stopped badly:\n{}", server.log());
        }
        Ok(())
    }

    /// After [`Self::stop`]. Returns the time until both services were ready, one after the other.
    pub async fn start(&mut self) -> Duration {
        let began = Instant::now();
        if let Some(memory) = &mut self.legwork.memory_server {
            memory.restart().await;
        }
        self.legwork.restart().await;
        self.client = self.legwork.with_key(&self.key);
        began.elapsed()
    }
}

pub fn task(script: Script) -> Task {
    Task { title: TITLE.into(), description: script.prompt(), ..Task::default() }
}

/// Returns the run's id.
pub async fn launch(client: &Client, task: Task) -> Result<String> {
    let request = CreateTaskRequest { task: Some(task), launch: true, ..Default::default() };
    Ok(client.tasks().create_task(request).await?.into_inner().latest_run_id)
}

/// Waits for the run, which must have followed the script to its answer, and paid for it.
pub async fn finish(client: &Client, id: String, script: Script) -> Result<Run> {
    let run = client.runs().wait_run(WaitRunRequest { id }).await?.into_inner();
    let followed = run.state() == State::Succeeded && run.iterations as usize == script.replies();
    let priced = run.usage.is_some_and(|usage| usage.cost_usd() > 0.0);
    ensure!(followed && priced && run.output == ANSWER, "a run went wrong: {run:#?}");
    Ok(run)
}

pub async fn perform(client: &Client, script: Script) -> Result<Run> {
    finish(client, launch(client, task(script)).await?, script).await
}

/// Does the jobs 64 at a time, and returns their results in any order.
pub async fn side_by_side<T>(jobs: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(jobs).buffer_unordered(64).try_collect().await
}
