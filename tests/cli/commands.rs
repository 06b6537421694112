//! The commands that manage tasks, runs, agents, channels, owners and keys.

use legwork_testkit::{
    ClientExt, Database, Gate, Output, Reply, json as object, legwork,
    mcp::{self, Handshake, McpServer},
    task,
};
use serde_json::Value;

use crate::{Running, assert_fails, assert_has, cli, json, run::needing_approval, value};

#[tokio::test]
async fn a_task_is_created_changed_launched_retried_and_deleted() {
    let legwork = legwork!().env("TZ", "Asia/Tokyo").replies([Reply::complete("Done")]).start().await;
    let id = value(&legwork, r#"tasks create -t Prices -b Go --when @daily --priority HIGH --input {"n":1}"#).await;
    assert_has(&value(&legwork, "tasks list").await, "00:00:00 JST\tPrices");

    value(&legwork, &format!("tasks update {id} --title Costs")).await;
    value(&legwork, &format!("tasks pause {id}")).await;
    let shown = json(&legwork, &format!("tasks show {id}")).await;
    assert_eq!([&shown["title"], &shown["body"], &shown["priority"]], ["Costs", "Go", "HIGH"]);
    assert_eq!(shown["schedule"], object!({ "when": "@daily", "timeZone": "Asia/Tokyo", "status": "PAUSED" }));

    assert_eq!(value(&legwork, &format!("tasks launch {id} --watch")).await, "Done");
    let retried = value(&legwork, &format!("tasks retry {id}")).await;
    assert_eq!(value(&legwork, &format!("runs wait {retried}")).await, "Done");
    assert_eq!(value(&legwork, &format!("runs artifacts {retried} output.md")).await, "Done");
    assert_eq!(value(&legwork, &format!("runs watch {retried} --after 999")).await, "Done");
    assert_eq!(value(&legwork, &format!("runs list --task {id} --state succeeded")).await.lines().count(), 2);
    assert_has(&cli(&legwork, "runs list -L 1").await.stderr, "--all shows more");
    assert_has(&value(&legwork, "stats").await, "2 succeeded");
    assert_has(&value(&legwork, "activity").await, "run succeeded");

    value(&legwork, &format!("tasks delete {id}")).await;
    assert_eq!(json(&legwork, "tasks list").await, object!([]));
}

#[tokio::test]
async fn apply_checks_all_files_first_and_applying_twice_makes_one_task_each() {
    let legwork = legwork!().env("TZ", "Europe/Berlin").launcher().await;
    legwork.write("tasks/a.md", "---\ntitle: A\nwhen: 0 8 * * *\n---\nGo");
    legwork.write("tasks/README.md", "# Our tasks\n\nOne a file.");
    legwork.write("tasks/b/task.md", "---\ntitle: A\n---\nGo");
    legwork.write("tasks/c.md", "---\ntitle: C\nwhen: daily\n---\nGo");
    let refused = cli(&legwork, "apply tasks").await;
    assert_has(&refused.stderr, "has the title of tasks/a.md");
    assert_fails(refused, 2, "tasks/c.md: line 3");

    legwork.write("tasks/b/task.md", "---\ntitle: B\n---\nGo");
    legwork.write("tasks/c.md", "---\ntitle: C\n---\nGo");
    assert_has(&value(&legwork, "apply tasks --dry-run").await, "08:00:00 CE");
    assert!(!legwork.data_dir().exists());
    assert_has(&cli(&legwork, "apply tasks").await.stderr, "schedules fire only while");
    assert_eq!(json(&legwork, "apply tasks").await[0]["schedule"]["timeZone"], "Europe/Berlin");
    assert_eq!(value(&legwork, "tasks list").await.lines().count(), 3);
}

#[tokio::test]
async fn an_agents_fields_are_set_and_reset() {
    let legwork = legwork!().start().await;
    value(&legwork, "agents create scout --preset content --timeout 90s --run-budget 0.5").await;
    let agent = json(&legwork, "agents update scout --max-iterations 3 --reset timeout").await;
    assert_eq!(
        [&agent["timeout"], &agent["maxIterations"], &agent["runBudgetUsd"]],
        [&object!("120s"), &object!(3), &object!(0.5)]
    );
    assert_eq!(json(&legwork, "agents pause scout").await["paused"], true);
    assert_fails(cli(&legwork, "tasks create -t T -b Go --agent scout --launch").await, 5, "paused");
    value(&legwork, "agents delete scout").await;
    assert_eq!(value(&legwork, "agents list").await.lines().count(), 4);
}

#[tokio::test]
async fn a_key_acts_as_its_owner_until_it_is_revoked() {
    let legwork = legwork!().start().await;
    value(&legwork, "owners create acme").await;
    let key = value(&legwork, "keys create acme --name ci").await;
    let with_key = async |arguments: &[&str]| Output::of(legwork.command(arguments).env("LEGWORK_API_KEY", &key)).await;
    assert_has(&with_key(&["whoami"]).await.succeeded(), "acme");
    assert_fails(with_key(&["owners", "list"]).await, 4, "admin");

    let id = json(&legwork, "keys list acme").await[0]["id"].as_str().unwrap().to_owned();
    value(&legwork, &format!("keys revoke {id}")).await;
    assert_fails(with_key(&["tasks", "list"]).await, 4, "refused the key");
    assert_fails(cli(&legwork, "owners delete acme").await, 2, "--yes");
    value(&legwork, "owners delete acme --yes").await;
}

#[tokio::test]
async fn each_kind_of_failure_has_its_exit_code() {
    let mut legwork = legwork!().replies([Reply::http_error(401, "No such key")]).start().await;
    assert_fails(cli(&legwork, "tasks create -t T -b Go --watch").await, 1, "MODEL_ERROR");
    assert_fails(cli(&legwork, "tasks create -t T -b Go --when never").await, 2, "when");
    assert_fails(cli(&legwork, "tasks update t_1").await, 2, "nothing to change");
    assert_fails(cli(&legwork, "runs show r_1").await, 3, "not found");
    assert_fails(cli(&legwork, "agents create research").await, 5, "research");
    legwork.server.kill().await;
    assert_fails(cli(&legwork, "tasks list").await, 6, "cannot reach Legwork");
}

#[tokio::test]
async fn reading_in_the_wrong_folder_creates_nothing() {
    let legwork = legwork!().database(Database::sqlite()).launcher().await;
    for command in ["tasks list", "agents list", "memory list", "memory recall prices", "stats"] {
        assert_fails(cli(&legwork, command).await, 6, "holds no data");
    }
    assert!(!legwork.data_dir().exists());
}

#[tokio::test]
async fn watch_reconnects_without_gap_or_repeat() {
    let gate = Gate::new();
    let replies = [Reply::progress("Begun"), Reply::complete("Done").after(&gate)];
    let mut legwork = legwork!().flag("--lease", "1s").replies(replies).start().await;
    let run = legwork.launch(task("Prices")).await;
    let mut watching = Running::start(&legwork, &format!("runs watch {}", run.id));
    watching.says("Begun").await;
    legwork.restart().await;
    watching.says("Reconnected").await;
    assert!(legwork.server.terminate().await.success());
    legwork.restart().await;
    gate.open();

    let output = watching.end().await;
    assert_eq!(output.stderr.matches("Begun").count(), 1);
    assert_eq!(output.succeeded(), "Done\n");
    let events = value(&legwork, &format!("runs watch {} --json", run.id)).await;
    for (sequence, line) in (1..).zip(events.lines()) {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["sequence"], format!("{sequence}"));
    }
}

