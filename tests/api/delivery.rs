//! Channels, and what reaches them.

use legwork_testkit::{Legwork, ModelRequest, Reply, WebhookServer, eventually, json, legwork};
use serde_json::Value;
use standardwebhooks::Webhook;

use crate::support::{Api, assert_contains, assert_has, column, text};

async fn start(replies: impl IntoIterator<Item = Reply>) -> (Legwork, Api) {
    let legwork = legwork!().allow_loopback().replies(replies).start().await;
    let api = Api::admin(&legwork);
    api.ok("CreateAgent", json!({"agent": {"id": "chatty", "tools": ["chat_send", "complete_task"]}})).await;
    (legwork, api)
}

fn to(channel: &str) -> Value {
    json!({"title": "Rents", "session_id": channel, "agent_id": "chatty"})
}

fn chat(text: &str) -> Reply {
    Reply::tool("chat_send", json!({"text": text}))
}

#[tokio::test]
async fn a_channels_secret_and_path_are_shown_once() {
    let ((_legwork, api), receiver) = (start([Reply::new()]).await, WebhookServer::start().await);
    let created = api.channel("team", "FORMAT_UNSPECIFIED", &receiver).await;
    assert!(created["format"] == "WEBHOOK" && text(&created["secret"]).starts_with("whsec_"));
    assert_eq!(api.channel("chat", "SLACK", &receiver).await["secret"], "");
    let listed = api.list("ListChannels", json!({"page_size": 1})).await;
    assert_eq!(column(&listed, "id"), ["chat", "team"]);
    assert_has(&listed[1], json!({"secret": "", "url": receiver.url()}));
    let again = json!({"channel": {"id": "team", "url": receiver.url()}});
    api.refuses("CreateChannel", again, "ALREADY_EXISTS", "team").await;
    api.ok("DeleteChannel", json!({"id": "team"})).await;
    api.refuses("DeleteChannel", json!({"id": "team"}), "NOT_FOUND", "team").await;
}

#[tokio::test]
async fn a_private_address_needs_the_operators_leave_when_it_is_added_and_when_it_is_used() {
    let receiver = WebhookServer::start().await;
    let mut legwork = legwork!().env("LEGWORK_ALLOW_PRIVATE_HOST", "127.0.0.1").start().await;
    Api::admin(&legwork).channel("team", "WEBHOOK", &receiver).await;
    legwork.server.set_env("LEGWORK_ALLOW_PRIVATE_HOST", "other.invalid");
    legwork.restart().await;
    let api = Api::admin(&legwork);
    let channel = json!({"channel": {"id": "more", "url": receiver.url()}});
    api.refuses("CreateChannel", channel, "INVALID_FIELD", "--allow-private-host").await;
    let run = api.run(json!({"title": "Rents", "session_id": "team"})).await;
    assert_has(&api.settled_deliveries(&run).await[0], json!({"state": "FAILED", "attempts": 1}));
    assert!(receiver.deliveries().is_empty());
}

#[tokio::test]
async fn messages_are_retried_under_one_id_and_keep_their_order() {
    let (_legwork, api) = start([chat("First"), chat("Second"), Reply::complete("Result")]).await;
    let receiver = WebhookServer::with_statuses([500, 200, 404]).await;
    let secret = api.channel("team", "WEBHOOK", &receiver).await["secret"].take();
    let run = api.run(to("team")).await;
    let records = api.settled_deliveries(&run).await;
    assert_eq!(column(&records, "type"), ["run.message", "run.message", "run.succeeded"]);
    for (record, attempts) in records.iter().zip([2, 2, 1]) {
        assert_has(
            record,
            json!({"state": "DELIVERED", "attempts": attempts, "last_error": "", "next_attempt_time": null}),
        );
    }

    let (received, ids) = (receiver.deliveries(), column(&records, "id"));
    let sent_as: Vec<_> = received.iter().map(|delivery| delivery.header("webhook-id")).collect();
    assert_eq!(sent_as, [ids[0], ids[0], ids[1], ids[1], ids[2]]);
    assert_eq!(received[0].body, received[1].body);
    assert_has(&received[2].json()["data"], json!({"text": "Second", "runId": run["id"], "taskId": run["task_id"]}));
    assert_has(&received[4].json()["data"], json!({"state": "SUCCEEDED", "output": "Result", "taskTitle": "Rents"}));
    for delivery in received {
        Webhook::new(text(&secret)).unwrap().verify(delivery.body.as_bytes(), &delivery.headers).unwrap();
    }
}

