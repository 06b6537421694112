//! A run's timeline, in the page and as a stream.

use std::collections::BTreeSet;

use legwork_proto::task::{Agent, Task, run_event::Kind};
use legwork_testkit::{ClientExt, Gate, Reply, in_order, legwork, task, within};
use reqwest::Method;

use crate::visitor::{Visitor, between, unescape};

struct Stream {
    response: reqwest::Response,
    received: Vec<u8>,
}

impl Stream {
    async fn open(visitor: &Visitor, run_id: &str, after: &str) -> Self {
        let response =
            visitor.request(Method::GET, &format!("/runs/{run_id}/live?after={after}")).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, received: Vec::new() }
    }

    /// Everything so far, once it holds `wanted`.
    async fn until(&mut self, wanted: &str) -> String {
        while !String::from_utf8_lossy(&self.received).contains(wanted) {
            self.received.extend(within(wanted, self.response.chunk()).await.unwrap().expect("an open stream"));
        }
        String::from_utf8_lossy(&self.received).into()
    }
}

fn position(page: &str) -> &str {
    between(page, "data-after=\"", "\"").expect("a page that follows its run")
}

#[tokio::test]
async fn a_reload_in_the_middle_of_a_reply_loses_no_text_and_a_broken_attempt_is_voided() {
    let (more, cut) = (Gate::new(), Gate::new());
    let broken = Reply::say("First half, ").wait(&more).text("second half").wait(&cut).cut();
    let legwork = legwork!().script(in_order([broken, Reply::say("The **answer**")])).start().await;
    let run = legwork.launch(task("Write")).await;
    legwork.event(&run.id, |kind| matches!(kind, Kind::TextDelta(_))).await;
    let (visitor, path) = (Visitor::admin(&legwork).await, format!("/runs/{}", run.id));
    let page = visitor.read(&path).await;
    assert!(page.contains(">First half, </p>"));

    let mut stream = Stream::open(&visitor, &run.id, position(&page)).await;
    stream.until("First half, ").await;
    more.open();
    stream.until(r#""text":"second half""#).await;
    assert!(visitor.read(&path).await.contains(">First half, second half</p>"));
    cut.open();
    let all = stream.until(r#""ended":true"#).await;
    assert!(all.contains("<del>First half, second half</del>") && all.contains("<strong>answer</strong>"), "{all}");
    assert!(!all.contains("To the agent"), "what the page had is not sent again");
    assert!(!visitor.read(&path).await.contains("data-live"));
}

#[tokio::test]
async fn a_run_of_200_steps_is_shown_whole_by_its_page_and_its_stream() {
    let script = |request: &legwork_testkit::ModelRequest| match request.step() {
        199 => Reply::complete("Done."),
        step => Reply::progress(&format!("[step {step}]")),
    };
    let legwork = legwork!().model("scripted/other").script(script).start().await;
    legwork.create_agent(Agent { id: "long".into(), max_iterations: Some(200), ..Agent::default() }).await;
    let run = legwork.run(Task { agent_id: "long".into(), description: "固".repeat(3_000), ..task("Long") }).await;
    assert_eq!(run.iterations, 200, "{:?}", run.failure);
    let visitor = Visitor::admin(&legwork).await;
    let page = visitor.read(&format!("/runs/{}", run.id)).await;
    let rest = Stream::open(&visitor, &run.id, position(&page)).await.until(r#""ended":true"#).await;
    let steps: BTreeSet<_> = page
        .split("[step ")
        .skip(1)
        .chain(rest.split("[step ").skip(1))
        .filter_map(|text| text.split(']').next())
        .collect();
    assert_eq!(steps.len(), 199);

    assert!(page.matches('固').count() <= 2_000);
    let whole = visitor.get(&unescape(between(&page, "class=\"more\" href=\"", "\"").unwrap())).await;
    assert_eq!((whole.header("content-type"), whole.html.matches('固').count()), ("text/plain; charset=utf-8", 3_000));
    assert_eq!(visitor.get(&format!("/runs/{}/events/99999", run.id)).await.status, 404);
}
