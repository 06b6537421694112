//! Staying with a run that this command launched: its progress, its approvals and Ctrl-C.

use std::time::Duration;

use legwork_proto::{
    client::Client,
    task::{Approval, CancelRunRequest, ResolveApprovalRequest, run_event::Kind},
};
use tokio::sync::Notify;
use tonic::Code;

use super::{Events, progress::Progress};
use crate::{
    exit::{self, Exit},
    signals::Signals,
    terminal::{Answers, Tone},
};

const NO_TERMINAL: &str = "`legwork run` had no terminal to ask for approval at. Run it in a terminal, launch the \
                           task on a server, or list the tool as safe in legwork.toml.";
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);

/// Returns when the run has ended. `changed` is notified of each event.
pub async fn attend(client: &Client, run_id: &str, signals: &mut Signals, changed: &Notify) -> anyhow::Result<()> {
    let mut events = Events::new(client, run_id, 0);
    let mut progress = Progress::default();
    let mut answers = Answers::default();
    let mut asked: Option<Approval> = None;
    let mut cancelled = false;
    loop {
        tokio::select! {
            event = events.next() => {
                let Some(event) = event? else { return Ok(()) };
                progress.show(&event);
                changed.notify_one();
                match event.kind {
                    Some(Kind::ApprovalRequested(approval)) if Answers::possible() => {
                        answers.ask("  Allow it? [y/N, or say why not]").await;
                        asked = Some(approval);
                    }
                    Some(Kind::ApprovalRequested(approval)) => resolve(client, run_id, approval, NO_TERMINAL).await?,
                    // Perhaps in the console.
                    Some(Kind::ApprovalResolved(_)) => asked = None,
                    _ => {}
                }
            }
            answer = answers.next(), if asked.is_some() => {
                resolve(client, run_id, asked.take().unwrap_or_default(), &answer).await?;
            }
            () = signals.next() => {
                if std::mem::replace(&mut cancelled, true) {
                    return Err(Exit::Cancelled.because(format!("stopped without waiting for run {run_id} to end")));
                }
                asked = None;
                progress.line(Tone::Strong, "Cancelling …");
                cancel(client, run_id).await?;
            }
        }
    }
}

/// Anything but yes refuses, and anything but no is the reason.
async fn resolve(client: &Client, run_id: &str, approval: Approval, answer: &str) -> anyhow::Result<()> {
    let approve = Answers::is_yes(answer);
    let bare = approve || answer.eq_ignore_ascii_case("n") || answer.eq_ignore_ascii_case("no");
    let note = if bare { String::new() } else { legwork_common::text::shorten(answer, 2_000).replace('\0', "") };
    let request = ResolveApprovalRequest { run_id: run_id.into(), approval_id: approval.id, approve, note };
    match client.runs().resolve_approval(request).await {
        // It was resolved, or the run ended, in the meantime.
        Err(status) if status.code() != Code::FailedPrecondition => Err(status.into()),
        _ => Ok(()),
    }
}

async fn cancel(client: &Client, run_id: &str) -> anyhow::Result<()> {
    let request = CancelRunRequest { id: run_id.into() };
    let cause = match tokio::time::timeout(CANCEL_PATIENCE, client.runs().cancel_run(request)).await {
        Ok(Err(status)) if status.code() != Code::FailedPrecondition => exit::describe(&status.into()),
        Ok(_) => return Ok(()),
        Err(_) => "the server does not answer".into(),
    };
    Err(Exit::Cancelled.because(format!("the run may go on, as {cause}; stop it with `legwork runs cancel {run_id}`")))
}
