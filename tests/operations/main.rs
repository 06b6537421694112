//! What an operator relies on: telemetry, TLS, retention, backups and upgrades.

mod backup;
mod fixtures;
mod logs;
mod metrics;
mod migration;
mod python;
mod retention;
mod sample;
mod tls;
mod traces;

use std::path::Path;

use legwork_testkit::{Database, Launcher, Output, Reply, json, postgres_server};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, sqlite::SqliteConnectOptions};
use tokio::process::Command;

/// In every text that must stay out of logs, metrics and traces.
const PRIVATE: &str = "zugzwang";

/// A run that stores, recalls, meets a failing tool and completes.
fn private_replies() -> [Reply; 3] {
    [
        Reply::tool("store_finding", json!({ "content": format!("The code word is {PRIVATE}.") })),
        Reply::say(PRIVATE)
            .call("recall_memories", json!({ "query": PRIVATE }))
            .call("read_memory", json!({ "id": format!("m_{PRIVATE}") })),
        Reply::complete(PRIVATE),
    ]
}

#[track_caller]
fn assert_discreet(launcher: &Launcher, text: &str) {
    for secret in [PRIVATE, legwork_testkit::model::API_KEY, &launcher.admin_key(), &launcher.service_token()] {
        assert!(!text.contains(secret), "{secret} is in:\n{text}");
    }
}

async fn postgres() -> Database {
    Database::postgres(&postgres_server().expect("LEGWORK_TEST_POSTGRES")).await
}

/// Runs SQL on the database that holds that service's tables.
async fn execute(launcher: &Launcher, service: &str, script: &str) {
    let script = sqlx::raw_sql(AssertSqlSafe(script));
    if let Some(url) = launcher.database.url() {
        script.execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap();
    } else {
        std::fs::create_dir_all(launcher.data_dir()).unwrap();
        let file = SqliteConnectOptions::new().filename(launcher.data_dir().join(format!("{service}.db")));
        let mut connection = file.create_if_missing(true).connect().await.unwrap();
        script.execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }
}

/// Runs shell commands in the installation's folder and environment, and returns their output.
async fn shell(launcher: &Launcher, commands: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", commands]).env_clear().envs(&launcher.variables).current_dir(launcher.folder());
    Output::of(&mut command).await.succeeded()
}

fn manual() -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/operations.md")).unwrap()
}

/// Runs the block of the manual that opens with this comment.
async fn documented(launcher: &Launcher, comment: &str) {
    let manual = manual();
    let block = manual.split("```").find_map(|block| block.strip_prefix(&format!("sh\n# {comment}\n")));
    shell(launcher, &block.expect("a block of that name").replace(".legwork", "data")).await;
}
