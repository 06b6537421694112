//! W4 tasks at a steady rate, whether or not earlier ones have ended.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, interval, interval_at};

use crate::{
    model::Script,
    process::{open_files, resident_mib},
    report::{self, ms, percentile},
    stack::{Bench, Stack, perform},
};

#[derive(Clone, Copy, clap::Args)]
pub struct Options {
    /// Tasks a second
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// How long, on each database
    #[arg(long = "for", value_name = "DURATION", default_value = "20m", value_parser = humantime::parse_duration)]
    length: Duration,
    /// The time between rows
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    every: Duration,
}

pub async fn run(bench: &Bench, options: Options) -> Result<()> {
    for &store in &bench.stores {
        report::table(
            &format!("{} W4 tasks a second on {store}", options.rate),
            &[
                "after",
                "tasks/s",
                "in flight",
                "p50 / p99 / slowest ms",
                "MiB: task + memory service",
                "database connections",
                "open files",
            ],
        );
        soak(bench, &bench.legwork(store, &[]).await?, options).await?;
    }
    Ok(())
}

async fn soak(bench: &Bench, stack: &Stack, Options { rate, length, every }: Options) -> Result<()> {
    let mut submissions = interval(Duration::from_secs(1) / rate);
    let mut rows = interval_at(Instant::now() + every, every);
    let (mut in_flight, mut times, mut passed) = (FuturesUnordered::new(), Vec::new(), Duration::ZERO);
    while passed < length {
        tokio::select! {
            _ = submissions.tick() => in_flight.push(async {
                let began = Instant::now();
                perform(&stack.client, Script::W4).await.map(|_| began.elapsed())
            }),
            Some(time) = in_flight.next() => times.push(time?),
            _ = rows.tick() => {
                passed += every;
                let load = [
                    humantime::format_duration(passed).to_string(),
                    format!("{:.0}", times.len() as f64 / every.as_secs_f64()),
                    in_flight.len().to_string(),
                    [50, 99, 100].map(|percent| ms(percentile(&mut times, percent))).join(" / "),
                ];
                report::row(load.into_iter().chain(resources(bench, stack).await?));
                times.clear();
            }
        }
    }
    Ok(())
}

/// Memory, database connections and open files.
async fn resources(bench: &Bench, stack: &Stack) -> Result<[String; 3]> {
    let (mut memory, mut files) = (Vec::new(), Vec::new());
    for pid in stack.pids() {
        memory.push(format!("{:.1}", resident_mib(pid)?));
        files.extend(open_files(pid)?);
    }
    let connections = match bench.server(stack.store) {
        Some(server) => server.connections().await?,
        None => files.iter().filter(|file| file.extension().is_some_and(|end| end == "db")).count().to_string(),
    };
    Ok([memory.join(" + "), connections, files.len().to_string()])
}
