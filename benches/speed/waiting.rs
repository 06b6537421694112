//! The task service's memory while runs wait on the model.

use anyhow::Result;

use crate::{
    model::Script,
    process::resident_mib,
    report,
    stack::{Bench, finish, launch, side_by_side, task},
};

#[derive(Clone, Copy, clap::Args)]
pub struct Options {
    /// The larger number of runs. The smaller is a tenth of it
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(10..))]
    runs: u32,
}

pub async fn run(bench: &Bench, options: Options) -> Result<()> {
    let script = Script::Held(3);
    report::table(
        "The task service's resident memory while runs wait on the model, with `--max-runs` raised to their number",
        &["database", "runs", "MiB before", "MiB", "KiB per run"],
    );
    for &store in &bench.stores {
        for runs in [options.runs as usize / 10, options.runs as usize] {
            let stack = bench.legwork(store, &[("LEGWORK_MAX_RUNS", &runs.to_string())]).await?;
            let pid = stack.legwork.server.pid();
            let before = resident_mib(pid)?;
            let ids = side_by_side((0..runs).map(|_| launch(&stack.client, task(script)))).await?;
            bench.model.holding(runs).await?;
            let during = resident_mib(pid)?;
            bench.model.release().await?;
            side_by_side(ids.into_iter().map(|id| finish(&stack.client, id, script))).await?;
            let figures = [runs as f64, before, during, (during - before) * 1024.0 / runs as f64];
            report::row([store.to_string()].into_iter().chain(figures.map(|figure| format!("{figure:.0}"))));
        }
    }
    Ok(())
}
