//! What the pages show.

use std::collections::BTreeSet;

use legwork_proto::task::{Agent, Review, Task, run::State, run_event::Kind};
use legwork_testkit::{ClientExt, Reply, by_step, eventually, json, legwork, task};

use crate::{
    ops_task, start_with_ops,
    visitor::{Visitor, between, unescape},
};

const MARKUP: &str = r#""'></textarea></title><script>x()</script><img src=x onerror=x()>"#;

/// Follows every link from the overview, checks each page, and returns their addresses.
async fn crawl(visitor: &Visitor) -> BTreeSet<String> {
    let (mut seen, mut next) = (BTreeSet::new(), vec!["/".to_owned()]);
    while let Some(path) = next.pop() {
        if path.contains("/artifacts/") || path.starts_with("/assets/") || !seen.insert(path.clone()) {
            continue;
        }
        let html = visitor.read(&path).await;
        for markup in ["<script>", "<img src=x", "javascript:x()\"", "src=\"http", " style=\""] {
            assert!(!html.contains(markup), "{path} holds {markup}: {html}");
        }
        let links = html.split("href=\"").skip(1).filter_map(|rest| Some(rest.split_once('"')?.0));
        next.extend(links.filter(|link| link.starts_with('/')).map(unescape));
    }
    seen
}

#[tokio::test]
async fn every_link_of_a_new_console_leads_somewhere() {
    let legwork = legwork!().start().await;
    let pages = crawl(&Visitor::admin(&legwork).await).await;
    assert!(["/tasks/new", "/memory/new", "/new-agent", "/agents/research"].iter().all(|page| pages.contains(*page)));
}

#[tokio::test]
async fn markup_from_users_models_and_tools_stays_text_on_every_page() {
    let output = format!("{MARKUP}\n\n[a](javascript:x()) ![b](http://127.0.0.1/b.png)\n\n|c|\n|-:|\n|d|");
    let executor = by_step([
        Reply::say(MARKUP).call("store_finding", json!({ "content": MARKUP, "tags": ["<script>"] })),
        Reply::progress(MARKUP).call("ops__restart", json!({ MARKUP: MARKUP })),
        Reply::tool("complete_task", json!({ "result": output, "summary": MARKUP })),
    ]);
    let script = move |request: &_| match legwork_testkit::ModelRequest::is_review(request) {
        true => Reply::verdict(false, MARKUP),
        false => executor(request),
    };
    let (legwork, _server) = start_with_ops(legwork!().script(script)).await;
    let agent = Agent { id: "a".into(), display_name: MARKUP.into(), system_prompt: MARKUP.into(), ..Agent::default() };
    legwork.create_agent(agent).await;
    let review = Some(Review { enabled: true, max_rounds: 1, ..Review::default() });
    let run = legwork.launch(Task { description: MARKUP.into(), review, ..ops_task(MARKUP) }).await;
    legwork.event(&run.id, |kind| matches!(kind, Kind::ApprovalRequested(_))).await;

    let (visitor, page) = (Visitor::admin(&legwork).await, format!("/runs/{}", run.id));
    crawl(&visitor).await;
    let asking = visitor.read(&page).await;
    visitor.submit(&format!("{page}/approval"), &asking, &[("approve", "on"), ("note", MARKUP)]).await;
    let run = legwork.wait(&run.id).await;
    assert_eq!(run.state(), State::Failed);

    let pages = crawl(&visitor).await;
    for path in [page, format!("/tasks/{}/edit", run.task_id), format!("/memory/{}", run.stored_memory_ids[0])] {
        assert!(pages.contains(&path) && unescape(&visitor.read(&path).await).contains(MARKUP), "{path}");
    }
    for path in ["/tasks?q=", "/tasks?agent=", "/memory?q=", "/memory?run=", "/sign-in?next=", "/tasks/"] {
        assert!(!visitor.get(&format!("{path}%22%3E%3Cscript%3E")).await.html.contains("<script>"), "{path}");
    }
}

#[tokio::test]
async fn an_artifact_downloads_whole_as_an_attachment() {
    let legwork = legwork!().replies([Reply::complete(MARKUP)]).start().await;
    let run = legwork.run(task("A report")).await;
    let (visitor, folder) = (Visitor::admin(&legwork).await, format!("/runs/{}/artifacts", run.id));
    let file = visitor.get(&format!("{folder}/output.md")).await;
    assert_eq!(file.html, legwork.artifact(&run.id, "output.md").await);
    assert_eq!(file.header("content-disposition"), "attachment; filename=\"output.md\"");
    assert_eq!(file.header("content-type"), "application/octet-stream");
    assert_eq!(visitor.get(&format!("{folder}/other.md")).await.status, 404);
}

#[tokio::test]
async fn a_filter_holds_from_page_to_page() {
    let legwork = legwork!().start().await;
    legwork.create(task("Unrelated")).await;
    for number in 0..51 {
        legwork.create(task(&format!("R&D {number}"))).await;
    }
    let visitor = Visitor::admin(&legwork).await;
    let first = visitor.read("/tasks?q=r%26d&state=").await;
    let second = visitor.read(&unescape(between(&first, "rel=\"next\" href=\"", "\"").unwrap())).await;
    assert_eq!([&first, &second].map(|html| html.matches("R&#38;D").count()), [50, 1]);
    assert!(!second.contains("Unrelated") && !second.contains("rel=\"next\""));
}

#[tokio::test]
async fn a_runs_finding_is_searched_traced_retracted_restored_and_forgotten() {
    let replies =
        [Reply::tool("store_finding", json!({ "content": "The kiln cools overnight" })), Reply::complete("Ok")];
    let legwork = legwork!().replies(replies).start().await;
    let run = legwork.run(task("Kilns")).await;
    let (visitor, page) = (Visitor::admin(&legwork).await, format!("/memory/{}", run.stored_memory_ids[0]));
    let is_recalled = async || visitor.read("/memory?q=kiln").await.contains(&page);
    assert!(is_recalled().await);
    assert!(visitor.read(&page).await.contains(&format!("href=\"/runs/{}\"", run.id)));

    visitor.post(&format!("/runs/{}/retract", run.id), &[]).await;
    assert!(!is_recalled().await);
    visitor.post(&format!("{page}/restore"), &[]).await;
    assert!(is_recalled().await);
    visitor.post(&format!("{page}/forget"), &[]).await;
    assert_eq!(visitor.get(&page).await.status, 404);
}

#[tokio::test]
async fn with_memory_down_only_its_pages_fail_and_never_as_nothing_found() {
    let mut legwork = legwork!().apart().start().await;
    let run = legwork.run(task("Before")).await;
    let visitor = Visitor::admin(&legwork).await;
    legwork.memory_server.as_mut().unwrap().kill().await;
    eventually("an outage page", async || (visitor.get("/memory?q=a").await.status == 503).then_some(())).await;
    visitor.read("/").await;
    visitor.read(&format!("/runs/{}", run.id)).await;
}
