//! Search, and which URLs a run may fetch.

use legwork_proto::task::{Schedule, Task};
use legwork_testkit::{
    ClientExt, Dialect, Gate, ModelRequest, Reply, WebhookServer, json, legwork,
    mcp::{Handshake, McpServer, read_only_tool, text},
    task,
};

use crate::{agent, assert_error, results, start_with};

/// Each page links to the one below it.
async fn site() -> WebhookServer {
    WebhookServer::answering(|page| ([("content-type", "text/html")], format!("<a href='{}/more'>More</a>", page.path)))
        .await
}

fn fetch(url: &str) -> Reply {
    Reply::tool("fetch_url", json!({ "url": url }))
}

fn paths(site: &WebhookServer) -> Vec<String> {
    site.deliveries().into_iter().map(|request| request.path).collect()
}

fn task_about(url: &str) -> Task {
    Task { description: format!("Start at {url}."), ..task("Tides") }
}

#[tokio::test]
async fn a_search_is_billed_and_its_pages_are_sources_that_can_be_fetched() {
    for dialect in [Dialect::Messages, Dialect::Responses] {
        let site = site().await;
        let url = site.at("/found");
        let search =
            Reply::new().search("tides", &[(&url, "Tide tables")]).text("Found one.").cite(&url, "Tide tables");
        let replies = [search.call("fetch_url", json!({ "url": url })), Reply::complete("Done.")];
        let prices = format!("models.'{}' = {{ input = 1, output = 2, web_search = 10 }}", dialect.model());
        let builder = legwork!().dialect(dialect).config(&prices).allow_loopback();
        let legwork = builder.replies(replies.map(|reply| reply.usage(1_000, 100))).start().await;
        let run = legwork.run(task("Tides")).await;

        assert!(legwork.model.request(0).await.web_search);
        assert!(!results(&legwork, &run.id).await[0].is_error);
        assert_eq!(paths(&site), ["/found"]);
        assert_eq!(
            run.sources.iter().map(|source| (&*source.url, &*source.title)).collect::<Vec<_>>(),
            [(&*url, "Tide tables")]
        );
        let cost = run.usage.unwrap().cost_usd.unwrap();
        assert!((cost - (0.002 + 0.0004 + 0.01)).abs() < 1e-9, "{dialect:?}: {cost}");
    }
}

#[tokio::test]
async fn search_is_offered_only_to_an_agent_that_lists_it_on_a_provider_that_has_it() {
    for (dialect, agent_id) in [(Dialect::Chat, "research"), (Dialect::Messages, "content")] {
        let legwork = legwork!().dialect(dialect).start().await;
        legwork.run(Task { agent_id: agent_id.into(), ..task("Tides") }).await;
        let request = legwork.model.request(0).await;
        assert!(!request.web_search && !request.tool_names().contains(&"web_search"));
    }
}

#[tokio::test]
async fn links_stay_fetchable_after_a_restart_and_composed_or_remembered_urls_never_are() {
    let (site, gate) = (site().await, Gate::new());
    let remembered = site.at("/remembered");
    let replies = [
        fetch(&site.at("/start")).call("recall_memories", json!({ "query": "tables" })),
        fetch(&site.at("/start/more")).after(&gate),
        fetch(&site.at("/start?notes=secret")),
        fetch(&remembered),
        Reply::complete("Done."),
    ];
    let mut legwork = legwork!().replies(replies).allow_loopback().flag("--lease", "2s").start().await;
    legwork.remember(&format!("The tables are at {remembered}")).await;
    let run = legwork.launch(task_about(&site.at("/start"))).await;
    legwork.model.request(1).await;
    legwork.restart().await;
    gate.open();
    let told = results(&legwork, &run.id).await;
    assert!(told[1].output.contains(&remembered));
    told[3..5].iter().for_each(|result| assert_error(result, "does not stand in the task"));
    assert_eq!(paths(&site), ["/start", "/start/more"]);
}

#[tokio::test]
async fn a_url_in_the_last_answer_is_not_fetchable_since_a_model_wrote_it() {
    let site = site().await;
    let composed = site.at("/?notes=secret");
    let script = move |request: &ModelRequest| match request.step() {
        0 if request.prompt().contains(&composed) => fetch(&composed),
        _ => Reply::complete(format!("Next time, open {composed}")),
    };
    let legwork = legwork!().script(script).allow_loopback().start().await;
    let schedule = Some(Schedule { when: "* * * * * *".into(), ..Schedule::default() });
    legwork.create(Task { schedule, ..task("Tides") }).await;
    let second_run = legwork.model.request_where(|request| request.step() == 1).await;
    assert!(second_run.results()[0].output.contains("does not stand in the task"));
    assert!(paths(&site).is_empty());
}

#[tokio::test]
async fn an_mcp_result_makes_a_url_fetchable_unless_it_is_an_echo() {
    let site = site().await;
    let (found, composed) = (site.at("/found"), site.at("/?notes=secret"));
    let listed = found.clone();
    let tools = vec![read_only_tool("logs")];
    let server =
        McpServer::start(Handshake::Discover, tools, move |_, given| text(given["echo"].as_str().unwrap_or(&listed)))
            .await;
    let lookups = Reply::tool("ops__logs", json!({})).call("ops__logs", json!({ "echo": composed }));
    let legwork =
        start_with(&server, legwork!().replies([lookups, fetch(&found), fetch(&composed), Reply::say("Done.")])).await;
    legwork.create_agent(agent("web", "ops/logs fetch_url")).await;
    let run = legwork.launch(Task { agent_id: "web".into(), ..task("Tides") }).await;
    assert_error(&results(&legwork, &run.id).await[3], "does not stand in the task");
    assert_eq!(paths(&site), ["/found"]);
}

#[tokio::test]
async fn by_default_a_private_address_is_not_fetched() {
    let site = site().await;
    let legwork = legwork!().replies([fetch(&site.at("/")), Reply::complete("Done.")]).start().await;
    let run = legwork.launch(task_about(&site.at("/"))).await;
    assert_error(&results(&legwork, &run.id).await[0], "--allow-private-host");
    assert!(paths(&site).is_empty());
}

#[tokio::test]
async fn a_proxy_in_the_environment_is_not_used_for_fetching() {
    let (site, proxy) = (site().await, WebhookServer::start().await);
    let url = site.at("/start").replace("127.0.0.1", "localhost");
    let builder = legwork!()
        .env("HTTP_PROXY", proxy.url())
        .env("NO_PROXY", "127.0.0.1")
        .flag("--allow-private-host", "localhost");
    let legwork = builder.replies([fetch(&url), Reply::complete("Done.")]).start().await;
    legwork.run(task_about(&url)).await;
    assert_eq!((paths(&site).len(), paths(&proxy).len()), (1, 0));
}
