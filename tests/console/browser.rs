//! The console in headless Chromium. This side scripts the model; `browser.py` is the user.

use std::{env, process::Stdio};

use legwork_testkit::{ClientExt, Gate, Reply, WebhookServer, by_step, json, legwork};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::start_with_ops;

const SCRIPT_TAG: &str = "<script>window.ran = true</script>";

#[tokio::test]
#[ignore = "needs chromium, and LEGWORK_TEST_PYTHON naming a Python with playwright"]
async fn a_user_launches_watches_approves_and_follows_a_citation() {
    let (legwork, server) = start_with_ops(legwork!()).await;
    let memory = legwork.remember(&format!("The gateway restarts in a minute. {SCRIPT_TAG}")).await;
    let (images, first, second) = (WebhookServer::start().await, Gate::new(), Gate::new());
    let result = format!("**Restarted** [#{}].\n\n{SCRIPT_TAG}\n\n![chart]({})", memory.id, images.at("/chart.png"));
    legwork.model.set_script(by_step([
        Reply::say("One, ")
            .wait(&first)
            .text("two, ")
            .wait(&second)
            .text("three.")
            .call("recall_memories", json!({ "query": "gateway" })),
        Reply::tool("ops__restart", json!({ "service": "gateway" })),
        Reply::complete(result),
    ]));

    let mut user = Command::new(env::var("LEGWORK_TEST_PYTHON").expect("LEGWORK_TEST_PYTHON"))
        .args(["-u", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/console/browser.py")])
        .args([legwork.server.console_url(), SCRIPT_TAG])
        .env("LEGWORK_API_KEY", legwork.admin_key())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    // Each line says that the user has seen all that the model has sent so far.
    let mut lines = BufReader::new(user.stdout.take().unwrap()).lines();
    for gate in [first, second] {
        assert_eq!(lines.next_line().await.unwrap().as_deref(), Some("go on"));
        gate.open();
    }
    assert!(user.wait().await.unwrap().success());
    assert_eq!(server.calls("restart"), [json!({ "service": "gateway" })]);
    assert!(images.deliveries().is_empty(), "the result's image was loaded");
}
