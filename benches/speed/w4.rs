//! W4: a task is four model calls with three trivial tool calls between them, each reply durable before the next step.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{TryStreamExt, stream::FuturesUnordered};

use crate::{
    model::Script,
    postgres::Postgres,
    process::{cpu, family_cpu},
    report::{self, ms, percentile},
    stack::{Bench, Stack, Store, perform},
};

/// Something that runs W4.
pub trait System {
    fn pids(&self) -> Vec<u32>;

    /// Keeps this many tasks in flight for this long, lets them finish, and returns how long each took.
    async fn load(&self, concurrency: usize, duration: Duration) -> Result<Vec<Duration>>;
}

impl System for Stack {
    fn pids(&self) -> Vec<u32> {
        Stack::pids(self)
    }

    async fn load(&self, concurrency: usize, duration: Duration) -> Result<Vec<Duration>> {
        let end = Instant::now() + duration;
        let submit_until_end = |_| async {
            let mut times = Vec::new();
            while times.is_empty() || Instant::now() < end {
                let began = Instant::now();
                perform(&self.client, Script::W4).await?;
                times.push(began.elapsed());
            }
            anyhow::Ok(times)
        };
        let loops: FuturesUnordered<_> = (0..concurrency).map(submit_until_end).collect();
        tokio::time::timeout(duration + legwork_testkit::PATIENCE, loops.try_concat()).await?
    }
}

pub struct Figures {
    pub tasks_per_second: f64,
    /// For each task, of the system and its database.
    pub cpu: Duration,
    pub idle_median: Duration,
}

pub fn table(bench: &Bench, title: &str) {
    let (warm_up, duration) = (bench.options.warm_up, bench.options.duration);
    report::table(
        &format!("{title}, measured for {duration:?} after {warm_up:?}"),
        &[
            "system",
            "in flight",
            "tasks/s",
            "CPU ms per task",
            "of that: system + database server",
            "not counted: client + model",
            "loaded p50 / p99 ms",
            "idle p50 / p99 ms",
        ],
    );
}

/// Prints a row of [`table`].
pub async fn measure(
    bench: &Bench,
    name: &str,
    system: &impl System,
    store: Store,
    concurrency: usize,
) -> Result<Figures> {
    let options = &bench.options;
    let database = bench.server(store).map(Postgres::pid);
    let spent = || {
        let (client, model) = (cpu(std::process::id())?, cpu(bench.model.process.pid)?);
        anyhow::Ok([family_cpu(&system.pids())?, family_cpu(database.as_slice())?, client, model])
    };
    system.load(concurrency, options.warm_up).await?;
    let (before, began) = (spent()?, Instant::now());
    let mut loaded = system.load(concurrency, options.duration).await?;
    let (elapsed, after) = (began.elapsed(), spent()?);
    let mut idle = system.load(1, options.duration / 3).await?;

    let [own, database, client, model] =
        std::array::from_fn(|part| after[part].saturating_sub(before[part]) / loaded.len() as u32);
    let figures = Figures {
        tasks_per_second: loaded.len() as f64 / elapsed.as_secs_f64(),
        cpu: own + database,
        idle_median: percentile(&mut idle, 50),
    };
    let spread = |times: &mut [Duration]| format!("{} / {}", ms(percentile(times, 50)), ms(percentile(times, 99)));
    report::row([
        name.to_owned(),
        concurrency.to_string(),
        format!("{:.0}", figures.tasks_per_second),
        ms(figures.cpu),
        format!("{} + {}", ms(own), ms(database)),
        format!("{} + {}", ms(client), ms(model)),
        spread(&mut loaded),
        spread(&mut idle),
    ]);
    Ok(figures)
}

/// `remark` continues the row's name.
pub async fn measure_legwork(bench: &Bench, stack: &Stack, remark: &str) -> Result<Figures> {
    let name = format!("Legwork, {}{remark}", stack.store);
    measure(bench, &name, stack, stack.store, bench.options.concurrency.get()).await
}

pub async fn run(bench: &Bench) -> Result<()> {
    table(bench, "W4");
    for &store in &bench.stores {
        measure_legwork(bench, &bench.legwork(store, &[]).await?, "").await?;
    }
    Ok(())
}
