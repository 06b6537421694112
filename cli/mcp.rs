//! `legwork mcp`: the agents' memory and long tasks, as tools for an assistant.
//!
//! Each call connects anew, so the assistant may start before the server, and never keeps the data folder to itself.

use std::time::Duration;

use futures::FutureExt;
use legwork_proto::{
    memory::{Finding, RecallRequest, StoreFindingRequest},
    task::{CreateTaskRequest, Review, Run, Schedule, Task, WaitRunRequest, run::State},
};
use rmcp::{ServerHandler, ServiceExt, handler::server::wrapper::Parameters, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    commands::apply::local_zone,
    exit, notes,
    run::outcome,
    session::{Need, Session, Target},
    terminal::format,
};

/// Under the minute after which many clients give a call up.
const LONGEST_WAIT_SECONDS: u64 = 50;

pub async fn serve(target: Target) -> anyhow::Result<()> {
    Tools(target).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

#[derive(Clone)]
struct Tools(Target);

#[derive(Deserialize, JsonSchema)]
struct Recall {
    /// A question or some keywords.
    query: String,
    /// The most memories to return. Default 10, at most 100.
    #[serde(default)]
    limit: u8,
}

#[derive(Deserialize, JsonSchema)]
struct Store {
    /// One fact that makes sense by itself, in up to 8,000 characters.
    content: String,
    /// Up to 10 short labels.
    #[serde(default)]
    tags: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Start {
    /// Up to 200 characters.
    title: String,
    /// What to do, with all the context that it takes: the agent does not see this conversation.
    body: String,
    /// The agent's id. Default: research.
    #[serde(default)]
    agent: String,
    /// Have a reviewer check the output, and the agent revise it.
    #[serde(default)]
    review: bool,
}

#[derive(Deserialize, JsonSchema)]
struct GetResult {
    /// From start_task.
    run_id: String,
    /// How long to wait for the run to end. Default 0, at most 50.
    #[serde(default)]
    wait_seconds: u64,
}

#[tool_router]
impl Tools {
    #[tool(description = "Search the memory that Legwork's agents share.", annotations(read_only_hint = true))]
    async fn recall_memories(&self, Parameters(recall): Parameters<Recall>) -> Result<String, String> {
        self.call(Need::Search, |session| recall.execute(session).boxed()).await
    }

    #[tool(
        description = "Store a fact in the memory that Legwork's agents share.",
        annotations(destructive_hint = false, idempotent_hint = true)
    )]
    async fn store_finding(&self, Parameters(store): Parameters<Store>) -> Result<String, String> {
        self.call(Need::Folder, |session| store.execute(session).boxed()).await
    }

    #[tool(
        description = "Hand a long piece of work to an agent. Returns at once, with a run id for get_result.",
        annotations(destructive_hint = false)
    )]
    async fn start_task(&self, Parameters(start): Parameters<Start>) -> Result<String, String> {
        self.call(Need::Server, |session| start.execute(session).boxed()).await
    }

    #[tool(description = "Get a run's result, or its state if it has not ended.", annotations(read_only_hint = true))]
    async fn get_result(&self, Parameters(get): Parameters<GetResult>) -> Result<String, String> {
        self.call(Need::Records, |session| get.execute(session).boxed()).await
    }
}

#[tool_handler(
    name = "legwork",
    instructions = "Legwork runs agents that research, remember and have their work reviewed. Recall before you \
                    research, store what is worth keeping, and hand long work off with start_task."
)]
impl ServerHandler for Tools {}

impl Tools {
    /// An error becomes a tool error, which the assistant can read and act on.
    async fn call(
        &self,
        need: Need,
        work: impl FnOnce(&Session) -> futures::future::BoxFuture<'_, anyhow::Result<String>> + Send,
    ) -> Result<String, String> {
        let session = self.0.open(need).await.map_err(|error| exit::describe(&error))?;
        let answer = work(&session).await;
        session.close().await.and(answer).map_err(|error| exit::describe(&error))
    }
}

impl Recall {
    async fn execute(self, session: &Session) -> anyhow::Result<String> {
        if session.server.is_none() {
            notes::await_vectors(&session.client).await?;
        }
        let request = RecallRequest { query: self.query, limit: self.limit.into(), ..Default::default() };
        let response = session.client.memory().recall(request).await?.into_inner();
        let mut parts: Vec<String> = (response.hits.into_iter().filter_map(|hit| hit.memory))
            .map(|it| format!("[#{}] ({}) {}", it.id, format::time(it.event_time.or(it.create_time)), it.content))
            .collect();
        if parts.is_empty() {
            parts.push("No memory is related to that.".into());
        }
        parts.extend(Some(response.notice).filter(|notice| !notice.is_empty()));
        Ok(parts.join("\n\n"))
    }
}

impl Store {
    async fn execute(self, session: &Session) -> anyhow::Result<String> {
        let finding = Finding { content: self.content, tags: self.tags, ..Finding::default() };
        let request = StoreFindingRequest { finding: Some(finding), ..Default::default() };
        let stored = session.client.memory().store_finding(request).await?.into_inner();
        let verb = if stored.duplicate { "Already stored" } else { "Stored" };
        Ok(format!("{verb} as [#{}].", stored.memory.unwrap_or_default().id))
    }
}

impl Start {
    async fn execute(self, session: &Session) -> anyhow::Result<String> {
        let task = Task {
            title: self.title,
            body: self.body,
            agent_id: self.agent,
            review: Some(Review { enabled: self.review, ..Review::default() }),
            schedule: Some(Schedule { time_zone: local_zone(), ..Schedule::default() }),
            ..Task::default()
        };
        let request = CreateTaskRequest { task: Some(task), launch: true, ..Default::default() };
        let task = session.client.tasks().create_task(request).await?.into_inner();
        Ok(format!("Started. Call get_result with the run_id {}", task.latest_run_id))
    }
}

impl GetResult {
    async fn execute(self, session: &Session) -> anyhow::Result<String> {
        let wait = Duration::from_secs(self.wait_seconds.min(LONGEST_WAIT_SECONDS));
        let request = WaitRunRequest { id: self.run_id.clone() };
        let run = match tokio::time::timeout(wait, session.client.runs().wait_run(request)).await {
            Ok(ended) => ended?.into_inner(),
            Err(_) => outcome::get(&session.client, &self.run_id).await?,
        };
        describe(run)
    }
}

fn describe(run: Run) -> anyhow::Result<String> {
    match run.state() {
        state if state.is_final() => outcome::verdict(&run).map(|()| run.output),
        State::Waiting => Ok(format!(
            "The run waits for its owner to approve a call of {}, in the console or with `legwork runs approve {}`.",
            run.pending_approval.unwrap_or_default().tool,
            run.id
        )),
        state => Ok(format!("The run is {}. Ask again, with wait_seconds.", format::word(state.as_str_name()))),
    }
}
