//! Exports Legwork's spans over OTLP, and carries a trace between processes as a W3C `traceparent`.
//!
//! The spans are at the debug level, so without a collector each costs one comparison.

use std::{collections::HashMap, env, time::Duration};

use legwork_proto::TRACE_HEADER;
use opentelemetry::{
    Context, KeyValue,
    propagation::TextMapPropagator,
    trace::{Status, TracerProvider},
};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};

/// A collector that is down delays stopping by no more.
const LAST_EXPORT: Duration = Duration::from_secs(2);

pub(super) fn provider() -> anyhow::Result<Option<SdkTracerProvider>> {
    let set = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let endpoint = set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(|| set("OTEL_EXPORTER_OTLP_ENDPOINT"));
    let disabled = set("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let Some(endpoint) = endpoint.filter(|_| !disabled) else { return Ok(None) };
    let has_scheme = endpoint.starts_with("http://") || endpoint.starts_with("https://");
    anyhow::ensure!(has_scheme, "the collector's address must begin with http:// or https://");

    crate::http::install_crypto();
    let exporter = SpanExporter::builder().with_http().build()?;
    let resource = Resource::builder()
        .with_service_name(set("OTEL_SERVICE_NAME").unwrap_or_else(|| "legwork".into()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    Ok(Some(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build()))
}

/// Takes neither events nor other crates' spans, since those may quote what passes through them.
pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(provider: &SdkTracerProvider) -> impl Layer<S> + use<S> {
    let ours = filter_fn(|site| site.is_span() && site.target().starts_with("legwork"));
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("legwork"))
        .with_location(false)
        .with_target(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_filter(ours.with_max_level_hint(Level::DEBUG))
}

pub(super) fn finish(provider: &SdkTracerProvider) {
    if let Err(error) = provider.shutdown_with_timeout(LAST_EXPORT) {
        tracing::warn!(%error, "the last spans were not exported");
    }
}

/// Names the current span, if traces are on.
pub fn traceparent() -> Option<String> {
    let mut fields = HashMap::new();
    Context::map_current(|context| TraceContextPropagator::new().inject_context(context, &mut fields));
    fields.remove(TRACE_HEADER)
}

/// Makes `span`, which must not have been entered, a child of that one. If it is malformed, a new trace begins.
pub fn continue_trace(span: &Span, traceparent: Option<&str>) {
    let Some(traceparent) = traceparent.filter(|_| !span.is_disabled()) else { return };
    let fields = HashMap::from([(TRACE_HEADER.to_owned(), traceparent.to_owned())]);
    // It fails where only the log wants the span.
    let _ = span.set_parent(TraceContextPropagator::new().extract(&fields));
}

/// `kind` is a fixed word, never an error's message.
pub fn mark_failed(span: &Span, kind: &'static str) {
    span.set_status(Status::error(kind));
}
