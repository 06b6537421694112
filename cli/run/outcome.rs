//! Watching a run to its end, and reporting how it ended.

use legwork_proto::{
    client::Client,
    task::{GetRunRequest, Run, run::State, run_event::Kind},
};

use super::{Events, progress::Progress};
use crate::{
    exit::Exit,
    terminal::{self, Printer, Tone, format, to_json},
};

pub async fn get(client: &Client, id: &str) -> anyhow::Result<Run> {
    Ok(client.runs().get_run(GetRunRequest { id: id.into() }).await?.into_inner())
}

/// Shows progress and then the result or, with `--json`, one event a line. Ending the command leaves the run alone.
pub async fn watch(client: &Client, id: &str, after: i64, printer: Printer) -> anyhow::Result<()> {
    let mut events = Events::new(client, id, after);
    let mut progress = Progress::default();
    while let Some(event) = events.next().await? {
        if printer.json {
            terminal::print(to_json(&event)?.to_string())?;
            continue;
        }
        progress.show(&event);
        if let Some(Kind::ApprovalRequested(asked)) = &event.kind
            && get(client, id).await.is_ok_and(|run| run.pending_approval.as_ref() == Some(asked))
        {
            progress.line(
                Tone::Plain,
                format!("  Answer with `legwork runs approve {id} {0}` or `… refuse {id} {0}`", asked.id),
            );
        }
    }
    let run = get(client, id).await?;
    if printer.json { verdict(&run) } else { print_result(&run, printer).and(verdict(&run)) }
}

/// Returns the ended run.
pub async fn wait(client: &Client, run: Run) -> anyhow::Result<Run> {
    if run.state().is_final() {
        return Ok(run);
    }
    let mut events = Events::new(client, &run.id, run.last_sequence);
    while events.next().await?.is_some() {}
    get(client, &run.id).await
}

/// Lists the runs once all have ended. An error unless all succeeded.
pub async fn wait_for_all(client: &Client, runs: Vec<Run>, printer: Printer) -> anyhow::Result<()> {
    if runs.is_empty() {
        return printer.list(&runs);
    }
    terminal::note(format!("Waiting for {} …", format::count(runs.len(), "run")));
    let (bar, mut ended) = (terminal::progress_bar("Ended", runs.len() as u64), Vec::new());
    // One after the other, which takes no longer and holds one stream.
    for run in runs {
        ended.push(wait(client, get(client, &run.id).await?).await?);
        bar.inc(1);
    }
    drop(bar);
    let printed = printer.list(&ended);
    let succeeded = ended.iter().filter(|run| run.state() == State::Succeeded).count();
    let cost = ended.iter().map(|run| run.usage?.cost_usd).sum::<Option<f64>>();
    let cost = cost.map(|usd| format!(", at a cost of {} in all", format::dollars(usd))).unwrap_or_default();
    terminal::note(format!("{succeeded} of {} succeeded{cost}", ended.len()));
    match ended.len() - succeeded {
        0 => printed,
        others => Err(Exit::Failed.because(format!(
            "{} did not succeed; `legwork tasks retry --failed` starts the failed tasks again",
            format::count(others, "run")
        ))),
    }
}

/// Only a result that was earned goes to stdout, so that a pipe never takes a rejected draft for one.
pub fn print_result(run: &Run, printer: Printer) -> anyhow::Result<()> {
    let succeeded = run.state() == State::Succeeded;
    let printed = printer.value(&to_json(run)?, if succeeded { &run.output } else { "" });
    if succeeded {
        let facts = [format::count(run.rounds, "round"), format::usage(run.usage)].join(", ");
        terminal::show(Tone::Good, &format!("✓ Succeeded in {}: {facts}\n", format::took(run)));
    }
    // A failed run's exit code counts for more than a closed pipe.
    if succeeded { printed } else { Ok(()) }
}

/// An error unless the run succeeded.
pub fn verdict(run: &Run) -> anyhow::Result<()> {
    match (run.state(), &run.failure) {
        (State::Succeeded, _) => Ok(()),
        (State::Cancelled, _) => Err(Exit::Cancelled.because(format!("run {} was cancelled", run.id))),
        (_, failure) => {
            let failure = failure.clone().unwrap_or_default();
            let reason = failure.reason().as_str_name();
            Err(Exit::Failed.because(format!("run {} failed ({reason}): {}", run.id, failure.message)))
        }
    }
}
