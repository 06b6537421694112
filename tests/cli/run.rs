//! `legwork run`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use legwork_testkit::{
    Database, Gate, Launcher, Reply, Signal, WebhookServer, eventually, json as object, legwork,
    mcp::{self, Handshake, McpServer},
};

use crate::{Running, TASK, assert_fails, assert_has, cli, in_repository, json, value};

fn run_directory(stderr: &str) -> PathBuf {
    stderr.lines().last().and_then(|line| line.strip_prefix("Run directory: ")).expect(stderr).into()
}

fn read(directory: &Path, name: &str) -> String {
    fs::read_to_string(directory.join(name)).unwrap()
}

/// An installation with `task.md`, whose model calls a tool that needs approval and then reports the tool's result.
pub async fn needing_approval() -> (Launcher, McpServer) {
    let pager = McpServer::start(Handshake::Initialize, vec![mcp::tool("page")], |_, _| mcp::text("Paged")).await;
    let builder = legwork!().config(&format!("[mcp.pager]\nurl = {:?}", pager.url())).script(|request| {
        let tool = request.tool_names().into_iter().find(|name| name.contains("pager")).unwrap();
        match request.results().first() {
            None => Reply::tool(tool, object!({ "team": "storage" })),
            Some(result) => Reply::complete(&result.output),
        }
    });
    let legwork = builder.launcher().await;
    legwork.write("task.md", TASK);
    value(&legwork, "agents update research --tools complete_task,pager/page").await;
    (legwork, pager)
}

#[tokio::test]
async fn the_example_gives_a_cited_report_that_follows_the_notes_and_leaves_a_finding() {
    let legwork = legwork!().launcher().await;
    legwork.write("task.md", fs::read(in_repository("examples/market-research.md")).unwrap());
    for note in fs::read_dir(in_repository("examples/notes")).unwrap().map(Result::unwrap) {
        legwork.write(&format!("notes/{}", note.file_name().display()), fs::read(note.path()).unwrap());
    }
    let run = async || value(&legwork, "run task.md --notes notes --model offline").await;

    let first = run().await;
    let facts = ["41,200 units", "slow repairs", "Ostrel Cells", "30 June 2027"];
    facts.iter().for_each(|fact| assert_has(&first, fact));
    let ended = &json(&legwork, "runs list").await[0];
    let cited = ended["citedMemoryIds"][0].as_str().unwrap();
    assert_has(&first, &format!("[#{cited}]"));
    assert_has(json(&legwork, &format!("memory show {cited}")).await["source"].as_str().unwrap(), "/notes/");
    let finding = ended["storedMemoryIds"][0].as_str().unwrap();

    let second = run().await;
    facts.iter().for_each(|fact| assert_has(&second, fact));

    legwork.write("later.md", "# Follow-up\n\nWhat did the cargo bike market briefing find?");
    assert_has(&value(&legwork, "run later.md --model offline").await, finding);

    let policy = read(legwork.folder(), "notes/policy.txt").replace("30 June 2027", "31 December 2028");
    legwork.write("notes/policy.txt", policy);
    let changed = run().await;
    assert_has(&changed, "31 December 2028");
    assert!(!changed.contains("30 June 2027"), "{changed}");
    assert!(legwork.model.requests().is_empty());
}

#[tokio::test]
async fn the_result_goes_to_stdout_and_the_directory_is_kept_current() {
    let gate = Gate::new();
    let replies = [Reply::progress("Halfway there"), Reply::complete("Cells got cheaper.").after(&gate)];
    let legwork = legwork!().replies(replies).launcher().await;
    legwork.write("task.md", "---\ntitle: ../../escape\nwhen: * * * * * *\n---\nWhat changed?");

    let mut running = Running::start(&legwork, "run task.md");
    running.says("Halfway there").await;
    let live = eventually("the directory to show progress", async || {
        let task = fs::read_dir(legwork.data_dir().join("task")).ok()?.next()?.ok()?.path();
        let run = fs::read_dir(task).ok()?.next()?.ok()?.path();
        let progress = fs::read_to_string(run.join("run-progress.json")).ok()?;
        let messages = fs::read_to_string(run.join("messages.jsonl")).ok()?;
        (progress.contains("RUNNING") && messages.contains("Halfway there")).then_some(run)
    })
    .await;
    gate.open();

    let output = running.end().await;
    assert_eq!(run_directory(&output.stderr), live);
    assert_eq!(output.succeeded(), "Cells got cheaper.\n");
    assert_has(&read(&live, "output.md"), "Cells got cheaper.");
    assert_has(&read(&live, "run-progress.json"), "SUCCEEDED");
    assert_eq!(json(&legwork, "tasks list --scheduled").await, object!([]));

    let id = json(&legwork, "runs list").await[0]["id"].as_str().unwrap().to_owned();
    value(&legwork, &format!("runs export {id} -o copy")).await;
    for name in fs::read_dir(&live).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()) {
        assert_eq!(read(&legwork.folder().join("copy"), &name), read(&live, &name), "{name}");
    }
}

#[tokio::test]
async fn a_rejected_draft_is_a_failure_that_stays_off_stdout_and_out_of_memory() {
    let builder = legwork!().script(|request| match request.step() {
        _ if request.is_review() => Reply::verdict(false, "No sources."),
        0 => Reply::tool("store_finding", object!({ "content": "Prices tripled." })),
        _ => Reply::complete("A weak draft"),
    });
    let legwork = builder.launcher().await;
    legwork.write("task.md", "---\ntitle: Prices\nreview: true\nmaxRounds: 2\n---\nWhat changed?");

    let output = cli(&legwork, "run task.md").await;
    assert_eq!(output.stdout, "");
    assert_has(&read(&run_directory(&output.stderr), "error.md"), "REVIEW_REJECTED");
    assert_fails(output, 1, "REVIEW_REJECTED");
    assert_eq!(json(&legwork, "memory list").await[0]["state"], "RETRACTED");
}

