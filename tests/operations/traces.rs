//! Traces, as a collector receives them.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, routing::post};
use legwork_proto::task::{CreateTaskRequest, run::State};
use legwork_testkit::{Builder, ClientExt, Legwork, Reply, WebhookServer, by_step, eventually, legwork, task};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    trace::v1::{Span, status::StatusCode},
};
use prost::Message;
use tokio::net::TcpListener;

use crate::{PRIVATE, assert_discreet, postgres, private_replies};

const TRACE: [u8; 16] = [0xab; 16];
const TRACEPARENT: &str = "00-abababababababababababababababab-cdcdcdcdcdcdcdcd-01";
const LAUNCH: &str = "legwork.task.v1.TaskService/CreateTask";

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<ExportTraceServiceRequest>>>);

impl Collector {
    async fn behind(builder: Builder) -> (Self, Legwork) {
        let (collector, listener) = (Self::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let exports = collector.0.clone();
        let receive = async move |body: Bytes| exports.lock().unwrap().push(Message::decode(body).unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(receive))).into_future());
        let builder = builder.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).env("OTEL_BSP_SCHEDULE_DELAY", 50);
        (collector, builder.replies(private_replies()).apart().start().await)
    }

    fn spans(&self) -> Vec<Span> {
        let resources = self.0.lock().unwrap().clone().into_iter().flat_map(|export| export.resource_spans);
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }

    /// Waits for the client's trace to hold the whole of [`private_replies`].
    async fn await_whole_run(&self) {
        let expected = [
            "run > model",
            "run > model",
            "run > model",
            "run > tool > legwork.memory.v1.MemoryService/Recall",
            "run > tool > legwork.memory.v1.MemoryService/StoreFinding",
            "run > tool failed > legwork.memory.v1.MemoryService/GetMemory failed",
        ];
        eventually("the whole trace", async || (self.leaves() == expected).then_some(())).await
    }

    /// The paths from the launch to each span without children.
    fn leaves(&self) -> Vec<String> {
        let spans: Vec<_> = self.spans().into_iter().filter(|span| span.trace_id == TRACE).collect();
        let launches = spans.iter().filter(|span| span.name == LAUNCH && span.parent_span_id == [0xcd; 8]);
        let mut paths: Vec<_> = launches.flat_map(|launch| paths_below(launch, &spans)).collect();
        paths.sort();
        paths
    }
}

fn paths_below(parent: &Span, spans: &[Span]) -> Vec<String> {
    let mut paths = Vec::new();
    for span in spans.iter().filter(|span| span.parent_span_id == parent.span_id) {
        let failed = span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error);
        let name = format!("{}{}", span.name, if failed { " failed" } else { "" });
        let below = paths_below(span, spans);
        paths.extend(below.iter().map(|path| format!("{name} > {path}")));
        paths.extend(below.is_empty().then_some(name));
    }
    paths
}

async fn launch_in(legwork: &Legwork, traceparent: &str) -> String {
    let mut request =
        tonic::Request::new(CreateTaskRequest { task: Some(task(PRIVATE)), launch: true, ..Default::default() });
    request.metadata_mut().insert("traceparent", traceparent.parse().unwrap());
    legwork.admin.tasks().create_task(request).await.unwrap().into_inner().latest_run_id
}

/// Takes the only slot, and launches the traced run behind it.
async fn queue_in_trace(legwork: &Legwork) -> String {
    let usual = by_step(private_replies());
    legwork.model.set_script(move |request| if request.title() == "Block" { Reply::silence() } else { usual(request) });
    legwork.launch(task("Block")).await;
    let run_id = launch_in(legwork, TRACEPARENT).await;
    assert_eq!(legwork.get_run(&run_id).await.state(), State::Queued);
    run_id
}

#[tokio::test]
async fn a_trace_leads_from_the_client_through_the_model_into_memory_and_holds_no_text() {
    let (collector, legwork) = Collector::behind(legwork!()).await;
    let run_id = launch_in(&legwork, TRACEPARENT).await;
    collector.await_whole_run().await;
    let exported = format!("{:?}", collector.0.lock().unwrap());
    assert!(exported.contains(&run_id) && exported.contains("recall_memories") && !exported.contains("grpc.health"));
    assert_discreet(&legwork, &exported);
    assert!(legwork.model.requests().iter().all(|request| !request.headers.contains_key("traceparent")));
}

#[tokio::test]
async fn a_queued_run_keeps_its_trace_over_a_restart() {
    let (collector, mut legwork) = Collector::behind(legwork!().flag("--max-runs", 1)).await;
    queue_in_trace(&legwork).await;
    legwork.server.terminate().await;
    legwork.server.set_flag("--max-runs", 2);
    legwork.restart().await;
    collector.await_whole_run().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn another_replica_continues_the_trace() {
    let (collector, legwork) = Collector::behind(legwork!().database(postgres().await).flag("--max-runs", 1)).await;
    queue_in_trace(&legwork).await;
    let _replica = legwork.replica().await;
    collector.await_whole_run().await;
}

#[tokio::test]
async fn a_malformed_traceparent_begins_a_new_trace_and_stopping_sends_the_last_spans() {
    let (collector, mut legwork) = Collector::behind(legwork!()).await;
    legwork.server.set_env("OTEL_BSP_SCHEDULE_DELAY", 3_600_000);
    legwork.restart().await;
    assert_eq!(legwork.wait(&launch_in(&legwork, "00-abab-nonsense").await).await.state(), State::Succeeded);
    assert!(legwork.server.terminate().await.success());
    let spans = collector.spans();
    let named = |name| spans.iter().find(|span| span.name == name).unwrap();
    assert!(named(LAUNCH).parent_span_id.is_empty());
    assert_eq!(named("run").parent_span_id, named(LAUNCH).span_id);
}

#[tokio::test]
async fn a_collector_that_refuses_is_logged_and_stops_no_run() {
    let collector = WebhookServer::with_statuses([400; 1_000]).await;
    let builder = legwork!().env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url()).env("OTEL_BSP_SCHEDULE_DELAY", 50);
    let legwork = builder.start().await;
    assert_eq!(legwork.run(task("Tides")).await.state(), State::Succeeded);
    eventually("a complaint", async || legwork.server.log().contains("ExportError").then_some(())).await;
}
