//! Keeps what the `metrics` macros record, for Prometheus.

use std::{sync::OnceLock, thread, time::Duration};

use http::{HeaderValue, Response, header::CONTENT_TYPE};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};

/// From a keyword recall to an hour in the queue.
const SECONDS: [f64; 18] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 600.0, 3600.0];
const COUNTS: [f64; 10] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0];
const FOLDING_INTERVAL: Duration = Duration::from_secs(5);

static RECORDED: OnceLock<PrometheusHandle> = OnceLock::new();

pub(super) fn install() -> anyhow::Result<()> {
    let builder = PrometheusBuilder::new().set_buckets(&COUNTS)?;
    let handle = builder.set_buckets_for_metric(Matcher::Suffix("_seconds".into()), &SECONDS)?.install_recorder()?;
    let recorded = RECORDED.get_or_init(|| handle);
    // A histogram keeps each sample until it is folded into the buckets, which otherwise only a scrape does.
    thread::Builder::new().name("metrics".into()).spawn(|| {
        loop {
            thread::sleep(FOLDING_INTERVAL);
            recorded.run_upkeep();
        }
    })?;
    Ok(())
}

/// This process's metrics, in Prometheus's text format.
fn metrics_text() -> String {
    RECORDED.get().map(PrometheusHandle::render).unwrap_or_default()
}

/// The answer to a scrape.
pub fn metrics_response() -> Response<String> {
    let mut response = Response::new(metrics_text());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    response
}
