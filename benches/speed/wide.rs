//! Every feature through each interface that has it, at a usual size and at ten times that.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, bail, ensure};
use futures::{TryStreamExt, future::try_join_all};
use legwork_proto::{
    client::Client,
    memory::{
        BatchStoreFindingsRequest, Finding, GetMemoryStatusRequest, ImportMemoriesRequest, RecallRequest,
        memory_status::EmbedderState,
    },
    task::{Agent, ListArtifactsRequest, ListOwnersRequest, Review, Task, run_event::Kind},
};
use legwork_testkit::{ClientExt, eventually};
use serde_json::json;

use crate::{
    lists,
    model::{ANSWER, QUERY, Script, note},
    process::family_cpu,
    report::{self, ms},
    stack::{Bench, Stack, TITLE, finish, launch, perform, side_by_side, task},
    timings::Timings,
    visitor::{Visitor, holding},
};

const IDLE: Duration = Duration::from_secs(5);
/// Any recall for [`QUERY`] shows this.
const RECALLED: &str = "to Lisbon was";

#[derive(Clone, Copy, clap::Args)]
pub struct Options {
    /// The larger size, as a multiple of the usual one
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..50))]
    times: u8,
}

pub async fn run(bench: &Bench, options: Options) -> Result<()> {
    for &store in &bench.stores {
        let usual = measure(bench, bench.legwork(store, &[]).await?, 1).await?;
        let large = measure(bench, bench.legwork(store, &[]).await?, options.times.into()).await?;
        report::table(
            &format!("Every feature on {store}, with the agent's `max_iterations` raised"),
            &["what", "through", "sizes", "ms, usual", "ms, large", "growth"],
        );
        for (usual, large) in usual.0.into_iter().zip(large.0) {
            let growth = large.time.div_duration_f64(usual.time);
            report::row([
                usual.what,
                usual.through.into(),
                format!("{} / {}", usual.size, large.size),
                ms(usual.time),
                ms(large.time),
                if growth.is_finite() { format!("{growth:.1} ×") } else { String::new() },
            ]);
        }
    }
    Ok(())
}

async fn measure(bench: &Bench, mut stack: Stack, scale: usize) -> Result<Timings> {
    eprintln!("timing every feature on {} at {scale} × the usual size", stack.store);
    await_embedder(&stack.client).await?;
    stack.adjust_agent(Agent { max_iterations: Some(1_000), ..Agent::default() }).await?;
    let mut timings = Timings::default();
    backlog(&mut timings, bench, &stack, 1_000 * scale).await?;
    lists::time(&mut timings, &stack, 1_000 * scale).await?;
    long_run(&mut timings, &stack, 20 * scale).await?;
    review(&mut timings, &stack, 100 * scale).await?;
    watchers(&mut timings, bench, &stack, 100 * scale).await?;
    memory(&mut timings, &stack, 100 * scale).await?;
    owners(&mut timings, &stack, 1_000 * scale).await?;

    stack.stop().await?;
    timings.add("start-up with owners", "CLI", 1_000 * scale, stack.start().await);
    await_embedder(&stack.client).await?;
    let before = family_cpu(&stack.pids())?;
    tokio::time::sleep(IDLE).await;
    let what = format!("both services' CPU in {IDLE:?} idle, with owners");
    timings.add(&what, "", 1_000 * scale, family_cpu(&stack.pids())? - before);
    Ok(timings)
}

/// Until its model is loaded and all of this owner's memories have vectors.
async fn await_embedder(client: &Client) -> Result<()> {
    let settled = async || {
        let status = match client.memory().get_memory_status(GetMemoryStatusRequest {}).await {
            Ok(status) => status.into_inner(),
            Err(error) => return Some(Err(error)),
        };
        let busy = match status.embedder_state() {
            EmbedderState::Ready => status.pending_vectors > 0,
            state => state == EmbedderState::Loading,
        };
        (!busy).then_some(Ok(status))
    };
    let status = eventually("the embedder", settled).await?;
    if status.embedder_state() == EmbedderState::Unavailable {
        bail!("{}; `--embedder none` does without it", status.embedder_error);
    }
    Ok(())
}

/// The model holds the first runs, so that the others queue behind them.
async fn backlog(timings: &mut Timings, bench: &Bench, stack: &Stack, runs: usize) -> Result<()> {
    let client = &stack.client;
    let slots = bench.variables().filter(|(name, _)| *name == "LEGWORK_MAX_RUNS").last();
    let slots = slots.map_or(Ok(64), |(_, slots)| slots.parse())?;
    let mut ids = side_by_side((0..slots).map(|_| launch(client, task(Script::Held(3))))).await?;
    bench.model.holding(slots).await?;
    let queue = side_by_side((0..runs).map(|_| launch(client, task(Script::W4))));
    ids.extend(timings.once("queueing W4 runs", "gRPC", runs, queue).await?);
    bench.model.release().await?;
    let drain = side_by_side(ids.into_iter().map(|id| finish(client, id, Script::W4)));
    timings.once("draining the queue", "gRPC", runs, drain).await.map(drop)
}

