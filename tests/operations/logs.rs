//! The log's two forms, and what stays out of it.

use legwork_proto::task::{GetCallerRequest, run::State};
use legwork_testkit::{ClientExt, Reply, legwork, task};
use serde_json::Value;

use crate::{PRIVATE, assert_discreet, private_replies};

#[tokio::test]
async fn json_logs_are_one_object_a_line() {
    let legwork = legwork!().env("LEGWORK_LOG_FORMAT", "json").start().await;
    let log = legwork.server.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let about_key = lines.iter().find(|line| line["message"].as_str().unwrap().contains("admin key")).unwrap();
    assert_eq!(about_key["level"], "INFO");
    assert!(about_key["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
}

#[tokio::test]
async fn the_most_detailed_log_holds_no_key_and_no_text() {
    let mut legwork = legwork!().env("LEGWORK_LOG", "warn,legwork=trace").replies(private_replies()).start().await;
    assert_eq!(legwork.run(task(PRIVATE)).await.state(), State::Succeeded);
    legwork.model.set_script(|_| Reply::http_error(400, format!("cannot process {PRIVATE}")));
    assert_eq!(legwork.run(task(PRIVATE)).await.state(), State::Failed);
    legwork.with_key(PRIVATE).system().get_caller(GetCallerRequest {}).await.unwrap_err();
    legwork.server.terminate().await;
    let log = legwork.server.log();
    assert!(log.contains("INFO") && !log.contains('\x1b'), "a file gets plain lines: {log:?}");
    assert_discreet(&legwork, &log);
}

#[tokio::test]
async fn a_bad_filter_or_collector_address_is_named() {
    let mut legwork = legwork!().launcher().await;
    assert!(legwork.cli(&["serve", "--log", "legwork=loud"]).await.failed().contains("--log"));
    legwork.variables.insert("OTEL_EXPORTER_OTLP_ENDPOINT".into(), "127.0.0.1:1".into());
    assert!(legwork.cli(&["serve"]).await.failed().contains("OTEL_EXPORTER_OTLP"));
}
