//! "Every day at 8, research this, don't repeat yesterday, have it checked, and send it to my channel."

use legwork_testkit::{ModelRequest, Reply, WebhookServer, json, legwork};
use standardwebhooks::Webhook;

use crate::support::{Api, assert_contains, assert_has, restart_at, store, text};

const FILE: &str = "---
title: Daily digest
sessionId: research
when: 0 8 * * *
timezone: Europe/Zurich
review: true
---
What is new in the rental market?";

fn weekday(request: &ModelRequest) -> &str {
    request.prompt().split("Date: ").nth(1).and_then(|date| date.split(' ').next()).unwrap()
}

fn script(request: &ModelRequest) -> Reply {
    match (request.is_review(), request.step()) {
        (true, _) => {
            Reply::verdict(request.prompt().contains(&format!("{}'s sourced", weekday(request))), "Add sources.")
        }
        (_, 0) => store(&format!("Rents moved on {}", weekday(request))),
        (_, 1) => Reply::complete("A thin draft"),
        _ => Reply::complete(format!("{}'s sourced digest", weekday(request))),
    }
}

#[tokio::test]
async fn three_days_with_a_kill_give_three_runs_and_three_signed_deliveries() {
    let builder = legwork!().allow_loopback().flag("--lease", "3s").flag("--clock-start", "2027-02-28T12:00:00Z");
    let mut legwork = builder.script(script).start().await;
    let (mut api, receiver) = (Api::admin(&legwork), WebhookServer::start().await);
    let secret = api.channel("research", "WEBHOOK", &receiver).await["secret"].take();
    let id = api.ok("ApplyTaskFile", json!({"content": FILE})).await["id"].take();

    let days = ["Monday", "Tuesday", "Wednesday"];
    for (number, day) in days.into_iter().enumerate() {
        let first = legwork.model.requests().len();
        let mut morning = format!("2027-03-0{}T06:59:59Z", number + 1);
        if day == "Tuesday" {
            legwork.model.set_script(|request| if request.step() == 2 { Reply::silence() } else { script(request) });
            restart_at(&mut legwork, &morning).await;
            legwork.model.request_where(|request| weekday(request) == day && request.step() == 2).await;
            legwork.model.set_script(script);
            morning = "2027-03-02T07:05:00Z".into();
        }
        api = restart_at(&mut legwork, &morning).await;
        let run = api.nth_run(&id, number + 1).await;
        let output = format!("{day}'s sourced digest");
        assert_has(&run, json!({"state": "SUCCEEDED", "trigger": "SCHEDULE", "rounds": 2, "output": output}));

        let request = legwork.model.request(first).await;
        assert_contains(request.prompt(), &[&format!("{day} 2027-03-0{} 08:00 Europe/Zurich", number + 1)]);
        let shown: Vec<_> =
            days.into_iter().filter(|day| request.prompt().contains(&format!("{day}'s sourced"))).collect();
        assert_eq!(shown, days[number.saturating_sub(1)..number], "the day before, and it alone");

        let [record] = &api.settled_deliveries(&run).await[..] else { panic!("not one delivery") };
        let delivery = receiver.delivery(number).await;
        assert_has(record, json!({"state": "DELIVERED", "id": delivery.header("webhook-id")}));
        assert_has(&delivery.json(), json!({"type": "run.succeeded", "data": {"runId": run["id"], "output": output}}));
        let verifier = Webhook::new(text(&secret)).unwrap();
        verifier.verify(delivery.body.as_bytes(), &delivery.headers).unwrap();
        verifier.verify(delivery.body.replace(day, "Sunday").as_bytes(), &delivery.headers).unwrap_err();
    }
    assert_eq!((receiver.deliveries().len(), api.list("ListMemories", json!({})).await.len()), (3, 3));
}
