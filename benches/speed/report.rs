//! Markdown on stdout. Rows are printed as they are measured.

use std::{env, fs, thread, time::Duration};

use anyhow::Result;

use crate::{
    postgres,
    stack::{Bench, MONTHLY_BUDGET_USD},
};

pub fn table(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// In milliseconds, to about three digits.
pub fn ms(time: Duration) -> String {
    let ms = time.as_secs_f64() * 1e3;
    let decimals = [100.0, 10.0].into_iter().filter(|&bound| ms < bound).count();
    format!("{ms:.decimals$}")
}

/// Zero if there are no times.
pub fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort_unstable();
    times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

/// The machine, and each setting that is not the default in every scenario.
pub fn settings(bench: &Bench) -> Result<()> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let cpu = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": ")).unzip().1;
    let (temporary, mounts) = (env::temp_dir().canonicalize()?, fs::read_to_string("/proc/mounts")?);
    let mounts = mounts.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    let mount = mounts.filter(|mount| temporary.starts_with(mount[1])).max_by_key(|mount| mount[1].len());
    let built_here = bench.options.binary.as_os_str() == env!("CARGO_BIN_EXE_legwork");
    let build = match (built_here, cfg!(debug_assertions)) {
        (false, _) => bench.options.binary.display().to_string(),
        (true, true) => "an unoptimised build".into(),
        (true, false) => "a release build".into(),
    };
    let variables: String = bench.variables().map(|(name, value)| format!(" `{name}={value}`")).collect();

    println!("\n## Settings\n");
    println!(
        "- Machine: {} × {}, shared with the client and the scripted model. Data on {} (`TMPDIR` moves it), fsync on.",
        thread::available_parallelism()?,
        cpu.unwrap_or("CPU"),
        mount.map_or("an unknown file system", |mount| mount[2]),
    );
    println!(
        "- Legwork: {build}, as two processes, called with an owner's key. The `research` agent on the default, priced \
         Anthropic model, its monthly budget raised to ${MONTHLY_BUDGET_USD}.{variables}"
    );
    if let Some(server) = &bench.postgres {
        println!("- PostgreSQL {}: `{}`, C locale, over TCP.", server.version, postgres::SETTINGS.join("`, `"));
    }
    Ok(())
}
