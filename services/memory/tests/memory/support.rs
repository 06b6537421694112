//! A memory service in this process, and short ways to call it.

use std::time::{Duration, Instant};

use legwork_common::{db::Location, grpc};
use legwork_memory::{Embedder, Service, Settings};
use legwork_proto::{
    client::{Client, Transport},
    memory::{memory_service_client::MemoryServiceClient, *},
};
use legwork_testkit::Database;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Response, Status, transport::Channel};

pub const TOKEN: &str = "a-service-token-of-thirty-two-characters";

pub struct Server {
    pub channel: Channel,
    shutdown: CancellationToken,
    serving: JoinHandle<anyhow::Result<()>>,
}

impl Server {
    pub async fn start(database: Location, embedder: Embedder) -> Self {
        Self::with_budget(database, embedder, 1 << 30).await
    }

    pub async fn with_budget(database: Location, embedder: Embedder, index_memory_bytes: u64) -> Self {
        let settings = Settings { database, service_token: TOKEN.into(), embedder, index_memory_bytes };
        let service = Service::open(settings).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let channel = grpc::channel(&format!("http://{}", listener.local_addr().unwrap()), None).unwrap();
        let shutdown = CancellationToken::new();
        let serving = tokio::spawn(service.serve(grpc::Port { listener, tls: None, shutdown: shutdown.clone() }));
        Self { channel, shutdown, serving }
    }

    /// Decodes at most 4 MiB, as most clients do.
    pub fn owner(&self, owner: &str) -> Caller {
        let client = Client::new(self.channel.clone(), TOKEN).unwrap().for_owner(owner).unwrap();
        Caller(MemoryServiceClient::new(client.transport()))
    }

    pub async fn stop(self) {
        self.shutdown.cancel();
        self.serving.await.unwrap().unwrap();
    }
}

/// A service with no embedder on a fresh database, and its owner `ann`.
pub async fn keyword_service() -> (Database, Server, Caller) {
    let database = Database::new().await;
    let server = Server::start(database.location(), Embedder::None).await;
    let ann = server.owner("ann");
    (database, server, ann)
}

pub fn finding(content: &str) -> Finding {
    Finding { content: content.into(), ..Finding::default() }
}

pub fn superseding(content: &str, id: &str) -> Finding {
    Finding { supersedes: id.into(), ..finding(content) }
}

pub fn query(text: &str) -> RecallRequest {
    RecallRequest { query: text.into(), ..RecallRequest::default() }
}

pub fn time(text: &str) -> Option<prost_types::Timestamp> {
    Some(legwork_proto::time::from_jiff(text.parse().unwrap()))
}

pub fn contents(response: RecallResponse) -> Vec<String> {
    response.hits.into_iter().map(|hit| hit.memory.unwrap().content).collect()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Status>, code: Code, words: &str) {
    let status = outcome.unwrap_err();
    assert!(status.code() == code && status.message().contains(words), "expected {code:?} with {words:?}: {status}");
}

#[derive(Clone)]
pub struct Caller(MemoryServiceClient<Transport>);

impl Caller {
    pub fn api(&self) -> MemoryServiceClient<Transport> {
        self.0.clone()
    }

    /// As the run `run` of the task `task`, or as a client if `run` is empty.
    pub async fn try_store(&self, run: &str, finding: Finding) -> Result<StoreFindingResponse, Status> {
        let by_run = Provenance { task_id: "task".into(), run_id: run.into(), ..Provenance::default() };
        let provenance = (!run.is_empty()).then_some(by_run);
        let request = StoreFindingRequest { finding: Some(finding), provenance, ..StoreFindingRequest::default() };
        self.api().store_finding(request).await.map(Response::into_inner)
    }

    pub async fn store_as(&self, run: &str, finding: Finding) -> String {
        self.try_store(run, finding).await.unwrap().memory.unwrap().id
    }

    pub async fn store(&self, content: &str) -> String {
        self.store_as("", finding(content)).await
    }

    pub async fn batch(&self, findings: impl IntoIterator<Item = Finding>) -> Vec<StoreResult> {
        let request = BatchStoreFindingsRequest { findings: findings.into_iter().collect(), validate_only: false };
        self.api().batch_store_findings(request).await.unwrap().into_inner().results
    }

    pub async fn replace(&self, source: &str, passages: &[&str]) -> ReplaceSourceResponse {
        let findings = passages.iter().map(|passage| finding(passage)).collect();
        self.api().replace_source(ReplaceSourceRequest { source: source.into(), findings }).await.unwrap().into_inner()
    }

    pub async fn ask(&self, request: RecallRequest) -> RecallResponse {
        self.api().recall(request).await.unwrap().into_inner()
    }

    pub async fn recall(&self, text: &str) -> Vec<String> {
        contents(self.ask(query(text)).await)
    }

    pub async fn try_get(&self, id: &str) -> Result<Memory, Status> {
        self.api().get_memory(GetMemoryRequest { id: id.into() }).await.map(Response::into_inner)
    }

    pub async fn get(&self, id: &str) -> Memory {
        self.try_get(id).await.unwrap()
    }

    /// Every page.
    pub async fn list(&self, mut request: ListMemoriesRequest) -> Vec<Memory> {
        let mut memories = Vec::new();
        loop {
            let page = self.api().list_memories(request.clone()).await.unwrap().into_inner();
            memories.extend(page.memories);
            if page.next_page_token.is_empty() {
                return memories;
            }
            request.page_token = page.next_page_token;
        }
    }

    pub async fn export(&self) -> Vec<Memory> {
        self.list(ListMemoriesRequest { oldest_first: true, page_size: 500, ..ListMemoriesRequest::default() }).await
    }

    pub async fn delete(&self, id: &str) {
        self.api().delete_memory(DeleteMemoryRequest { id: id.into() }).await.unwrap();
    }

    /// How many were retracted, and how many restored.
    pub async fn retract(&self, run: &str) -> (i32, i32) {
        let answer = self.api().retract_findings(RetractFindingsRequest { run_id: run.into() }).await.unwrap();
        (answer.get_ref().retracted, answer.get_ref().restored)
    }

    pub async fn restore(&self, id: &str) -> Result<Memory, Status> {
        self.api().restore_memory(RestoreMemoryRequest { id: id.into() }).await.map(Response::into_inner)
    }

    pub async fn status(&self) -> MemoryStatus {
        self.api().get_memory_status(GetMemoryStatusRequest {}).await.unwrap().into_inner()
    }

    /// The background work announces itself nowhere else, so this asks until it is done.
    pub async fn wait_until(&self, done: impl Fn(&MemoryStatus) -> bool) -> MemoryStatus {
        let deadline = Instant::now() + Duration::from_secs(300);
        loop {
            let status = self.status().await;
            if done(&status) {
                return status;
            }
            assert!(Instant::now() < deadline, "still {status:?}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub async fn wait_for_vectors(&self) {
        self.wait_until(|status| {
            status.embedder_state() == memory_status::EmbedderState::Ready && status.pending_vectors == 0
        })
        .await;
    }
}
