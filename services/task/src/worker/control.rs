//! Changing a run from outside its loop: cancelling it, and answering its request for approval.

use std::sync::Arc;

use legwork_common::{Error, Owner, Result};
use legwork_proto::task::{
    Run,
    run::State as RunState,
    run_event::{ApprovalResolved, Kind},
};

use super::{held::Interrupt, journal::Journal};
use crate::{
    app::App,
    run::{Ending, Entry},
    store::{notice::Notice, runs, until_uncontested},
};

/// Ends a run that nobody holds, or tells its holder to.
pub async fn cancel(app: &Arc<App>, owner: &Owner, id: &str) -> Result<()> {
    until_uncontested(|| async {
        let Some(fence) = runs::ask_to_cancel(&app.db, owner, id).await? else { return Ok(()) };
        if fence.holder.is_empty() {
            return finish(Journal::load(app.clone(), &fence, None).await?, &Ending::Cancelled).await;
        }
        app.held.interrupt(id, Interrupt::Cancel);
        app.notifier.broadcast(&app.db, &Notice::Cancel { run_id: id.to_owned() }).await
    })
    .await
}

/// For a run whose holder let go of it just as it was asked to cancel.
pub(super) fn cancel_soon(app: &Arc<App>, owner: &Owner, id: &str) {
    let (app, owner, id) = (app.clone(), owner.clone(), id.to_owned());
    tokio::spawn(async move { cancel(&app, &owner, &id).await });
}

/// Ends a run from what its journal holds, whoever holds the run.
pub(super) async fn end(app: &Arc<App>, owner: &Owner, id: &str, ending: &Ending) -> Result<()> {
    finish(load(app, owner, id).await?, ending).await
}

pub async fn resolve_approval(app: &Arc<App>, owner: &Owner, id: &str, decision: &ApprovalResolved) -> Result<Run> {
    until_uncontested(|| async {
        let mut journal = load(app, owner, id).await?;
        if journal.state.run.pending_approval.as_ref().is_none_or(|pending| pending.id != decision.approval_id) {
            let message = format!(
                "run {id} is not waiting for the approval {:?}; GetRun shows the one that is pending, if any",
                decision.approval_id
            );
            return Err(Error::precondition("APPROVAL_NOT_PENDING", message));
        }
        journal.record(Kind::ApprovalResolved(decision.clone()).into());
        journal.record(Entry::state_changed(RunState::Queued, ""));
        journal.try_commit().await?;
        Ok(journal.state.run)
    })
    .await
}

async fn load(app: &Arc<App>, owner: &Owner, id: &str) -> Result<Journal> {
    let fence = runs::fence(&app.db, owner, id).await?.ok_or_else(|| Error::not_found("run", id))?;
    Journal::load(app.clone(), &fence, None).await
}

async fn finish(mut journal: Journal, ending: &Ending) -> Result<()> {
    if !journal.state.run.state().is_final() {
        journal.end(ending);
        journal.try_commit().await?;
    }
    Ok(())
}