#[tokio::test]
async fn a_bad_file_or_setting_is_refused_before_anything_runs() {
    let legwork = legwork!().without_env("ANTHROPIC_API_KEY").without_env("OPENAI_API_KEY").launcher().await;
    legwork.write("typo.md", "---\ntitle: T\nreveiw: true\n---\nBody");
    legwork.write("disabled.md", "---\ntitle: T\nstatus: disabled\n---\nBody");
    legwork.write("task.md", TASK);
    assert_fails(cli(&legwork, "run typo.md").await, 2, "typo.md: line 3");
    assert_fails(cli(&legwork, "run absent.md").await, 2, "cannot read absent.md");
    assert_fails(cli(&legwork, "run task.md --notes absent").await, 2, "cannot read absent");
    assert_fails(cli(&legwork, "run disabled.md").await, 5, "status: disabled");
    assert!(!legwork.data_dir().exists());
    assert_has(&cli(&legwork, "run task.md").await.failed(), "offline");
}

#[tokio::test]
async fn ctrl_c_cancels_the_run_with_or_without_a_server() {
    for with_server in [false, true] {
        let legwork = legwork!().replies([Reply::say("Thinking\n").hang()]).launcher().await;
        let _server = if with_server { Some(legwork.serve().await) } else { None };
        legwork.write("task.md", TASK);
        let mut running = Running::start(&legwork, "run task.md");
        running.says("Thinking").await;
        running.signal(Signal::SIGINT);

        let output = running.end().await;
        assert_has(&read(&run_directory(&output.stderr), "run.json"), "CANCELLED");
        assert_fails(output, 130, "was cancelled");
        legwork.model.closed(0).await;
    }
}

#[tokio::test]
async fn a_run_that_was_killed_is_not_resumed_by_a_later_server() {
    let legwork = legwork!().replies([Reply::silence()]).env("LEGWORK_LEASE", "1s").launcher().await;
    legwork.write("task.md", TASK);
    let running = Running::start(&legwork, "run task.md");
    legwork.model.request(0).await;
    running.signal(Signal::SIGKILL);
    running.end().await;

    let _server = legwork.serve().await;
    let id = json(&legwork, "runs list").await[0]["id"].as_str().unwrap().to_owned();
    assert_fails(cli(&legwork, &format!("runs wait {id}")).await, 130, "was cancelled");
    assert_eq!(legwork.model.requests().len(), 1);
}

#[tokio::test]
async fn a_second_run_on_one_folder_waits_for_the_first() {
    let gate = Gate::new();
    let builder = legwork!().database(Database::sqlite()).replies([Reply::complete("Done").after(&gate)]);
    let legwork = builder.launcher().await;
    legwork.write("task.md", TASK);
    let first = Running::start(&legwork, "run task.md");
    legwork.model.request(0).await;
    let mut second = Running::start(&legwork, "run task.md");
    second.says("Waiting for another legwork command").await;
    gate.open();
    assert_eq!([first.end().await.succeeded(), second.end().await.succeeded()], ["Done\n", "Done\n"]);
}

#[tokio::test]
async fn it_uses_the_folders_server_where_its_model_still_applies() {
    let legwork = legwork!().replies([Reply::complete("Done")]).launcher().await;
    let server = legwork.serve().await;
    legwork.write("task.md", TASK);
    let output = cli(&legwork, "run task.md --model scripted/chat").await;
    assert_has(&output.stderr, server.url());
    assert_eq!(output.succeeded(), "Done\n");
    assert_eq!(legwork.model.request(0).await.model, "chat");
}

#[tokio::test]
async fn without_a_terminal_a_call_that_needs_approval_is_refused_with_the_reason() {
    let (legwork, pager) = needing_approval().await;
    assert_has(&value(&legwork, "run task.md").await, "no terminal");
    assert!(pager.calls("page").is_empty());
}

#[tokio::test]
async fn the_outcome_is_delivered_before_it_exits() {
    let hook = WebhookServer::start().await;
    let builder = legwork!().env("LEGWORK_ALLOW_PRIVATE_HOST", "127.0.0.1").replies([Reply::complete("Done")]);
    let legwork = builder.launcher().await;
    assert_has(&value(&legwork, &format!("channels create team {}", hook.at("/in"))).await, "whsec_");
    legwork.write("task.md", "---\ntitle: Prices\nsessionId: team\n---\nWhat changed?");
    assert_has(&cli(&legwork, "run task.md").await.stderr, "Delivered to team");
    assert_eq!(hook.deliveries().len(), 1);
}

#[tokio::test]
async fn an_agents_own_model_goes_before_the_variable_but_not_the_flag() {
    let legwork = legwork!().env("LEGWORK_MODEL", "anthropic/claude-haiku-5-5").launcher().await;
    legwork.write("task.md", "---\ntitle: Prices\nagent: own\n---\nWhat changed?");
    value(&legwork, "agents create own --model offline").await;
    assert_eq!(json(&legwork, "run task.md").await["model"], "offline");
    assert_eq!(
        json(&legwork, "run task.md --model anthropic/claude-opus-5-6").await["model"],
        "anthropic/claude-opus-5-6"
    );
}
