//! Long runs in small windows. The scripted server refuses unpaired calls and changed thinking.

use std::sync::atomic::{AtomicUsize, Ordering};

use legwork_proto::task::{failure::Reason, run_event::Kind};
use legwork_testkit::{Builder, ClientExt, Dialect, Legwork, Reply, in_order, json, legwork, task};

use crate::*;

/// Reads one long memory 30 times, which is about 60,000 tokens.
async fn read_at_length(builder: Builder) -> (Legwork, Vec<Kind>) {
    let legwork = builder.start().await;
    legwork.model.set_window(8_000);
    let id = legwork.remember(&"A long note. ".repeat(600)).await.id;
    let replies = AtomicUsize::new(0);
    legwork.model.set_script(move |_| match replies.fetch_add(1, Ordering::Relaxed) {
        ..30 => Reply::new().thinking("Once more.").call("read_memory", json!({"id": id})),
        _ => Reply::complete(format!("Read it [#{id}].")),
    });
    let agent = legwork.create_agent(Agent { max_iterations: Some(40), ..agent("reader") }).await;
    let run = legwork.run(task_for(&agent, "Read")).await;
    assert_succeeded(&run);
    assert!(legwork.model.requests().iter().all(|request| request.title() == "Read"));
    let kinds = legwork.kinds(&run.id).await;
    assert!(!of!(kinds, Kind::ContextFitted).is_empty());
    (legwork, kinds)
}

#[tokio::test]
async fn a_long_run_is_fitted_to_a_known_window_before_the_provider_objects() {
    for dialect in [Dialect::Messages, Dialect::Responses, Dialect::Chat] {
        let window = format!("[models.\"{}\"]\ncontext_window = 8000", dialect.model());
        let (legwork, _) = read_at_length(legwork!().dialect(dialect).config(&window)).await;
        assert_eq!(legwork.model.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn a_long_run_learns_an_unknown_window_from_the_providers_error() {
    let (legwork, kinds) = read_at_length(legwork!()).await;
    assert_eq!((legwork.model.refusals().len(), discards(&kinds).len()), (1, 1));
}

#[tokio::test]
async fn a_task_that_is_larger_than_the_window_fails_and_is_never_cut() {
    let legwork = legwork!().start().await;
    legwork.model.set_window(8_000);
    assert_failed(&legwork.run(Task { body: "word ".repeat(19_000), ..task("Huge") }).await, Reason::ContextOverflow);
    assert!(legwork.model.requests().is_empty());
}

#[tokio::test]
async fn an_output_cap_that_overflows_is_lowered_whatever_faults_come_with_it() {
    let overflow =
        || Reply::http_error(400, "input length and `max_tokens` exceed context limit: 3000 + 16000 > 18000");
    let overload = || Reply::http_error(529, "Overloaded");
    for [first, second] in [[overload(), overflow()], [overflow(), overload()]] {
        let legwork = legwork!().script(in_order([first, second, Reply::complete("Done.")])).start().await;
        assert_succeeded(&legwork.run(task("Tight")).await);
    }
}
