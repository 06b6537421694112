//! What the tests of this binary share.

mod api;
mod scene;

pub use api::{Api, calls, error_info, method};
use legwork_testkit::{Legwork, ModelRequest, Reply, WebhookServer, eventually, json};
pub use scene::{PRIVATE, Scene};
use serde_json::Value;

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected a string: {value}"))
}

/// One text field of each item.
#[track_caller]
pub fn column<'a>(items: &'a [Value], field: &str) -> Vec<&'a str> {
    items.iter().map(|item| text(&item[field])).collect()
}

/// Checks the fields that `expected` names, at any depth, and no others.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match expected {
            Value::Object(fields) => fields.iter().all(|(name, value)| has(&actual[name], value)),
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected:#}\nin {actual:#}");
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// The first memory that the model's newest tool result shows.
pub fn shown_memory(request: &ModelRequest) -> &str {
    legwork_tools::citations(&request.results()[0].output).first().copied().unwrap_or("none")
}

pub fn store(content: &str) -> Reply {
    Reply::tool("store_finding", json!({"content": content}))
}

/// `kill -9`, and a new start at that time. Returns the admin's new connection.
pub async fn restart_at(legwork: &mut Legwork, time: &str) -> Api {
    legwork.server.set_flag("--clock-start", time);
    legwork.restart().await;
    Api::admin(legwork)
}

/// Calls that many tests make.
impl Api {
    /// Returns the task's id.
    pub async fn create(&self, task: Value) -> Value {
        self.ok("CreateTask", json!({"task": task})).await["id"].take()
    }

    /// Creates and launches a task, and returns its run at once.
    pub async fn launch(&self, task: Value) -> Value {
        self.ok("LaunchTask", json!({"id": self.create(task).await})).await
    }

    pub async fn wait(&self, run: &Value) -> Value {
        self.ok("WaitRun", json!({"id": run["id"]})).await
    }

    pub async fn run(&self, task: Value) -> Value {
        self.wait(&self.launch(task).await).await
    }

    /// Waits until a task has that many runs, and returns the newest one when it has ended.
    pub async fn nth_run(&self, task_id: &Value, count: usize) -> Value {
        let runs = eventually("a run of the task", async || {
            Some(self.list("ListRuns", json!({"task_id": task_id})).await).filter(|runs| runs.len() >= count)
        });
        let runs = runs.await;
        assert_eq!(runs.len(), count, "{runs:#?}");
        self.wait(&runs[0]).await
    }

    pub async fn channel(&self, id: &str, format: &str, receiver: &WebhookServer) -> Value {
        let channel = json!({"id": id, "format": format, "url": receiver.at("/hook/token")});
        self.ok("CreateChannel", json!({"channel": channel})).await
    }

    /// A run's deliveries, oldest first, once none is pending.
    pub async fn settled_deliveries(&self, run: &Value) -> Vec<Value> {
        eventually("the deliveries to settle", async || {
            let deliveries = self.list("ListDeliveries", json!({"run_id": run["id"]})).await;
            (!column(&deliveries, "state").contains(&"PENDING")).then(|| deliveries.into_iter().rev().collect())
        })
        .await
    }
}
