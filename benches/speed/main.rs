//! Measures the real `legwork` binary from outside and prints Markdown tables. Linux only: it reads `/proc`.
//!
//! `cargo bench --bench speed -- --help` lists the scenarios.

mod fill;
mod helper;
mod lists;
mod model;
mod peers;
mod postgres;
mod process;
mod report;
mod soak;
mod stack;
mod stored;
mod timings;
mod visitor;
mod w4;
mod waiting;
mod wide;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use clap::{Args, Parser, Subcommand};

use crate::stack::{Bench, Store};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    scenario: Option<Scenario>,
    #[command(flatten)]
    options: Options,
    /// Set by `cargo bench` and not by `cargo test`.
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Subcommand)]
enum Scenario {
    /// Tasks of four model calls and three tool calls, from a closed loop (the default)
    W4,
    /// W4 on Legwork, DBOS and LangGraph in turn. Installs the peers from PyPI
    Peers(peers::Options),
    /// The task service's memory while runs wait on the model
    Waiting(waiting::Options),
    /// W4, lists and start-up on a full database
    Stored(stored::Options),
    /// Every feature at a usual size and at ten times that
    Wide(wide::Options),
    /// Memory, connections and latency under a steady load
    Soak(soak::Options),
    #[command(hide = true)]
    Model,
}

#[derive(Args)]
struct Options {
    /// The binary to measure
    #[arg(long, global = true, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_legwork"))]
    binary: PathBuf,
    /// Default: SQLite, and PostgreSQL if its programs are found
    #[arg(long, global = true)]
    database: Option<Store>,
    /// W4 tasks that Legwork's client keeps in flight
    #[arg(long, global = true, value_name = "N", default_value = "64")]
    concurrency: std::num::NonZeroUsize,
    /// How long W4 runs before it is measured
    #[arg(long, global = true, default_value = "3s", value_parser = humantime::parse_duration)]
    warm_up: Duration,
    /// How long W4 is measured under load. One task at a time then takes a third of this
    #[arg(long, global = true, default_value = "15s", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Legwork's --embedder. Default: Legwork's own for `wide`, which downloads it, else none
    #[arg(long, global = true)]
    embedder: Option<String>,
    /// A variable for Legwork, such as LEGWORK_MAX_RUNS=128. Repeatable
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

fn variable(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

// One thread, because the client shares the cores with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Cli { scenario, options, bench } = Cli::parse();
    if !bench {
        return Ok(());
    }
    rlimit::increase_nofile_limit(u64::MAX)?;
    match scenario.unwrap_or(Scenario::W4) {
        Scenario::Model => model::serve().await,
        // Dropping the scenario ends its processes and deletes its data.
        scenario => tokio::select! {
            outcome = Box::pin(measure(scenario, options)) => outcome,
            _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        },
    }
}

async fn measure(scenario: Scenario, mut options: Options) -> Result<()> {
    match scenario {
        Scenario::Peers(_) => options.database = Some(Store::Postgres),
        Scenario::Wide(_) => options.embedder = options.embedder.or(Some(legwork_memory::DEFAULT_MODEL.into())),
        _ => {}
    }
    let bench = Bench::start(options).await?;
    match scenario {
        Scenario::Peers(options) => peers::run(&bench, options).await,
        Scenario::Waiting(options) => waiting::run(&bench, options).await,
        Scenario::Stored(options) => stored::run(&bench, options).await,
        Scenario::Wide(options) => wide::run(&bench, options).await,
        Scenario::Soak(options) => soak::run(&bench, options).await,
        Scenario::W4 | Scenario::Model => w4::run(&bench).await,
    }?;
    report::settings(&bench)
}
