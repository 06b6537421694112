//! Money: each agent's month, and each owner's totals by day. Both are summaries of the journals.

use std::collections::BTreeMap;

use legwork_common::{
    Owner, Result,
    db::{Db, Query, Row, sql},
};

use super::runs::Append;
use crate::money::Nanos;

/// A change to one agent's month.
#[derive(Clone, Debug)]
pub struct Charge {
    pub agent_id: String,
    pub month: i64,
    pub change: Balance,
    /// For a new reservation: what the month may come to with it.
    pub limit: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Balance {
    pub spent: Nanos,
    pub reserved: Nanos,
}

/// Leaves out a month in which a new reservation does not fit its limit.
pub(super) fn charge(charges: &[(&Owner, &Charge)]) -> Query {
    let mut months = BTreeMap::new();
    for (owner, charge) in charges {
        let key = (owner.as_str(), charge.agent_id.as_str(), charge.month);
        let (sum, limit) = months.entry(key).or_insert((Balance::default(), Nanos::MAX));
        sum.spent += charge.change.spent;
        sum.reserved += charge.change.reserved;
        *limit = charge.limit.unwrap_or(Nanos::MAX).min(*limit);
    }
    let rows = months.into_iter().map(|((owner, agent_id, month), (sum, limit))| {
        [owner.into(), agent_id.into(), month.into(), sum.spent.into(), sum.reserved.into(), limit.into()]
    });
    sql("INSERT INTO budgets (owner, agent_id, month, spent, reserved)
         SELECT owner, agent_id, month, spent, reserved FROM batch WHERE spent + reserved <= most
         ON CONFLICT (owner, agent_id, month) DO UPDATE
         SET spent = budgets.spent + excluded.spent, reserved = budgets.reserved + excluded.reserved
         WHERE budgets.spent + excluded.spent + budgets.reserved + excluded.reserved <= (SELECT most FROM batch
             WHERE owner = excluded.owner AND agent_id = excluded.agent_id AND month = excluded.month)")
    .batch("owner, agent_id, month, spent, reserved, most", rows)
}

pub async fn balance(db: &Db, owner: &Owner, agent_id: &str, month: i64) -> Result<Balance> {
    let query = sql("SELECT spent, reserved FROM budgets WHERE owner = $1 AND agent_id = $2 AND month = $3");
    match query.bind(owner).bind(agent_id).bind(month).optional(db).await? {
        Some(row) => Ok(Balance { spent: row.get("spent")?, reserved: row.get("reserved")? }),
        None => Ok(Balance::default()),
    }
}

/// Ended runs, counted on the day that they ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub day: i64,
    pub succeeded: i64,
    pub failed: i64,
    pub cancelled: i64,
    pub unpriced: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub cost: Nanos,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.failed += other.failed;
        self.cancelled += other.cancelled;
        self.unpriced += other.unpriced;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cost += other.cost;
    }
}

pub(super) fn add_totals(appends: &[(&Owner, &Append)]) -> Query {
    let mut days: BTreeMap<_, Totals> = BTreeMap::new();
    for (owner, totals) in appends.iter().filter_map(|(owner, append)| Some((*owner, append.totals?))) {
        *days.entry((owner, totals.day)).or_default() += totals;
    }
    let rows = days.into_iter().map(|((owner, day), sum)| {
        let numbers = [
            day,
            sum.succeeded,
            sum.failed,
            sum.cancelled,
            sum.unpriced,
            sum.input_tokens,
            sum.output_tokens,
            sum.cost,
        ];
        std::array::from_fn::<_, 9, _>(|column| if column == 0 { owner.into() } else { numbers[column - 1].into() })
    });
    sql("INSERT INTO daily_totals AS t (owner, day, succeeded, failed, cancelled, unpriced, input_tokens, output_tokens, cost)
         SELECT * FROM batch WHERE TRUE ON CONFLICT (owner, day) DO UPDATE
         SET succeeded = t.succeeded + excluded.succeeded, failed = t.failed + excluded.failed,
             cancelled = t.cancelled + excluded.cancelled, unpriced = t.unpriced + excluded.unpriced,
             input_tokens = t.input_tokens + excluded.input_tokens,
             output_tokens = t.output_tokens + excluded.output_tokens, cost = t.cost + excluded.cost")
    .batch("owner, day, succeeded, failed, cancelled, unpriced, input_tokens, output_tokens, cost", rows)
}

pub async fn daily_totals(db: &Db, owner: &Owner) -> Result<Vec<Totals>> {
    let totals = |row: Row| {
        Ok(Totals {
            day: row.get("day")?,
            succeeded: row.get("succeeded")?,
            failed: row.get("failed")?,
            cancelled: row.get("cancelled")?,
            unpriced: row.get("unpriced")?,
            input_tokens: row.get("input_tokens")?,
            output_tokens: row.get("output_tokens")?,
            cost: row.get("cost")?,
        })
    };
    sql("SELECT * FROM daily_totals WHERE owner = $1").bind(owner).all(db).await?.into_iter().map(totals).collect()
}
