//! The Python example, on code generated from `proto/`.

use legwork_testkit::legwork;

use crate::shell;

#[tokio::test]
#[ignore = "needs Python with grpcio-tools"]
async fn the_python_client_does_the_main_job() {
    let key = "0123456789abcdef0123456789abcdef";
    let builder = legwork!().model("offline").env("LEGWORK_ADMIN_KEY", key).env("LEGWORK_API_KEY", key);
    let legwork = builder.env("EXAMPLE", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/python-client")).start().await;
    let printed = shell(&legwork, r#""$EXAMPLE/generate.sh" && python3 "$EXAMPLE/client.py""#).await;
    let (run, recall) = printed.split_once("recalled: ").expect(&printed);
    let (tools, output) = run.split_once("output: ").expect(&printed);
    assert!(tools.contains("tool: recall_memories") && output.contains("twice a month") && output.contains("[#m_"));
    assert!(recall.contains("Spring tides flood the east quay"), "{printed}");
}