async fn long_run(timings: &mut Timings, stack: &Stack, steps: usize) -> Result<()> {
    let (client, visitor) = (&stack.client, Visitor::new(&stack.legwork, &stack.key).await?);
    let (script, what) = (Script::Steps(steps), "a run of many steps");
    let prompt = script.prompt();
    let id = timings.median(what, "gRPC", steps, async || perform(client, script).await).await?.id;
    let create = ["tasks", "create", "--title", TITLE, "--description", &prompt, "--launch", "--watch"];
    timings.median(what, "CLI", steps, async || visitor.cli(&create, ANSWER).await).await?;
    let start_and_wait = async || {
        let started = visitor.tool("start_task", json!({ "title": TITLE, "body": prompt }), "r_").await?;
        let mut words = started.split(|it: char| !it.is_alphanumeric() && it != '_');
        let run_id = words.find(|word| word.starts_with("r_"));
        visitor.tool("get_result", json!({ "run_id": run_id, "wait_seconds": 50 }), ANSWER).await
    };
    timings.median(what, "MCP", steps, start_and_wait).await?;

    let (what, last_step) = ("replaying its steps", format!("Step {} is done", steps - 1));
    timings.median(what, "gRPC", steps, async || Ok(client.events(&id).await)).await?;
    timings.median(what, "CLI", steps, async || visitor.cli(&["runs", "watch", &id], ANSWER).await).await?;
    let live = async || visitor.page(&format!("/runs/{id}/live"), &last_step).await;
    timings.median(what, "console", steps, live).await?;
    timings.median("its page", "console", steps, async || visitor.page(&format!("/runs/{id}"), TITLE).await).await?;

    let what = "reading its artifacts";
    let listing = ListArtifactsRequest { run_id: id.clone(), ..Default::default() };
    let artifacts = client.runs().list_artifacts(listing).await?.into_inner().artifacts;
    let read = async || {
        let texts = side_by_side(artifacts.iter().map(async |file| Ok(client.artifact(&id, &file.name).await)));
        holding(texts.await?.concat(), &last_step)
    };
    timings.median(what, "gRPC", steps, read).await?;
    let export = async || {
        visitor.cli(&["runs", "export", &id, "--output", "exported"], "").await?;
        let folder = stack.legwork.folder().join("exported");
        let messages = std::fs::read_to_string(folder.join("messages.jsonl"))?;
        std::fs::remove_dir_all(folder)?;
        holding(messages, &last_step)
    };
    timings.median(what, "CLI", steps, export).await?;
    let download = async || {
        let get = async |name: &str| visitor.page(&format!("/runs/{id}/artifacts/{name}"), "").await;
        holding(side_by_side(artifacts.iter().map(|file| get(&file.name))).await?.concat(), &last_step)
    };
    timings.median(what, "console", steps, download).await.map(drop)
}

async fn review(timings: &mut Timings, stack: &Stack, runs: usize) -> Result<()> {
    let client = &stack.client;
    let reviewed = Task { review: Some(Review { enabled: true, ..Review::default() }), ..task(Script::W4) };
    let one = async |_| finish(client, launch(client, reviewed.clone()).await?, Script::W4).await;
    let ended = timings.once("W4 runs with review", "gRPC", runs, side_by_side((0..runs).map(one))).await?;
    client.event(&ended[0].id, |kind| matches!(kind, Kind::Review(_))).await;
    Ok(())
}

/// Each watcher has a connection of its own, and must get every event.
async fn watchers(timings: &mut Timings, bench: &Bench, stack: &Stack, watchers: usize) -> Result<()> {
    let script = Script::Held(20);
    let id = launch(&stack.client, task(script)).await?;
    bench.model.holding(1).await?;
    let watch = async |_| Ok(stack.legwork.with_key(&stack.key).watch(&id, 0).await);
    let streams =
        timings.once("watchers joining a run", "gRPC", watchers, side_by_side((0..watchers).map(watch))).await?;
    let follow = async {
        bench.model.release().await?;
        Ok(try_join_all(streams.into_iter().map(|stream| stream.try_fold(0, async |seen, _| Ok(seen + 1)))).await?)
    };
    let seen: Vec<i64> = timings.once("watchers following its 20 steps", "gRPC", watchers, follow).await?;
    let run = finish(&stack.client, id, script).await?;
    ensure!(seen.iter().all(|&events| events == run.last_sequence), "a watcher missed events");
    Ok(())
}

