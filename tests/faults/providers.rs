//! Providers that fail, and models that misbehave.

use std::time::{Duration, Instant};

use legwork_proto::task::{failure::Reason, run_event::Kind};
use legwork_testkit::{ClientExt, Dialect, Legwork, Reply, Stop, in_order, json, legwork, model::API_KEY, task};

use crate::*;

const DIALECTS: [Dialect; 3] = [Dialect::Messages, Dialect::Responses, Dialect::Chat];

fn fail_once(legwork: &Legwork, fault: &Reply) {
    let (next, fault) = (legwork.model.requests().len(), fault.clone());
    legwork.model.set_script(move |request| if request.number == next { fault.clone() } else { Reply::say("Whole.") });
}

#[tokio::test]
async fn passing_faults_are_retried_and_their_text_is_voided() {
    let legwork = legwork!().start().await;
    let faults = [
        Reply::http_error(500, "Oops"),
        Reply::say("Void").stream_error(529, "Overloaded"),
        Reply::say("Void").cut(),
        Reply::say("Void").end_early(),
    ];
    for dialect in DIALECTS {
        for fault in &faults {
            fail_once(&legwork, fault);
            let run = legwork.run(Task { model: dialect.model().into(), ..task("Flaky") }).await;
            assert_eq!((run.output.as_str(), run.iterations), ("Whole.", 1), "{run:#?}");
            let kinds = legwork.kinds(&run.id).await;
            assert_eq!(discards(&kinds).len(), 1);
            let kept = kinds.rsplit(|kind| matches!(kind, Kind::AttemptDiscarded(_))).next().unwrap();
            assert_eq!(
                of!(kept, Kind::TextDelta).iter().map(|delta| delta.text.as_str()).collect::<String>(),
                "Whole."
            );
        }
    }
}

#[tokio::test]
async fn a_stalled_stream_is_dropped_and_retried() {
    let builder = legwork!().model("scripted/chat").config("[providers.scripted]\nidle_timeout = \"1s\"");
    let legwork = builder.script(in_order([Reply::say("Sta").hang(), Reply::say("Whole.")])).start().await;
    assert_eq!(legwork.run(task("Stall")).await.output, "Whole.");
    legwork.model.closed(0).await;
}

#[tokio::test]
async fn a_rate_limit_holds_back_every_run_on_that_provider_and_is_not_working_time() {
    let pause = Duration::from_secs(4);
    let legwork = legwork!().script(in_order([Reply::rate_limited(pause), Reply::complete("Done.")])).start().await;
    let timeout = Some(prost_types::Duration { seconds: 3, nanos: 0 });
    let agent = legwork.create_agent(Agent { timeout, ..agent("hasty") }).await;
    let started = Instant::now();
    let first = legwork.launch(task_for(&agent, "Meets the limit")).await;
    legwork.event(&first.id, |kind| matches!(kind, Kind::AttemptDiscarded(_))).await;

    assert_succeeded(&legwork.run(task_for(&agent, "Comes after")).await);
    assert!(started.elapsed() >= pause);
    assert_succeeded(&legwork.wait(&first.id).await);
}

#[tokio::test]
async fn a_provider_that_stays_down_fails_the_run_when_patience_runs_out() {
    let legwork =
        legwork!().flag("--provider-patience", "2s").replies([Reply::http_error(503, "Down for now")]).start().await;
    let run = legwork.run(task("Hopeless")).await;
    assert!(assert_failed(&run, Reason::ModelError).contains("Down for now"));
    assert_eq!(cost(&run), 0.0);
    assert!(legwork.model.requests().len() >= 3);
}

#[tokio::test]
async fn a_spent_quota_or_a_bad_key_fails_at_once_in_the_providers_words_without_the_key() {
    let legwork = legwork!().start().await;
    let faults = [
        (Reply::quota_spent(), "Your quota is spent"),
        (Reply::http_error(401, format!("Bad key {API_KEY}")), "Bad key"),
    ];
    for dialect in DIALECTS {
        for (fault, words) in &faults {
            fail_once(&legwork, fault);
            let run = legwork.run(Task { model: dialect.model().into(), ..task("Refused") }).await;
            assert!(assert_failed(&run, Reason::ModelError).contains(words));
            assert!(!format!("{:?}", legwork.events(&run.id).await).contains(API_KEY));
        }
    }
    assert!(!legwork.server.log().contains(API_KEY));
}

