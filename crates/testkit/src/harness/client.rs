//! The calls that most tests make, with their errors turned into panics.

use futures::TryStreamExt;
use legwork_proto::{
    client::Client,
    memory::{Finding, ListMemoriesRequest, Memory, StoreFindingRequest},
    task::{
        Agent, CancelRunRequest, CreateAgentRequest, CreateTaskRequest, GetRunRequest, LaunchTaskRequest,
        ReadArtifactRequest, Run, RunEvent, Task, WaitRunRequest, WatchRunRequest, run_event::Kind,
    },
};
use tonic::{Response, Status, Streaming};

use crate::within;

/// A task for the `research` agent, to be adjusted with `Task { .., ..task("Title") }`.
pub fn task(title: &str) -> Task {
    Task { title: title.into(), description: "Look into it.".into(), agent_id: "research".into(), ..Task::default() }
}

#[allow(async_fn_in_trait, reason = "callers know the implementing type, and so that its futures are Send")]
pub trait ClientExt {
    fn client(&self) -> &Client;

    async fn create_agent(&self, agent: Agent) -> Agent {
        answer("CreateAgent", self.client().agents().create_agent(CreateAgentRequest { agent: Some(agent) })).await
    }

    async fn create(&self, task: Task) -> Task {
        let request = CreateTaskRequest { task: Some(task), ..Default::default() };
        answer("CreateTask", self.client().tasks().create_task(request)).await
    }

    /// Creates and launches a task, and returns its run at once.
    async fn launch(&self, task: Task) -> Run {
        self.launch_id(&self.create(task).await.id).await
    }

    async fn launch_id(&self, task_id: &str) -> Run {
        let request = LaunchTaskRequest { id: task_id.into(), ..Default::default() };
        answer("LaunchTask", self.client().tasks().launch_task(request)).await
    }

    /// Creates and launches a task, and returns its ended run.
    async fn run(&self, task: Task) -> Run {
        self.wait(&self.launch(task).await.id).await
    }

    async fn wait(&self, run_id: &str) -> Run {
        answer("WaitRun", self.client().runs().wait_run(WaitRunRequest { id: run_id.into() })).await
    }

    async fn get_run(&self, run_id: &str) -> Run {
        answer("GetRun", self.client().runs().get_run(GetRunRequest { id: run_id.into() })).await
    }

    async fn cancel(&self, run_id: &str) -> Run {
        answer("CancelRun", self.client().runs().cancel_run(CancelRunRequest { id: run_id.into() })).await
    }

    async fn watch(&self, run_id: &str, after_sequence: i64) -> Streaming<RunEvent> {
        answer("WatchRun", self.client().runs().watch_run(WatchRunRequest { id: run_id.into(), after_sequence })).await
    }

    /// Waits for the run's end, and returns its whole journal after checking that it has no gap.
    async fn events(&self, run_id: &str) -> Vec<RunEvent> {
        let events = within("the run's last event", self.watch(run_id, 0).await.try_collect::<Vec<_>>()).await;
        let events = events.expect("an unbroken WatchRun");
        assert!(events.iter().map(|event| event.sequence).eq(1..=events.len() as i64), "a gap in {events:#?}");
        events
    }

    /// The kinds of [`Self::events`].
    async fn kinds(&self, run_id: &str) -> Vec<Kind> {
        self.events(run_id).await.into_iter().filter_map(|event| event.kind).collect()
    }

    /// Waits for the run's first event that is `wanted`, past ones included.
    async fn event(&self, run_id: &str, mut wanted: impl FnMut(&Kind) -> bool) -> RunEvent {
        let (mut stream, mut last) = (self.watch(run_id, 0).await, None);
        while let Some(event) = within("an event", stream.message()).await.expect("an unbroken WatchRun") {
            if event.kind.as_ref().is_some_and(&mut wanted) {
                return event;
            }
            last = event.kind;
        }
        panic!("the run ended without the event: {last:#?}");
    }

    async fn artifact(&self, run_id: &str, name: &str) -> String {
        let request = ReadArtifactRequest { run_id: run_id.into(), name: name.into() };
        let pieces = answer("ReadArtifact", self.client().runs().read_artifact(request)).await;
        let bytes = pieces.map_ok(|piece| piece.data.to_vec()).try_concat().await.expect("a whole artifact");
        String::from_utf8(bytes).expect("a UTF-8 artifact")
    }

    /// Stores a finding.
    async fn remember(&self, content: &str) -> Memory {
        let finding = Some(Finding { content: content.into(), ..Default::default() });
        let request = StoreFindingRequest { finding, ..Default::default() };
        answer("StoreFinding", self.client().memory().store_finding(request)).await.memory.expect("the stored memory")
    }

    /// Every page of `ListMemories`.
    async fn memories(&self) -> Vec<Memory> {
        let (mut all, mut page_token) = (Vec::new(), String::new());
        loop {
            let request = ListMemoriesRequest { page_size: 500, page_token, ..Default::default() };
            let page = answer("ListMemories", self.client().memory().list_memories(request)).await;
            all.extend(page.memories);
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return all;
            }
        }
    }
}

impl ClientExt for Client {
    fn client(&self) -> &Client {
        self
    }
}

pub(super) async fn answer<T>(name: &str, call: impl Future<Output = Result<Response<T>, Status>>) -> T {
    within(name, call).await.unwrap_or_else(|status| panic!("{name} failed: {status}")).into_inner()
}
