//! W4 on Legwork, DBOS and LangGraph in turn, against one scripted model and one PostgreSQL.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use tokio::process::Command;

use crate::{
    helper::{self, Helper},
    model::{ANSWER, Script},
    report,
    stack::{Bench, Store},
    w4::{self, System},
};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/peers");
const REQUIREMENTS: &str = include_str!("peers/requirements.txt");

#[derive(Clone, Copy, clap::Args)]
pub struct Options {
    /// Python processes for each peer. One for each core suits them best
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    processes: u8,
    /// Tasks in flight in each DBOS process
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..))]
    dbos_concurrency: u16,
    /// Tasks in flight in each LangGraph process
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    langgraph_concurrency: u16,
}

/// Processes that each run a closed loop of their own; see `peers/workload.py`.
struct Peer(Vec<Helper>);

impl System for Peer {
    fn pids(&self) -> Vec<u32> {
        self.0.iter().map(|process| process.pid).collect()
    }

    async fn load(&self, concurrency: usize, duration: Duration) -> Result<Vec<Duration>> {
        let busy = &self.0[..concurrency.min(self.0.len())];
        let order = format!("{} {}", concurrency / busy.len(), duration.as_secs_f64());
        let answers = try_join_all(busy.iter().map(|process| process.ask(&order))).await?;
        let seconds = answers.iter().flat_map(|answer| answer.split(' '));
        seconds.map(|seconds| Ok(Duration::from_secs_f64(seconds.parse()?))).collect()
    }
}

pub async fn run(bench: &Bench, options: Options) -> Result<()> {
    let python = install().await?;
    w4::table(bench, "W4 side by side");
    let legwork = w4::measure_legwork(bench, &bench.legwork(Store::Postgres, &[]).await?, "").await?;

    let mut peers = Vec::new();
    for (name, concurrency) in [("DBOS", options.dbos_concurrency), ("LangGraph", options.langgraph_concurrency)] {
        let package = name.to_lowercase();
        let version = REQUIREMENTS.lines().find_map(|line| line.strip_prefix(&package)?.strip_prefix("=="));
        let name = format!("{name} {}", version.context("a peer is not pinned")?);
        let database = bench.database(Store::Postgres).await;
        let mut peer = Peer(Vec::new());
        // One after the other, so that only the first creates the tables.
        for _ in 0..options.processes {
            let mut command = Command::new(&python);
            // A cleared environment turns on no tracing or telemetry.
            command.env_clear().arg("-B").arg(format!("{FOLDER}/on_{package}.py"));
            command.args([database.url().context("no URL")?, &bench.model.url, &Script::W4.prompt(), ANSWER]);
            let process = Helper::start(&mut command)?;
            process.hear().await?;
            peer.0.push(process);
        }
        let concurrency = usize::from(concurrency) * peer.0.len();
        peers.push((w4::measure(bench, &name, &peer, Store::Postgres, concurrency).await?, name));
    }

    report::table("Legwork against each peer", &["peer", "tasks/s", "CPU per task", "idle p50"]);
    for (peer, name) in peers {
        report::row([
            name,
            format!("{:.1} ×", legwork.tasks_per_second / peer.tasks_per_second),
            format!("1 / {:.1}", peer.cpu.div_duration_f64(legwork.cpu)),
            format!("1 / {:.1}", peer.idle_median.div_duration_f64(legwork.idle_median)),
        ]);
    }
    println!(
        "\nEach peer: {} processes of {} with uvloop and aiohttp, pools of 20, no telemetry, and only model replies \
         checkpointed. Its loop submits tasks from inside those processes, and its model calls carry one tool and no \
         system prompt and do not stream. DBOS: `start_workflow_async` without a queue, four executor threads. \
         LangGraph: `durability=\"sync\"`.",
        options.processes,
        helper::output(Command::new(&python).arg("--version")).await?.trim(),
    );
    Ok(())
}

/// Returns the Python of a virtual environment that holds the peers.
async fn install() -> Result<PathBuf> {
    let venv = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
    let python = venv.join("bin/python");
    eprintln!("installing the peers in {}", venv.display());
    if !venv.join("bin/pip").exists() {
        helper::output(Command::new("python3").args(["-m", "venv"]).arg(&venv)).await?;
    }
    let requirements = format!("{FOLDER}/requirements.txt");
    helper::output(Command::new(&python).args(["-m", "pip", "install", "--requirement", &requirements])).await?;
    Ok(python)
}