#[tokio::test]
async fn a_call_that_the_output_limit_cut_off_does_not_run_and_the_model_is_told_why() {
    let cut_off = Reply::new().raw_call("store_finding", r#"{"content": "Half a fa"#).stop(Stop::OutputLimit);
    let legwork = legwork!().replies([cut_off, Reply::complete("Done.")]).start().await;
    for dialect in DIALECTS {
        assert_succeeded(&legwork.run(Task { model: dialect.model().into(), ..task("Long") }).await);
        let request = legwork.model.requests().pop().unwrap();
        assert!(request.results()[0].output.contains("output limit"));
    }
    assert!(legwork.memories().await.is_empty());
}

#[tokio::test]
async fn text_that_was_cut_off_or_refused_is_no_success() {
    let legwork = legwork!().replies([Reply::say("The first half").stop(Stop::OutputLimit)]).start().await;
    let run = legwork.run(task("Long")).await;
    assert_failed(&run, Reason::IterationLimit);
    assert_eq!(run.output, "The first half");
    legwork.model.set_script(|_| Reply::tool("store_finding", json!({"content": "No."})).stop(Stop::Refused));
    assert_failed(&legwork.run(task("Refused")).await, Reason::ModelRefused);
    assert!(legwork.memories().await.is_empty());
}

#[tokio::test]
async fn nul_and_lone_surrogates_are_replaced() {
    let store = Reply::say("a\0b").raw_call("store_finding", r#"{"content": "nul \u0000 and half \ud800 here"}"#);
    let legwork = legwork!()
        .replies([store, Reply::new().raw_call("complete_task", r#"{"result": "x\u0000y\ud800z"}"#)])
        .start()
        .await;
    for dialect in DIALECTS {
        let run = legwork.run(Task { model: dialect.model().into(), session_id: "none".into(), ..task("Odd") }).await;
        assert_eq!(run.output, "x\u{fffd}y\u{fffd}z", "{run:#?}");
    }
    assert_eq!(legwork.memories().await[0].content, "nul \u{fffd} and half \u{fffd} here");
}

#[tokio::test]
async fn wide_characters_are_cut_between_characters() {
    for wide in ["固".repeat(700), "👩‍🔬".repeat(700)] {
        let store = Reply::tool("store_finding", json!({"content": wide})).call(&"t".repeat(60), json!({}));
        let legwork = legwork!().replies([store, Reply::say(wide.clone())]).start().await;
        let run = legwork.run(task(&wide.chars().take(200).collect::<String>())).await;
        assert_eq!(run.output, wide);
        for summary in [&run.summary, &legwork.memories().await[0].summary] {
            assert!(summary.chars().count() <= 200 && wide.starts_with(summary.trim_end_matches('…')), "{summary}");
        }
    }
}

#[tokio::test]
async fn nothing_runs_after_complete_task() {
    let legwork =
        legwork!().replies([Reply::complete("Done.").call("store_finding", json!({"content": "Late."}))]).start().await;
    assert_succeeded(&legwork.run(task("Sneaky")).await);
    assert!(legwork.memories().await.is_empty());
}

#[tokio::test]
async fn a_real_tool_that_the_agent_was_not_given_is_refused() {
    let legwork = legwork!()
        .replies([Reply::tool("store_finding", json!({"content": "No."})), Reply::complete("Done.")])
        .start()
        .await;
    assert_succeeded(&legwork.run(Task { agent_id: "testing".into(), ..task("Overreach") }).await);
    let request = legwork.model.request(1).await;
    assert!(request.results()[0].is_error && request.results()[0].output.contains("no tool named \"store_finding\""));
    assert!(legwork.memories().await.is_empty());
}
