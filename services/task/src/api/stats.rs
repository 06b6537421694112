//! An owner's totals.

use legwork_common::{Owner, Result};
use legwork_proto::task::{Stats, Usage, run::State, stats::Day};

use crate::{
    app::App,
    clock, money,
    store::{
        ledger::{self, Totals},
        runs, tasks,
    },
};

pub async fn gather(app: &App, owner: &Owner, days: i32) -> Result<Stats> {
    let live = |state| runs::count(&app.db, owner, state);
    let (daily, tasks, queued, running, waiting) = tokio::try_join!(
        ledger::daily_totals(&app.db, owner),
        tasks::count(&app.db, owner),
        live(State::Queued),
        live(State::Running),
        live(State::Waiting),
    )?;
    let mut all = Totals::default();
    daily.iter().for_each(|day| all += *day);
    let today = app.clock.micros().div_euclid(clock::DAY);
    let day = |day: i64| {
        let Totals { succeeded, failed, cancelled, cost, .. } =
            daily.iter().find(|totals| totals.day == day).copied().unwrap_or_default();
        let date = clock::instant(day * clock::DAY).strftime("%Y-%m-%d").to_string();
        Day { date, succeeded, failed, cancelled, cost_usd: money::to_usd(cost) }
    };
    Ok(Stats {
        tasks,
        queued,
        running,
        waiting,
        succeeded: all.succeeded,
        failed: all.failed,
        cancelled: all.cancelled,
        usage: Some(Usage {
            input_tokens: all.input_tokens,
            output_tokens: all.output_tokens,
            cost_usd: Some(money::to_usd(all.cost)),
        }),
        unpriced_runs: all.unpriced,
        days: (today - i64::from(days) + 1..=today).map(day).collect(),
    })
}
