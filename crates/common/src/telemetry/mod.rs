//! Logs, metrics and traces. None of them may hold a key, a prompt or a memory's text.

mod metrics;
mod traces;

use std::io::{IsTerminal, stderr};

use anyhow::Context;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::{EnvFilter, Layer, layer::SubscriberExt, util::SubscriberInitExt};

pub use self::{
    metrics::metrics_response,
    traces::{continue_trace, mark_failed, traceparent},
};

pub struct Settings<'a> {
    /// In `RUST_LOG`'s syntax.
    pub log_filter: &'a str,
    pub json_logs: bool,
    /// Keep metrics, and export traces if the standard `OTEL_…` variables name a collector.
    pub is_server: bool,
}

/// Dropping it sends the last spans.
#[must_use]
pub struct Telemetry(Option<SdkTracerProvider>);

/// Logs go to stderr. Call it once.
pub fn start(settings: Settings) -> anyhow::Result<Telemetry> {
    let filter =
        EnvFilter::try_new(settings.log_filter).context("--log must be a filter such as `warn,legwork=debug`")?;
    let logs = tracing_subscriber::fmt::layer().with_writer(stderr).with_ansi(stderr().is_terminal());
    let logs =
        if settings.json_logs { logs.json().flatten_event(true).with_span_list(false).boxed() } else { logs.boxed() };
    let mut provider = None;
    if settings.is_server {
        metrics::install()?;
        provider = traces::provider().context("cannot export traces; check the OTEL_EXPORTER_OTLP_… variables")?;
    }
    tracing_subscriber::registry()
        .with(logs.with_filter(filter))
        .with(provider.as_ref().map(traces::layer))
        .try_init()?;
    Ok(Telemetry(provider))
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.iter().for_each(traces::finish);
    }
}
