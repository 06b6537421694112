#![cfg(unix)]

use std::{path::Path, process::Command};

use serde_json::json;

use crate::{Bench, assert_error};

async fn bench(crash_log: &Path) -> Bench {
    Bench::new(&format!(
        "[mcp.old]\ncommand = 'sh'\nargs = ['old_server.sh', {crash_log:?}]\ncwd = 'tests/toolbox'\n\
         env = {{ GREETING = 'hello' }}\nenv_from = {{ TOKEN = 'CARGO_PKG_NAME' }}"
    ))
    .await
}

#[tokio::test]
async fn a_child_gets_only_its_declared_variables() {
    let outcome = bench(Path::new("")).await.call("old/run", json!({ "show": "variables" })).await;
    assert_eq!(outcome.text, "hello legwork-tools unset unset");
}

#[tokio::test]
async fn a_child_that_dies_in_a_call_is_not_sent_it_again_and_is_restarted() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let bench = bench(log.path()).await;
    let before = bench.call("old/run", json!({ "show": "pid" })).await;
    assert_error(&bench.call("old/run", json!({ "do": "crash" })).await, "may or may not have taken effect");
    let after = bench.call("old/run", json!({ "show": "pid" })).await;
    assert!(!after.is_error && after.text != before.text, "{after:?}");
    assert_eq!(std::fs::read_to_string(log.path()).unwrap(), "crashed\n");
}

#[tokio::test]
async fn shutdown_ends_the_child() {
    let bench = bench(Path::new("")).await;
    let pid = bench.call("old/run", json!({ "show": "pid" })).await.text;
    let alive = || Command::new("sh").args(["-c", "kill -0 $0", &pid]).output().unwrap().status.success();
    assert!(alive());
    bench.toolbox.shutdown().await;
    assert!(!alive());
}

#[tokio::test]
async fn a_command_that_cannot_start_refuses_the_launch_without_showing_it_to_the_owner() {
    let refusal = Bench::new("mcp.gone.command = './no-such-program'").await.offer("gone/*").await.unwrap_err();
    assert_eq!(refusal, "the MCP server gone cannot be reached (`legwork doctor` or the server's log has the cause)");
}
