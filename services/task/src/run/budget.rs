//! Fitting a model call into what is left of the budgets.

use super::State;
use crate::money::{self, Nanos};

/// A reply shorter than this is not worth paying the input for.
const LEAST_OUTPUT_TOKENS: u32 = 256;

/// The output cap, at most `wanted`, and the most that the call can cost with it. The error says which budget is short.
pub(super) fn reserve(state: &State, wanted: u32, month_left: Nanos) -> Result<(u32, Nanos), String> {
    let seat = state.seat();
    let Some(price) = seat.price.filter(|price| !price.is_free()) else { return Ok((wanted, 0)) };
    let cost = |output: u32| price.worst_case(state.conversation().tokens, u64::from(output), seat.web_search);
    let run_left = state.brief.run_budget - state.spent;
    let left = run_left.min(month_left);
    if cost(wanted) <= left {
        return Ok((wanted, cost(wanted)));
    }
    let least = wanted.min(LEAST_OUTPUT_TOKENS);
    if cost(least) <= left {
        let share = (left - cost(least)) as f64 / (cost(wanted) - cost(least)) as f64;
        let cap = least + (f64::from(wanted - least) * share) as u32;
        return Ok((cap, cost(cap).min(left)));
    }
    let (name, field, budget) = if run_left <= month_left {
        ("this run's", "run_budget_usd", state.brief.run_budget)
    } else {
        ("this month's", "monthly_budget_usd", state.brief.monthly_budget)
    };
    Err(format!(
        "{name} budget of {} has {} left, and the next model call may cost {}; raise {field} on agent {:?} with \
         UpdateAgent or `legwork agents update`, then retry the task",
        money::show(budget),
        money::show(left.max(0)),
        money::show(cost(least)),
        state.brief.agent_id,
    ))
}
