//! What `/proc` says of a process.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result};

/// Linux reports CPU time in hundredths of a second, whatever the kernel's own tick.
const TICK: Duration = Duration::from_millis(10);

struct Stat {
    parent: u32,
    /// Its own, and those of its children that have ended.
    ticks: u32,
}

fn stat(pid: u32) -> Option<Stat> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
    let ticks = fields.get(11..15)?.iter().map(|field| field.parse::<u32>().ok()).sum::<Option<_>>()?;
    Some(Stat { parent: fields[1].parse().ok()?, ticks })
}

/// The user and system time of these processes and of their children, living or ended.
pub fn family_cpu(pids: &[u32]) -> Result<Duration> {
    let all = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children = all.filter_map(stat).filter(|stat| pids.contains(&stat.parent));
    let own: Duration = pids.iter().map(|&pid| cpu(pid)).sum::<Result<_>>()?;
    Ok(own + TICK * children.map(|stat| stat.ticks).sum::<u32>())
}

pub fn cpu(pid: u32) -> Result<Duration> {
    Ok(TICK * stat(pid).with_context(|| format!("process {pid} is gone"))?.ticks)
}

pub fn resident_mib(pid: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB")).context("no VmRSS")?;
    Ok(kib.trim().parse::<f64>()? / 1024.0)
}

/// Sockets included.
pub fn open_files(pid: u32) -> Result<Vec<PathBuf>> {
    Ok(fs::read_dir(format!("/proc/{pid}/fd"))?.filter_map(|entry| entry.ok()?.path().read_link().ok()).collect())
}