#[tokio::test]
async fn a_pending_delivery_is_on_record_and_outlives_its_server() {
    let (mut legwork, api) = start([Reply::complete("Result")]).await;
    let busy = |number| (if number == 0 { 503 } else { 200 }).try_into().unwrap();
    let answer = move |delivery: &legwork_testkit::Delivery| -> (http::StatusCode, _) {
        (busy(delivery.number), [("retry-after", "4")])
    };
    let receiver = WebhookServer::answering(answer).await;
    api.channel("team", "WEBHOOK", &receiver).await;
    let run = api.run(to("team")).await;
    let pending = eventually("a failed attempt", async || {
        api.list("ListDeliveries", json!({"channel_id": "team"}))
            .await
            .pop()
            .filter(|record| record["last_error"] != "")
    });
    let pending = pending.await;
    assert!(pending["state"] == "PENDING" && pending["next_attempt_time"].is_string());
    assert_contains(text(&pending["last_error"]), &["503"]);

    legwork.restart().await;
    assert_eq!(receiver.delivery(1).await.header("webhook-id"), pending["id"]);
    assert_eq!(Api::admin(&legwork).settled_deliveries(&run).await[0]["state"], "DELIVERED");
}

#[tokio::test]
async fn a_missing_or_failing_channel_never_fails_the_run() {
    let (legwork, api) = start([chat("Hello"), Reply::complete("Result")]).await;
    let (gone, archived) = (WebhookServer::with_statuses([410; 2]).await, WebhookServer::with_statuses([404; 2]).await);
    api.channel("gone", "WEBHOOK", &gone).await;
    api.channel("archived", "SLACK", &archived).await;
    Api::owner(&legwork, "bob").await.channel("bobs", "WEBHOOK", &gone).await;
    for (channel, words) in
        [("gone", "410"), ("archived", "404"), ("missing", "CreateChannel"), ("bobs", "CreateChannel")]
    {
        let run = api.run(to(channel)).await;
        assert_eq!(run["state"], "SUCCEEDED");
        let records = api.settled_deliveries(&run).await;
        assert_eq!(column(&records, "state"), ["FAILED"; 2]);
        assert_has(&records[1], json!({"attempts": 1, "channel_id": channel}));
        assert!(text(&records[1]["last_error"]).contains(words) && !records[1].to_string().contains("/hook/token"));
    }

    let run = api.run(to("")).await;
    assert!(run["state"] == "SUCCEEDED" && api.settled_deliveries(&run).await.is_empty());
    assert!(legwork.model.requests().last().unwrap().results()[0].is_error);
}

#[tokio::test]
async fn failures_and_cancellations_arrive_marked_as_such() {
    let (legwork, api) = start([Reply::new()]).await;
    legwork.model.set_script(|request: &ModelRequest| match (request.title(), request.is_review()) {
        ("Slow", _) => Reply::silence(),
        (_, true) => Reply::verdict(false, "Wrong."),
        _ => Reply::complete("Bad draft"),
    });
    let (hook, slack) = (WebhookServer::start().await, WebhookServer::start().await);
    api.channel("hook", "WEBHOOK", &hook).await;
    api.channel("slack", "SLACK", &slack).await;
    for channel in ["hook", "slack"] {
        let run = api
            .run(json!({"title": "Rents", "session_id": channel, "review": {"enabled": true, "max_rounds": 1}}))
            .await;
        api.settled_deliveries(&run).await;
        api.ok("CancelRun", json!({"id": api.launch(json!({"title": "Slow", "session_id": channel})).await["id"]}))
            .await;
    }
    let failed = json!({"state": "FAILED", "output": "Bad draft", "failure": {"reason": "REVIEW_REJECTED"}});
    assert_has(&hook.delivery(0).await.json(), json!({"type": "run.failed", "data": failed}));
    assert_has(&hook.delivery(1).await.json(), json!({"type": "run.cancelled", "data": {"state": "CANCELLED"}}));
    let marks = ["Failed: Rents (REVIEW_REJECTED)", "Wrong.", "Unfinished draft", "Bad draft"];
    assert_contains(text(&slack.delivery(0).await.json()["text"]), &marks);
    assert_contains(text(&slack.delivery(1).await.json()["text"]), &["Cancelled: Slow"]);
}

