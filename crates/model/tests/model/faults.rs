//! Providers that fail.

use std::time::Duration;

use legwork_model::{Fault, ModelError};
use legwork_testkit::{Dialect, Reply, WebhookServer, json, model::API_KEY};

use crate::{ask, model_at, question, scripted};

const PASSING: Fault = Fault::Passing { retry_after: None };

async fn failure(dialect: Dialect, reply: Reply) -> ModelError {
    let (_server, model) = scripted(dialect, [reply]).await;
    ask(&model, &question()).await.unwrap_err()
}

#[tokio::test]
async fn error_statuses_are_sorted_into_passing_and_permanent() {
    let after = |millis| Fault::Passing { retry_after: Some(Duration::from_millis(millis)) };
    let error = |status| Reply::http_error(status, "Their words");
    let mut cases = vec![
        (error(429).header("retry-after", "7"), after(7_000)),
        (error(503).header("retry-after", "7").header("retry-after-ms", "250"), after(250)),
        (error(503).header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"), after(0)),
        (error(503).header("retry-after", "1e99"), after(3_600_000)),
        (error(503).header("retry-after", "NaN"), PASSING),
        (error(500).header("x-should-retry", "false"), Fault::Permanent),
        (error(400).header("x-should-retry", "true"), PASSING),
        (Reply::http(502, "<html>Their words</html>"), PASSING),
        (Reply::http(200, r#"{"error": {"code": 402, "message": "Their words"}}"#), Fault::Permanent),
    ];
    cases.extend([408, 409, 429, 500, 529].map(|status| (error(status), PASSING)));
    cases.extend([400, 401, 402, 403, 404].map(|status| (error(status), Fault::Permanent)));
    for dialect in Dialect::ALL {
        for (reply, kind) in &cases {
            let error = failure(dialect, reply.clone()).await;
            assert_eq!((&error.kind, error.usage), (kind, None), "{reply:?}");
            assert!(error.message.contains("Their words"), "{error}");
        }
        assert_eq!(failure(dialect, Reply::quota_spent()).await.kind, Fault::Permanent);
    }
}

#[tokio::test]
async fn a_broken_stream_may_be_tried_again() {
    let begun = || Reply::say("Half").usage(100, 10);
    for dialect in Dialect::ALL {
        for reply in [begun().cut(), begun().end_early(), begun().stream_error(529, "Busy"), begun().event("{oops")] {
            let error = failure(dialect, reply).await;
            let reported = if dialect == Dialect::Messages { 100 } else { 0 };
            assert_eq!((error.kind, error.usage.map(|usage| usage.input_tokens)), (PASSING, Some(reported)));
        }
        assert_eq!(failure(dialect, begun().stream_error(400, "No")).await.kind, Fault::Permanent);
    }
}

#[tokio::test]
async fn a_silent_provider_times_out() {
    for reply in [Reply::silence(), Reply::say("Half").hang()] {
        let (server, _) = scripted(Dialect::Chat, [reply]).await;
        let model = model_at(server.url(), Dialect::Chat, API_KEY, "idle_timeout = '200ms'");
        let error = ask(&model, &question()).await.unwrap_err();
        assert!(error.kind == PASSING && error.message.contains("nothing arrived for 200ms"), "{error}");
    }
}

#[tokio::test]
async fn overflow_is_recognised_with_its_window() {
    for dialect in Dialect::ALL {
        let (server, model) = scripted(dialect, [Reply::new()]).await;
        server.set_window(5);
        let window = (dialect != Dialect::Responses).then_some(5);
        assert_eq!(ask(&model, &question()).await.unwrap_err().kind, Fault::Overflow { window });
    }
    for body in [
        json!({"error": {"code": 400, "type": "exceed_context_size_error", "message": "Too long", "n_ctx": 4096}}),
        json!({"object": "error", "message": "This model's maximum context length is 4,096 tokens."}),
        json!([{"error": {"message": "The count (9000) exceeds the maximum number of tokens allowed (4096)."}}]),
    ] {
        let error = failure(Dialect::Chat, Reply::http(400, body.to_string())).await;
        assert_eq!(error.kind, Fault::Overflow { window: Some(4_096) }, "{body}");
    }
}

#[tokio::test]
async fn an_oversized_reply_is_refused() {
    let long = "x".repeat((1 << 20) + 1);
    for dialect in Dialect::ALL {
        for reply in [Reply::say(&long), Reply::new().raw_call("look", &long)] {
            let error = failure(dialect, reply).await;
            assert!(error.kind == Fault::Permanent && error.message.contains("1 MiB"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_rate_limit_pauses_every_call_to_that_provider() {
    let (server, model) = scripted(Dialect::Messages, [Reply::rate_limited(Duration::from_secs(120))]).await;
    let config = format!("[providers.anthropic]\nbase_url = '{}'", server.url());
    let models = crate::models(&config, &[("ANTHROPIC_API_KEY", API_KEY)]).unwrap();
    ask(&models.resolve(model.name()).unwrap(), &question()).await.unwrap_err();
    let sibling = models.resolve("anthropic/another").unwrap();
    assert!(!sibling.is_ready() && models.resolve("ollama/local").unwrap().is_ready());
    assert!(tokio::time::timeout(Duration::from_millis(20), sibling.ready()).await.is_err());

    let (_server, model) = scripted(Dialect::Messages, [Reply::rate_limited(Duration::from_millis(50))]).await;
    ask(&model, &question()).await.unwrap_err();
    model.ready().await;
    assert!(model.is_ready());
}

#[tokio::test]
async fn the_key_goes_to_no_message_and_no_other_address() {
    let elsewhere = WebhookServer::start().await;
    for dialect in Dialect::ALL {
        let (server, model) = scripted(dialect, [Reply::http(307, "").header("location", elsewhere.url())]).await;
        assert_eq!(ask(&model, &question()).await.unwrap_err().kind, Fault::Permanent);
        assert!(model.probe().await.unwrap().contains("answers and lists"));

        let wrong = model_at(server.url(), dialect, "wrong-key-1234", "");
        for message in [ask(&wrong, &question()).await.unwrap_err().message, wrong.probe().await.unwrap_err()] {
            assert!(message.ends_with("Incorrect API key provided: [key]"), "{message}");
        }
    }
    assert!(elsewhere.deliveries().is_empty());
}
