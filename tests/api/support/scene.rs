//! An owner with one of everything, and a good request for every call.

use legwork_testkit::{Builder, Legwork, Reply, WebhookServer, json, legwork};
use serde_json::Value;

use super::{Api, store, text};

/// Stands in all of the owner's data and in no sample request, so an answer that holds it has leaked.
pub const PRIVATE: &str = "kumquat";

pub struct Scene {
    pub owner: String,
    pub api: Api,
    pub key: String,
    key_id: Value,
    task: Value,
    run: Value,
    memory: Value,
    receiver: WebhookServer,
}

impl Scene {
    pub fn builder() -> Builder {
        legwork!().allow_loopback().replies([store(&format!("Bern has a {PRIVATE} tree")), Reply::complete(PRIVATE)])
    }

    pub async fn new(legwork: &Legwork, owner: &str) -> Self {
        let admin = Api::admin(legwork);
        admin.ok("CreateOwner", json!({"id": owner})).await;
        let mut key = admin.ok("CreateKey", json!({"owner_id": owner, "display_name": PRIVATE})).await;
        let api = Api::at(legwork.url()).with_key(text(&key["secret"]));
        let receiver = WebhookServer::start().await;
        api.channel("team", "WEBHOOK", &receiver).await;
        api.channel(PRIVATE, "WEBHOOK", &receiver).await;
        api.ok("CreateAgent", json!({"agent": {"id": "scout", "display_name": PRIVATE}})).await;
        let file = format!("---\ntitle: Digest\nagent: scout\nsessionId: {PRIVATE}\n---\n{PRIVATE}");
        let task = api.ok("ApplyTaskFile", json!({"content": file})).await["id"].take();
        let mut run = api.wait(&api.ok("LaunchTask", json!({"id": task, "request_id": "first"})).await).await;
        api.settled_deliveries(&run).await;
        let finding = json!({"content": format!("Bern likes {PRIVATE} jam"), "source": "notes"});
        let memory = api.ok("StoreFinding", json!({"finding": finding})).await["memory"]["id"].take();
        let (key_id, key) = (key["id"].take(), text(&key["secret"]).to_owned());
        Self { owner: owner.into(), api, key, key_id, task, run: run["id"].take(), memory, receiver }
    }

    /// A request that reaches this owner's data. A new call needs a line here before the walks pass again.
    pub fn request(&self, call: &str) -> Value {
        let finding = json!({"content": "Bern is a city"});
        match call {
            "CreateOwner" => json!({"id": "newcomer"}),
            "DeleteOwner" => json!({"id": self.owner}),
            "CreateKey" | "ListKeys" => json!({"owner_id": self.owner}),
            "RevokeKey" => json!({"id": self.key_id}),
            "CreateAgent" => json!({"agent": {"id": "another"}}),
            "UpdateAgent" => json!({"agent": {"id": "scout", "max_iterations": 7}}),
            "GetAgent" | "DeleteAgent" | "PauseAgent" | "ResumeAgent" => json!({"id": "scout"}),
            "CreateTask" => json!({"task": {"title": "Child", "parent_task_id": self.task}}),
            "UpdateTask" => json!({"task": {"id": self.task, "priority": "HIGH"}}),
            "GetTask" | "DeleteTask" | "LaunchTask" | "RetryTask" => json!({"id": self.task}),
            "ApplyTaskFile" => json!({"content": "# Digest\n\nSomething else"}),
            "ListRuns" | "ListActivity" => json!({"task_id": self.task}),
            "GetRun" | "WaitRun" | "WatchRun" | "CancelRun" => json!({"id": self.run}),
            "ResolveApproval" => json!({"run_id": self.run, "approval_id": "a_1", "approve": true}),
            "ListArtifacts" | "ListDeliveries" | "RetractFindings" => json!({"run_id": self.run}),
            "ReadArtifact" => json!({"run_id": self.run, "name": "output.md"}),
            "CreateChannel" => json!({"channel": {"id": "another", "url": self.receiver.url()}}),
            "DeleteChannel" => json!({"id": "team"}),
            "StoreFinding" => json!({"finding": {"content": "Bern has moved", "supersedes": self.memory}}),
            "BatchStoreFindings" => json!({"findings": [finding]}),
            "ReplaceSource" => json!({"source": "notes", "findings": [finding]}),
            "ImportMemories" => json!({"memories": [{"content": "Bern is old"}]}),
            "Recall" => json!({"query": "Bern"}),
            "GetMemory" | "DeleteMemory" | "RestoreMemory" => json!({"id": self.memory}),
            "ListOwners" | "ListAgents" | "ListPresets" | "ListTasks" | "GetStats" | "ListChannels" | "GetCaller"
            | "Diagnose" | "ListMemories" | "ListSources" | "GetMemoryStatus" | "PurgeOwner" => json!({}),
            other => panic!("add a sample request for {other}"),
        }
    }

    /// Whether the request names something of this owner's.
    pub fn is_named_in(&self, request: &Value) -> bool {
        let request = request.to_string();
        [text(&self.task), text(&self.run), text(&self.memory), "scout", "team"].iter().any(|id| request.contains(id))
    }

    /// All that the owner can list.
    pub async fn snapshot(&self) -> Vec<Vec<Value>> {
        let lists = ["Agents", "Tasks", "Runs", "Activity", "Channels", "Deliveries", "Memories", "Sources"];
        let list = async |name| self.api.list(&format!("List{name}"), json!({})).await;
        futures::future::join_all(lists.map(list)).await
    }
}