#[tokio::test]
async fn slack_and_discord_get_text_that_fits_and_mentions_nobody() {
    let result = format!("<!channel> <@U123> @everyone {}", "😀".repeat(30_000));
    let (_legwork, api) = start([Reply::complete(&result)]).await;
    for (format, field, limit) in [("SLACK", "text", 40_000), ("DISCORD", "content", 2_000)] {
        let receiver = WebhookServer::start().await;
        api.channel(format, format, &receiver).await;
        assert!(api.run(to(format)).await["output"] == result);
        let message = receiver.delivery(0).await.json();
        let sent = text(&message[field]);
        assert!((limit - 100..=limit).contains(&sent.encode_utf16().count()) && !sent.contains("@everyone"));
        assert_contains(sent, &["Rents", "Cut to fit"]);
        match format {
            "SLACK" => assert!(!sent.contains('<')),
            _ => assert_eq!(message["allowed_mentions"], json!({"parse": []})),
        }
    }
}

#[tokio::test]
async fn a_receiver_that_never_answers_holds_up_no_other_channel() {
    const BACKLOG: usize = 140;
    let (_legwork, api) = start([Reply::complete("Result")]).await;
    let (silent, prompt) =
        (WebhookServer::awaiting(|_| std::future::pending::<()>()).await, WebhookServer::start().await);
    api.channel("silent", "WEBHOOK", &silent).await;
    api.channel("prompt", "WEBHOOK", &prompt).await;
    futures::future::join_all((0..BACKLOG).map(|_| api.run(to("silent")))).await;
    api.run(to("prompt")).await;
    prompt.delivery(0).await;
    // A server makes 64 attempts at a time, so in plain order this one would have waited for two rounds to time out.
    assert!(silent.deliveries().len() < 128);
}

#[tokio::test]
async fn many_silent_channels_hold_up_no_other_either() {
    let (_legwork, api) = start([Reply::complete("Result")]).await;
    let (silent, prompt) =
        (WebhookServer::awaiting(|_| std::future::pending::<()>()).await, WebhookServer::start().await);
    for number in 0..70 {
        let id = format!("silent-{number}");
        api.channel(&id, "WEBHOOK", &silent).await;
        api.run(to(&id)).await;
    }
    silent.delivery(69).await;
    api.channel("prompt", "WEBHOOK", &prompt).await;
    api.run(to("prompt")).await;
    prompt.delivery(0).await;
    assert_eq!(silent.deliveries().len(), 70, "it waited until the silent ones were tried again");
}

#[tokio::test]
async fn a_schedule_that_cannot_launch_tells_its_channel() {
    let ((_legwork, api), receiver) = (start([Reply::new()]).await, WebhookServer::start().await);
    api.channel("team", "WEBHOOK", &receiver).await;
    let task =
        json!({"title": "Rents", "session_id": "team", "model": "gone/model", "schedule": {"when": "* * * * * *"}});
    api.ok("CreateTask", json!({"task": task})).await;
    let sent = eventually("a delivery", async || receiver.deliveries().first().map(|sent| sent.json())).await;
    assert_eq!(sent["type"], "schedule.skipped");
    assert!(text(&sent["data"]["reason"]).contains("gone"), "{sent}");
}

#[tokio::test]
async fn a_slot_that_cannot_launch_is_announced_whatever_became_of_other_such_notices() {
    let (legwork, api) = start([Reply::new()]).await;
    let (failing, working) = (WebhookServer::with_statuses([500; 1_000]).await, WebhookServer::start().await);
    for (api, receiver) in [(Api::owner(&legwork, "bob").await, &failing), (api, &working)] {
        api.channel("team", "WEBHOOK", receiver).await;
        let schedule = json!({"when": "* * * * * *"});
        let task = json!({"title": "Rents", "session_id": "team", "model": "nowhere/model", "schedule": schedule});
        let id = api.create(task).await;
        assert_has(&receiver.delivery(0).await.json(), json!({"type": "schedule.skipped", "data": {"taskId": id}}));
    }
}