#[tokio::test]
async fn a_waiting_call_is_refused_approved_or_cancelled() {
    let (legwork, pager) = needing_approval().await;
    let _server = legwork.serve().await;
    for (answer, outcome) in
        [("refuse --note Tomorrow", "Tomorrow"), ("approve --yes", "Paged"), ("cancel", "cancelled")]
    {
        let run = json(&legwork, "tasks create -t T -b Go --launch").await["latestRunId"].as_str().unwrap().to_owned();
        let mut watching = Running::start(&legwork, &format!("runs watch {run}"));
        watching.says("legwork runs approve").await;
        value(&legwork, &format!("runs {answer} {run}")).await;
        let output = watching.end().await;
        assert_has(&(output.stdout + &output.stderr), outcome);
    }
    assert_eq!(pager.calls("page").len(), 1);
}

#[tokio::test]
async fn no_text_can_steer_the_terminal() {
    const HOSTILE: &str = "a\x1b]0;title\x07\u{9b}2J\rb\u{202e}c";
    let first = Reply::say(HOSTILE).call("log_progress", object!({ "message": HOSTILE })).call("nonesuch", object!({}));
    let legwork = legwork!().replies([first, Reply::complete(HOSTILE)]).start().await;
    let run = legwork.run(task(HOSTILE)).await;
    let memory = legwork.remember(HOSTILE).await;
    let commands = [
        "tasks list".to_owned(),
        "runs list --json".into(),
        "memory export".into(),
        format!("tasks show {}", run.task_id),
        format!("runs watch {}", run.id),
        format!("runs artifacts {} output.md", run.id),
        format!("memory show {}", memory.id),
        format!("apply {HOSTILE}"),
    ];
    for command in commands {
        let output = cli(&legwork, &command).await;
        let all = output.stdout + &output.stderr;
        assert_has(&all, "a\\u001b]0;title");
        assert!(!all.contains(['\x1b', '\x07', '\u{9b}', '\r', '\u{202e}']), "{command}: {all:?}");
    }
    assert_eq!(json(&legwork, "runs list").await[0]["output"], HOSTILE);
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let legwork = legwork!().start().await;
    legwork.remember("Cells got cheaper.").await;
    for arguments in [["agents", "list"], ["memory", "export"], ["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = legwork.command(&arguments).stdout(writer).spawn().unwrap().wait_with_output().await.unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[tokio::test]
async fn with_no_terminal_a_call_is_approved_only_by_its_id_or_with_yes() {
    let (legwork, pager) = needing_approval().await;
    let _server = legwork.serve().await;
    let task = value(&legwork, "tasks create -t Page -b Go").await;
    let run = value(&legwork, &format!("tasks launch {task}")).await;
    Running::start(&legwork, &format!("runs watch {run}")).says("legwork runs approve").await;
    assert_fails(cli(&legwork, &format!("runs approve {run}")).await, 2, r#"pager/page with {"team":"storage"}"#);
    assert_eq!(pager.count("page"), 0);
    assert_has(&cli(&legwork, &format!("runs approve {run} --yes")).await.stderr, "Allowed pager/page with");
    assert_eq!(value(&legwork, &format!("runs wait {run}")).await, "Paged");
}

#[tokio::test]
async fn doctor_says_what_is_wrong_with_each_mcp_server() {
    let pager = McpServer::start(Handshake::Initialize, vec![mcp::tool("page")], |_, _| mcp::text("Paged")).await;
    let config =
        format!("[mcp.gone]\ncommand = \"no-such-program\"\n[mcp.pager]\nurl = {:?}\nsafe = [\"pgae\"]", pager.url());
    let report = cli(&legwork!().config(&config).launcher().await, "doctor").await.stdout;
    assert_has(&report, r#"cannot start "no-such-program""#);
    assert_has(&report, r#"`safe` names "pgae", which is not among its tools: page"#);
    let joined = legwork!().config("[mcp.time]\ncommand = \"mcp-server-time --utc\"").launcher().await;
    assert_has(&cli(&joined, "doctor").await.stdout, "put its arguments in a list");
}
