//! The jobs in `examples/`, as they are shipped, against scripted servers.

use legwork_proto::task::{ApplyTaskFileRequest, Task};
use legwork_testkit::{
    ClientExt, Legwork, ModelRequest, Reply, WebhookServer, json, legwork,
    mcp::{Handshake, McpServer, read_only_tool, text, tool},
};

use crate::{channel, pending_approval, resolve, results};

fn example_path(name: &str) -> String {
    format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn example(name: &str) -> String {
    std::fs::read_to_string(example_path(name)).unwrap()
}

pub async fn apply(legwork: &Legwork, name: &str) -> Task {
    let request = ApplyTaskFileRequest { content: example(name), ..Default::default() };
    legwork.admin.tasks().apply_task_file(request).await.unwrap().into_inner()
}

pub async fn triage_agent(legwork: &Legwork) {
    let tools = "git/*,recall_memories,read_memory,store_finding,complete_task";
    legwork.cli(&["agents", "create", "triage", "--preset", "dev", "--tools", tools]).await.succeeded();
}

/// The task's input, as the model finds it in its prompt.
fn input(request: &ModelRequest) -> serde_json::Value {
    let fenced = request.prompt().split("```json").nth(1).unwrap();
    serde_json::from_str(fenced.split("```").next().unwrap()).unwrap()
}

#[tokio::test]
async fn the_daily_digest_is_priced_reviewed_remembered_and_delivered() {
    let row = |usd| json!({ "usd": usd, "usd_24h_change": 6.5, "usd_24h_vol": 1e9, "last_updated_at": 1_798_876_800 });
    let prices = json!({ "bitcoin": row(91_000), "ethereum": row(3_100), "solana": row(140) }).to_string();
    let market = WebhookServer::answering(move |_| prices.clone()).await;
    let analyst = |request: &ModelRequest| match request.step() {
        _ if request.is_review() => Reply::verdict(request.prompt().contains("solana: price 140 USD"), "Check Solana."),
        0 => Reply::tool("get_market_data", json!({ "assets": input(request)["assets"] })),
        _ => {
            let figures = &request.results()[0].output;
            Reply::tool("store_finding", json!({ "content": figures, "type": "episodic" }))
                .call("complete_task", json!({ "result": figures }))
        }
    };
    let config = format!("market_data.base_url = '{}'", market.url());
    let builder = legwork!().config(&config).flag("--clock-start", "2027-01-02T12:00:00Z");
    let legwork = builder.script(analyst).allow_loopback().start().await;
    let receiver = channel(&legwork, "digest").await;
    let task = apply(&legwork, "daily-digest.md").await;
    assert_eq!(task.schedule.unwrap().next_fire_time.unwrap().to_string(), "2027-01-04T08:00:00Z");

    results(&legwork, &legwork.launch_id(&task.id).await.id).await;
    let delivered = receiver.delivery(0).await;
    let line = "bitcoin: price 91000 USD, 24h change +6.50%, 24h volume 1000000000 USD, as of 2027-01-02T08:00:00Z";
    assert!(delivered.json()["type"] == "run.succeeded" && delivered.body.contains(line), "{}", delivered.body);
    assert!(legwork.model.requests().iter().any(|request| request.is_review()));
    assert!(legwork.memories().await[0].content.contains(line));
}

#[tokio::test]
async fn the_incident_triage_reads_freely_and_acts_only_when_approved() {
    let tools = vec![read_only_tool("git_log"), tool("git_create_branch")];
    let answer = |name: &str, _: &_| text(if name == "git_log" { "4f2a1c Shrink the pool" } else { "Created." });
    let git = McpServer::start(Handshake::Initialize, tools, answer).await;
    let mut config: toml::Table = example("incident-triage.toml").parse().unwrap();
    let server = config["mcp"]["git"].as_table_mut().unwrap();
    server.retain(|key, _| key == "safe");
    server.insert("url".into(), git.url().into());
    let engineer = |request: &ModelRequest| match request.step() {
        0 => Reply::tool("git__git_log", json!({ "repo_path": input(request)["repository"] })),
        1 => Reply::tool(
            "git__git_create_branch",
            json!({ "branch_name": format!("hotfix/{}", &request.results()[0].output[..6]) }),
        ),
        _ => Reply::complete("The pool was shrunk."),
    };
    let legwork = legwork!().config(&config.to_string()).script(engineer).allow_loopback().start().await;
    let on_call = channel(&legwork, "on-call").await;
    triage_agent(&legwork).await;
    let run = legwork.launch_id(&apply(&legwork, "incident-triage.md").await.id).await;

    let approval = pending_approval(&legwork, &run.id).await;
    assert!(on_call.delivery(0).await.body.contains("hotfix/4f2a1c"));
    assert_eq!((git.count("git_log"), git.count("git_create_branch")), (1, 0));
    resolve(&legwork, &run.id, &approval, true, "").await.unwrap();
    assert!(on_call.delivery(1).await.body.contains("The pool was shrunk."));
    assert_eq!(git.calls("git_create_branch"), [json!({ "branch_name": "hotfix/4f2a1c" })]);
}

#[tokio::test]
async fn the_report_from_notes_is_rejected_once_and_then_cites_a_note() {
    let writer = |request: &ModelRequest| match request.step() {
        _ if request.is_review() => Reply::verdict(request.prompt().contains("<memories>"), "Cite the notes."),
        0 => Reply::complete("A report from thin air."),
        1 => Reply::tool("recall_memories", json!({ "query": request.title(), "limit": 1 })),
        _ => Reply::complete(format!("The notes say: {}", request.results()[0].output)),
    };
    let launcher = legwork!().script(writer).launcher().await;
    let report = launcher.cli(&["run", &example_path("market-research.md"), "--notes", &example_path("notes")]).await;
    let report = report.succeeded();
    assert!(report.starts_with("The notes say: [#m_"), "{report}");
    assert_eq!(launcher.model.requests().iter().filter(|request| request.is_review()).count(), 2);
}
