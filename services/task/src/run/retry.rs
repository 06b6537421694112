//! Model calls that came to nothing: what they cost, and whether and when to try again.

use std::time::Duration;

use legwork_model::{Fault, ModelError, Usage};
use legwork_proto::task::run_event::{AttemptDiscarded, Kind};

use super::{
    Entry, State,
    conversation::estimate_tokens,
    entry::{Obstacle, priced},
};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// The entry for a failed call. `jitter` is from 0 to 1, and `patience` bounds the backoff of one call in total.
pub fn discard(state: &State, error: ModelError, jitter: f64, patience: Duration) -> Entry {
    let used = error.usage.map_or_else(Usage::default, |reported| estimate(state, reported));
    let failures = &state.failures;
    let (reason, delay, obstacle) = match error.kind {
        Fault::Permanent => (error.message, None, Some(Obstacle::GivenUp(true))),
        Fault::Overflow { window } => (error.message, None, Some(Obstacle::Overflow(window.unwrap_or(0)))),
        Fault::Passing { retry_after } => {
            let backoff = FIRST_DELAY.saturating_mul(1 << failures.count.min(16)).min(LONGEST_DELAY);
            let delay = backoff.mul_f64(0.5 + jitter / 2.0).max(retry_after.unwrap_or_default());
            if failures.backed_off.saturating_add(delay) > patience {
                let reason = format!("{} (gave up after {} attempts)", error.message, failures.count + 1);
                (reason, None, Some(Obstacle::GivenUp(true)))
            } else {
                (error.message, Some(delay), None)
            }
        }
    };
    Entry { obstacle, ..discarded(state, reason, &used, delay) }
}

pub(super) fn interrupted(state: &State) -> Entry {
    discarded(state, "the worker stopped during this call".into(), &estimate(state, Usage::default()), None)
}

/// What the open attempt has used, at least: providers charge for a call that was cut off, but do not say how much.
pub(super) fn estimate(state: &State, reported: Usage) -> Usage {
    let streamed = state.attempt.as_ref().map_or(0, |attempt| estimate_tokens(attempt.text.len()));
    let input_tokens = if reported.input_tokens > 0 { reported.input_tokens } else { state.conversation().tokens };
    Usage { input_tokens, output_tokens: reported.output_tokens.max(streamed), ..reported }
}

fn discarded(state: &State, reason: String, used: &Usage, delay: Option<Duration>) -> Entry {
    let (usage, amount) = priced(state.seat(), used);
    let retry_delay = delay.and_then(|delay| delay.try_into().ok());
    Entry { amount, ..Kind::AttemptDiscarded(AttemptDiscarded { reason, usage: Some(usage), retry_delay }).into() }
}
