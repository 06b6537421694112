//! What a run may have to wait for before it calls the model: the provider, and room in the month's budget.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::journal::Journal;
use crate::{
    clock,
    money::Nanos,
    run::{self, Step},
    store::ledger,
};

pub(super) async fn back_off(journal: &Journal, not_before: i64) {
    sleep(Duration::from_micros((not_before - journal.app.clock.micros()).max(0) as u64)).await;
    if let Ok(model) = journal.app.models.resolve(&journal.state.seat().model) {
        model.ready().await;
    }
}

/// What the month has left for this run. Money that other runs have only reserved mostly comes back, so it is waited
/// for: a burst of runs must not fail on a budget that none of them will spend.
pub(super) async fn room_in_month(journal: &Journal) -> Nanos {
    let Journal { app, state, .. } = journal;
    let started = Instant::now();
    loop {
        let month = clock::month(app.clock.micros());
        if let Ok(balance) = ledger::balance(&app.db, journal.owner(), &state.brief.agent_id, month).await {
            let left = state.brief.monthly_budget - balance.spent;
            let unreserved = left - balance.reserved;
            match run::next(state, left) {
                Step::Request { entry, .. } if entry.amount > unreserved => {}
                _ => return left,
            }
            if started.elapsed() > app.provider_patience {
                return unreserved;
            }
        }
        let pause = (started.elapsed() / 2).clamp(Duration::from_millis(20), Duration::from_secs(2));
        sleep(pause.mul_f64(rand::random_range(0.5..1.5))).await;
    }
}
