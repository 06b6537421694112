//! Runs under faults, through real processes: crashes, replicas, cancels, budgets and failing providers.

mod budgets;
mod cancel;
mod context;
mod crashes;
mod providers;
mod queue;
mod replicas;
mod storm;
mod watch;

use legwork_proto::task::{
    Agent, Run, Task,
    failure::Reason,
    run::State,
    run_event::{AttemptDiscarded, Kind, ToolResult},
};
use legwork_testkit::task;

/// The events of one kind: `of!(kinds, Kind::Progress)`.
#[macro_export]
macro_rules! of {
    ($kinds:expr, $kind:path) => {
        $kinds.iter().filter_map(|kind| if let $kind(event) = kind { Some(event) } else { None }).collect::<Vec<_>>()
    };
}

fn results(kinds: &[Kind]) -> Vec<&ToolResult> {
    of!(kinds, Kind::ToolResult)
}

fn discards(kinds: &[Kind]) -> Vec<&AttemptDiscarded> {
    of!(kinds, Kind::AttemptDiscarded)
}

fn is_text(kind: &Kind) -> bool {
    matches!(kind, Kind::TextDelta(_))
}

fn agent(id: &str) -> Agent {
    Agent { id: id.into(), preset: "dev".into(), ..Agent::default() }
}

fn task_for(agent: &Agent, title: &str) -> Task {
    Task { agent_id: agent.id.clone(), ..task(title) }
}

fn cost(run: &Run) -> f64 {
    run.usage.and_then(|usage| usage.cost_usd).expect("a known cost")
}

#[track_caller]
fn assert_succeeded(run: &Run) {
    assert_eq!(run.state(), State::Succeeded, "{run:#?}");
}

/// Returns the failure's message.
#[track_caller]
fn assert_failed(run: &Run, reason: Reason) -> &str {
    let failure = run.failure.as_ref().unwrap_or_else(|| panic!("no failure in {run:#?}"));
    assert_eq!((run.state(), failure.reason()), (State::Failed, reason), "{}", failure.message);
    &failure.message
}
