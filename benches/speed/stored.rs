//! W4, lists and start-up on a database full of finished runs.

use anyhow::Result;

use crate::{
    fill, lists,
    model::Script,
    report::{self, ms},
    stack::{Bench, perform},
    timings::Timings,
    w4,
};

#[derive(Clone, Copy, clap::Args)]
pub struct Options {
    /// Finished runs to store, all of one owner
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1_000..))]
    runs: u32,
}

pub async fn run(bench: &Bench, options: Options) -> Result<()> {
    let runs = options.runs as usize;
    for &store in &bench.stores {
        // Filled first, so that the two measurements are close in time.
        eprintln!("storing {runs} runs on {store}");
        let mut stack = bench.legwork(store, &[]).await?;
        let real = perform(&stack.client, Script::W4).await?;
        stack.stop().await?;
        fill::multiply(&stack, &real, runs - 1).await?;

        w4::table(bench, "W4 on an empty and a full database");
        let empty = w4::measure_legwork(bench, &bench.legwork(store, &[]).await?, ", empty").await?;
        let mut timings = Timings::default();
        timings.add("start-up", "", runs, stack.start().await);
        let full = w4::measure_legwork(bench, &stack, &format!(", {runs} runs stored")).await?;
        println!(
            "\nFull, it runs at {:.0}% of its speed when empty.",
            100.0 * full.tasks_per_second / empty.tasks_per_second
        );

        lists::time(&mut timings, &stack, runs).await?;
        report::table(&format!("{runs} runs and those of W4 stored on {store}"), &["what", "through", "ms"]);
        for timing in timings.0 {
            report::row([timing.what, timing.through.into(), ms(timing.time)]);
        }
    }
    Ok(())
}
