//! Metrics, read off the entries as they are recorded. No label holds an owner's text.

use legwork_proto::task::{run::State as RunState, run_event::Kind};
use metrics::{counter, histogram};

use crate::run::{Entry, State};

/// `state` is the run before `entry`.
pub fn observe(state: &State, entry: &Entry) {
    let seconds_since = |micros: i64| (entry.micros() - micros) as f64 / 1e6;
    let usage = match &entry.event.kind {
        Some(Kind::StateChanged(change)) if change.state() == RunState::Running && state.run.start_time.is_none() => {
            let created = state.run.create_time.map_or(0, legwork_proto::time::to_micros);
            return histogram!("legwork_queue_wait_seconds").record(seconds_since(created));
        }
        Some(Kind::ModelReply(reply)) => {
            let started = state.attempt.as_ref().map_or(0, |attempt| attempt.started);
            histogram!("legwork_model_call_seconds").record(seconds_since(started));
            reply.usage
        }
        Some(Kind::AttemptDiscarded(discarded)) => {
            counter!("legwork_model_faults_total").increment(1);
            discarded.usage
        }
        Some(Kind::Ended(ended)) => {
            let reason = ended.failure.as_ref().map_or("", |failure| failure.reason().as_str_name());
            counter!("legwork_runs_total", "state" => ended.state().as_str_name(), "reason" => reason).increment(1);
            None
        }
        _ => return,
    };
    let usage = usage.unwrap_or_default();
    counter!("legwork_tokens_total", "direction" => "input").increment(usage.input_tokens as u64);
    counter!("legwork_tokens_total", "direction" => "output").increment(usage.output_tokens as u64);
    counter!("legwork_cost_nanodollars_total").increment(entry.amount as u64);
}
