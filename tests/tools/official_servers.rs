//! MCP servers that were not written here. `LEGWORK_TEST_PYTHON` names a Python that has `mcp-server-time` and
//! `mcp-server-git` from PyPI.

use std::{path::Path, process::Command};

use legwork_proto::task::Task;
use legwork_testkit::{ClientExt, Reply, json, legwork, task};

use crate::{
    agent, assert_error,
    examples::{apply, example, triage_agent},
    pending_approval, resolve, results,
};

fn python() -> String {
    std::env::var("LEGWORK_TEST_PYTHON").expect("LEGWORK_TEST_PYTHON")
}

#[tokio::test]
#[ignore = "needs Python with mcp-server-time"]
async fn a_run_uses_the_official_time_server() {
    let convert = |zone: &str| json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": zone });
    let calls = Reply::tool("time__convert_time", convert("Asia/Tokyo"))
        .call("time__convert_time", convert("Mars/Olympus"))
        .call("time__convert_time", json!({ "time": "12:00" }));
    let config = format!("mcp.time = {{ command = '{}', args = ['-m', 'mcp_server_time'], safe = ['*'] }}", python());
    let legwork = legwork!().config(&config).replies([calls, Reply::say("Done.")]).start().await;
    legwork.create_agent(agent("clock", "time/*")).await;
    let run = legwork.launch(Task { agent_id: "clock".into(), ..task("Noon in Tokyo") }).await;
    let told = results(&legwork, &run.id).await;
    assert!(told[0].output.contains("T21:00:00+09:00"), "{:?}", told[0]);
    assert_error(&told[1], "Mars/Olympus");
    assert_error(&told[2], "\"source_timezone\" is a required");
}

fn git(folder: &Path, arguments: &str) -> String {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    let output = Command::new("git").current_dir(folder).args(identity).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs Git, and Python with mcp-server-git"]
async fn the_triage_example_works_with_the_official_git_server() {
    let log = Reply::tool("git__git_log", json!({ "repo_path": "." }));
    let branch = Reply::tool("git__git_create_branch", json!({ "repo_path": ".", "branch_name": "hotfix/1" }));
    let path = format!("{}:{}", Path::new(&python()).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let builder = legwork!().env("PATH", path).config(&example("incident-triage.toml"));
    let legwork = builder.replies([log, branch, Reply::complete("Done.")]).start().await;
    let folder = legwork.folder();
    for command in ["init", "commit --allow-empty -m Good", "commit --allow-empty -m Shrink-the-pool"] {
        git(folder, command);
    }
    triage_agent(&legwork).await;
    let run = legwork.launch_id(&apply(&legwork, "incident-triage.md").await.id).await;
    let approval = pending_approval(&legwork, &run.id).await;
    assert_eq!(git(folder, "branch --list hotfix/*"), "");
    resolve(&legwork, &run.id, &approval, true, "").await.unwrap();
    let told = results(&legwork, &run.id).await;
    assert!(told[0].output.contains("Shrink-the-pool") && !told[1].is_error, "{told:?}");
    assert_eq!(git(folder, "log --format=%s hotfix/1"), "Shrink-the-pool\nGood\n");
}
