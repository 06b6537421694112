//! What Prometheus is shown.

use std::collections::BTreeSet;

use legwork_proto::task::GetCallerRequest;
use legwork_testkit::{ClientExt, Reply, eventually, legwork, task};

use crate::{PRIVATE, assert_discreet, manual, private_replies};

async fn scrape(url: &str) -> reqwest::Result<String> {
    let client = legwork_common::http::client().no_proxy().build()?;
    client.get(format!("{url}/metrics")).send().await?.error_for_status()?.text().await
}

fn sample(scraped: &str, series: &str) -> Option<f64> {
    scraped.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

#[tokio::test]
async fn the_metrics_add_up_to_the_runs_and_are_those_of_the_manual() {
    let legwork = legwork!().replies(private_replies()).start().await;
    let usage = legwork.run(task(PRIVATE)).await.usage.unwrap();
    legwork.model.set_script(|_| Reply::http_error(400, PRIVATE));
    legwork.run(task(PRIVATE)).await;
    legwork.with_key(PRIVATE).system().get_caller(GetCallerRequest {}).await.unwrap_err();

    let scraped = scrape(legwork.server.console_url()).await.unwrap();
    for (series, expected) in [
        (r#"legwork_runs_total{state="SUCCEEDED",reason=""}"#, 1.0),
        (r#"legwork_runs_total{state="FAILED",reason="MODEL_ERROR"}"#, 1.0),
        (r#"legwork_tokens_total{direction="input"}"#, usage.input_tokens as f64),
        (r#"legwork_tokens_total{direction="output"}"#, usage.output_tokens as f64),
        ("legwork_cost_nanodollars_total", (usage.cost_usd() * 1e9).round()),
        (r#"legwork_queue_wait_seconds_bucket{le="3600"}"#, 2.0),
        (r#"legwork_model_call_seconds_bucket{le="3600"}"#, 3.0),
        ("legwork_model_faults_total", 1.0),
        ("legwork_recall_seconds_count", 1.0),
        (r#"legwork_calls_refused_total{code="Unauthenticated"}"#, 1.0),
    ] {
        assert_eq!(sample(&scraped, series), Some(expected), "{series} in\n{scraped}");
    }
    assert_discreet(&legwork, &scraped);

    let manual = manual();
    let listed = manual.lines().filter(|line| line.starts_with("| `legwork_"));
    let listed: BTreeSet<_> = listed.filter_map(|line| line.split(['`', '{']).nth(1)).collect();
    let served = scraped.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()).collect();
    assert_eq!(listed, served);
}

#[tokio::test]
async fn the_gauges_show_a_queue_behind_a_full_worker() {
    let legwork = legwork!().flag("--max-runs", 1).replies([Reply::silence()]).start().await;
    for _ in 0..3 {
        legwork.launch(task("Wait")).await;
    }
    eventually("one run held and two queued", async || {
        let scraped = scrape(legwork.server.console_url()).await.unwrap();
        (sample(&scraped, "legwork_runs_held")? == 1.0 && sample(&scraped, "legwork_queue_depth")? == 2.0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_memory_service_apart_is_scraped_on_its_own_port_and_the_public_port_is_not() {
    let legwork = legwork!().apart().replies(private_replies()).start().await;
    legwork.run(task("Tides")).await;
    assert_eq!(sample(&scrape(legwork.memory_url()).await.unwrap(), "legwork_recall_seconds_count"), Some(1.0));
    scrape(legwork.url()).await.unwrap_err();
}
