//! `legwork mcp`, with the official Python client.

use legwork_testkit::{ClientExt, Output, Reply, legwork};
use tokio::process::Command;

use crate::in_repository;

#[tokio::test]
#[ignore = "needs LEGWORK_TEST_PYTHON, a Python with the package `mcp`"]
async fn the_official_client_lists_and_calls_the_tools() {
    let legwork = legwork!().replies([Reply::complete("Cells got cheaper.")]).start().await;
    let mut client = Command::new(std::env::var("LEGWORK_TEST_PYTHON").expect("LEGWORK_TEST_PYTHON"));
    client.arg(in_repository("tests/cli/mcp_client.py")).arg(env!("CARGO_BIN_EXE_legwork"));
    Output::of(client.env_clear().envs(&legwork.variables).current_dir(legwork.folder())).await.succeeded();
    assert_eq!(legwork.memories().await[0].content, "The depot is in Bern.");
    assert_eq!(legwork.model.request(0).await.title(), "Prices");
}