/// Each write is timed until its vectors are stored.
async fn memory(timings: &mut Timings, stack: &Stack, size: usize) -> Result<()> {
    let (legwork, client) = (&stack.legwork, &stack.client);
    let visitor = Visitor::new(legwork, &stack.key).await?;
    let findings: Vec<_> = (0..size).map(|number| Finding { content: note(number), ..Finding::default() }).collect();
    let store = async {
        for findings in findings.chunks(1_000) {
            client
                .memory()
                .batch_store_findings(BatchStoreFindingsRequest { findings: findings.to_vec(), validate_only: false })
                .await?;
        }
        await_embedder(client).await
    };
    timings.once("storing memories", "gRPC", size, store).await?;

    let what = "exporting memories";
    let memories = timings.median(what, "gRPC", size, async || Ok(client.memories().await)).await?;
    let lines = timings.median(what, "CLI", size, async || visitor.cli(&["memory", "export"], RECALLED).await).await?;
    ensure!(memories.len() == size && lines.lines().count() == size, "the export is incomplete");

    let (what, by_call, key) =
        ("importing memories", legwork.owner("by-call").await, legwork.owner_key("by-file").await);
    let (by_file, importer) = (legwork.with_key(&key), Visitor::new(legwork, &key).await?);
    let import = async {
        for memories in memories.chunks(1_000) {
            by_call
                .memory()
                .import_memories(ImportMemoriesRequest { memories: memories.to_vec(), validate_only: false })
                .await?;
        }
        await_embedder(&by_call).await
    };
    timings.once(what, "gRPC", size, import).await?;
    legwork.write("memories.jsonl", lines);
    let import = async {
        importer.cli(&["memory", "import", "memories.jsonl"], "").await?;
        await_embedder(&by_file).await
    };
    timings.once(what, "CLI", size, import).await?;
    ensure!(by_call.memories().await.len() == size && by_file.memories().await.len() == size, "an import lost some");

    let what = "a recall among memories";
    let request = RecallRequest { query: QUERY.into(), ..Default::default() };
    let recall = async || Ok(client.memory().recall(request.clone()).await?.into_inner().hits);
    ensure!(!timings.median(what, "gRPC", size, recall).await?.is_empty(), "the recall found nothing");
    timings.median(what, "CLI", size, async || visitor.cli(&["memory", "recall", QUERY], RECALLED).await).await?;
    timings.median(what, "console", size, async || visitor.page(&format!("/memory?q={QUERY}"), RECALLED).await).await?;
    let recall = async || visitor.tool("recall_memories", json!({ "query": QUERY }), RECALLED).await;
    timings.median(what, "MCP", size, recall).await?;

    let (what, number) = ("a store among memories", Cell::new(size));
    let fresh = || note(number.replace(number.get() + 1));
    timings.median(what, "gRPC", size, async || Ok(client.remember(&fresh()).await)).await?;
    timings.median(what, "CLI", size, async || visitor.cli(&["memory", "add", &fresh()], "m_").await).await?;
    let store = async || visitor.tool("store_finding", json!({ "content": fresh() }), "Stored as").await;
    timings.median(what, "MCP", size, store).await?;

    let research = async || perform(client, Script::Research).await;
    let run = timings.median("a run that recalls and stores, among memories", "gRPC", size, research).await?;
    ensure!(run.stored_memory_ids.len() == 1, "the run stored nothing");
    client.event(&run.id, |kind| matches!(kind, Kind::ToolResult(result) if result.output.contains(RECALLED))).await;
    Ok(())
}

async fn owners(timings: &mut Timings, stack: &Stack, owners: usize) -> Result<()> {
    let legwork = &stack.legwork;
    let create = side_by_side((0..owners).map(async |number| Ok(legwork.owner_key(&format!("owner-{number}")).await)));
    let keys = timings.once("creating owners, each with a key", "gRPC", owners, create).await?;
    let channel = legwork_common::grpc::channel(legwork.url(), None)?;
    let first_run = async |key: &String| perform(&Client::new(channel.clone(), key)?, Script::W4).await;
    timings.once("a first W4 run for each owner", "gRPC", owners, side_by_side(keys.iter().map(first_run))).await?;

    let what = "owners, first page";
    let list = async || Ok(legwork.admin.owners().list_owners(ListOwnersRequest::default()).await?.into_inner());
    ensure!(timings.median(what, "gRPC", owners, list).await?.owners.len() == 50, "the page is not full");
    let admin = Visitor::new(legwork, &legwork.admin_key()).await?;
    timings.median(what, "CLI", owners, async || admin.cli(&["owners", "list"], "owner-0").await).await?;
    timings
        .median("one W4 run among owners", "gRPC", owners, async || perform(&stack.client, Script::W4).await)
        .await?;
    Ok(())
}
