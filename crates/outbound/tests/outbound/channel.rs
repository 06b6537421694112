use std::time::Duration;

use axum::http::StatusCode;
use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use legwork_outbound::channel::{Format, Message, SendError, Target, new_secret, send};
use legwork_testkit::{Delivery, WebhookServer};
use serde_json::json;

use crate::allowing;

async fn send_to(url: &str, format: Format, secret: &str, text: &str) -> Result<(), SendError> {
    let message = Message {
        kind: "run.succeeded".into(),
        time: "2020-05-06T07:08:09Z".parse().unwrap(),
        headline: "Daily\ndigest".into(),
        text: text.into(),
        data: json!({ "output": text }),
    };
    send(&allowing("127.0.0.1"), Target { url, format, secret }, "d_1", &message).await
}

async fn received(format: Format, secret: &str, text: &str) -> Delivery {
    let site = WebhookServer::awaiting(async |_| "ok").await;
    send_to(&site.at("/hook?thread_id=7"), format, secret, text).await.unwrap();
    site.deliveries().remove(0)
}

#[tokio::test]
async fn a_webhook_is_signed_with_the_time_of_the_attempt() {
    let (secret, before) = (new_secret(), jiff::Timestamp::now().as_second());
    let request = received(Format::Webhook, &secret, "固").await;
    let header = |name| request.header(name);
    let expected = json!({ "type": "run.succeeded", "timestamp": "2020-05-06T07:08:09Z", "data": { "output": "固" } });
    assert_eq!((request.json(), header("webhook-id")), (expected, "d_1"));
    assert!(header("webhook-timestamp").parse::<i64>().unwrap() >= before);

    let mut mac = Hmac::<sha2::Sha256>::new_from_slice(&STANDARD.decode(&secret["whsec_".len()..]).unwrap()).unwrap();
    mac.update(format!("d_1.{}.{}", header("webhook-timestamp"), request.body).as_bytes());
    mac.verify_slice(&STANDARD.decode(header("webhook-signature").strip_prefix("v1,").unwrap()).unwrap()).unwrap();
}

#[tokio::test]
async fn chat_messages_notify_nobody_and_show_no_previews() {
    let slack = received(Format::Slack, "", "<!channel> <@U1> @here R&D").await.json();
    assert_eq!(slack["text"], "*Daily digest*\n\n&lt;!channel&gt; &lt;@U1&gt; @\u{200b}here R&amp;D");
    assert_eq!([&slack["unfurl_links"], &slack["unfurl_media"]], [false, false]);

    let discord = received(Format::Discord, "", "<@1> @everyone").await;
    let expected = "**Daily digest**\n\n<@1> @\u{200b}everyone";
    assert_eq!(discord.json(), json!({ "content": expected, "allowed_mentions": { "parse": [] }, "flags": 4 }));
    assert_eq!(discord.path, "/hook?thread_id=7&wait=true");
}

#[tokio::test]
async fn a_long_chat_message_is_cut_to_the_limit_and_says_so() {
    for (format, field, limit) in [(Format::Slack, "text", 40_000), (Format::Discord, "content", 2_000)] {
        for filler in ["固", "😀", "&"] {
            let body = received(format, "", &filler.repeat(limit)).await.json();
            let text = body[field].as_str().unwrap();
            assert!((limit - 2..=limit).contains(&text.encode_utf16().count()), "{format:?} {filler}");
            assert!(text.ends_with("The run has the whole text.)"));
        }
    }
}

#[tokio::test]
async fn failures_are_sorted_into_passing_and_permanent() {
    let site = WebhookServer::awaiting(async |request| {
        let status = StatusCode::from_bytes(request.query("status").unwrap().as_bytes()).unwrap();
        (status, [("retry-after", "7"), ("location", "/elsewhere")], "no_service")
    })
    .await;
    let cases = [(307, false, true), (404, false, true), (410, true, true), (429, false, false), (503, false, false)];
    for (status, for_webhooks, for_chat) in cases {
        for (format, permanent) in
            [(Format::Webhook, for_webhooks), (Format::Slack, for_chat), (Format::Discord, for_chat)]
        {
            let error =
                send_to(&site.at(&format!("/token?status={status}")), format, &new_secret(), "x").await.unwrap_err();
            assert_eq!((error.permanent, error.retry_after), (permanent, Some(Duration::from_secs(7))), "{error}");
            assert_eq!(error.message.contains("no_service"), format == Format::Slack && status != 307, "{error}");
        }
    }
    assert!(site.deliveries().iter().all(|request| request.path.starts_with("/token")));
}

#[tokio::test]
async fn a_wait_that_discord_also_gives_in_milliseconds_is_not_taken_for_seconds() {
    let limited = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1500")], r#"{"retry_after": 1.5}"#);
    let site = WebhookServer::awaiting(move |_| std::future::ready(limited)).await;
    for (format, millis) in [(Format::Discord, 1_500), (Format::Webhook, 1_500_000)] {
        let error = send_to(&site.at("/token"), format, &new_secret(), "x").await.unwrap_err();
        assert_eq!(error.retry_after, Some(Duration::from_millis(millis)), "{format:?}");
    }
}

#[tokio::test]
async fn a_broken_connection_is_passing_and_its_error_keeps_the_path_secret() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hunter2", listener.local_addr().unwrap());
    let (sent, ()) = tokio::join!(send_to(&url, Format::Slack, "", "x"), async { drop(listener.accept().await) });
    let error = sent.unwrap_err();
    assert!(!error.permanent && !error.message.contains("hunter2"), "{error}");
}
