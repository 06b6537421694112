//! What holds for every run, checked on seeded random ones.

mod world;

use std::{collections::BTreeSet, sync::LazyLock};

use legwork_model::Turn;
use legwork_proto::task::{
    failure::Reason,
    run::State as RunState,
    run_event::{Kind, model_reply::StopReason},
};
use prost::Message;
use world::World;

use super::{Entry, State, Step, next};
use crate::money::Nanos;

static RUNS: LazyLock<Vec<World>> = LazyLock::new(|| (0..400).map(World::new).collect());

fn kinds(run: &World) -> impl DoubleEndedIterator<Item = &Kind> {
    run.journal.iter().filter_map(|entry| entry.event.kind.as_ref())
}

#[test]
fn a_journal_cut_at_any_point_resumes_with_the_same_step() {
    for (seed, run) in RUNS.iter().enumerate().take(150) {
        let mut stored = Vec::new();
        for (cut, (entry, step)) in run.journal.iter().zip(&run.steps).enumerate() {
            entry.encode_length_delimited(&mut stored).unwrap();
            let brief = serde_json::from_str(&serde_json::to_string(&run.state.brief).unwrap()).unwrap();
            let mut resumed = State::fold("r_1".into(), brief, Entry::decode_all(&stored).unwrap());
            assert_eq!(next(&resumed, Nanos::MAX), *step, "seed {seed}, cut {cut}");

            // Journaling the takeover changes the step only where a call was in flight.
            if let Step::Request { entry: request, .. } = step {
                let mut takeover = Entry::state_changed(RunState::Running, "resumed");
                resumed.stamp(&mut takeover, entry.micros());
                resumed.apply(takeover);
                let Step::Request { entry: again, .. } = next(&resumed, Nanos::MAX) else { continue };
                assert_eq!(again, *request, "seed {seed}, cut {cut}");
            }
        }
    }
}

#[test]
fn every_request_has_its_calls_paired_and_does_not_end_with_an_unanswered_call() {
    for state in RUNS.iter().flat_map(|run| &run.calls) {
        let turns = state.turns();
        assert!(matches!(turns[0], Turn::User(_)));
        let mut open: Vec<&str> = Vec::new();
        for turn in turns.iter() {
            let answered: Vec<&str> = match turn {
                Turn::ToolResults(results) => results.iter().map(|result| result.call_id.as_str()).collect(),
                _ => Vec::new(),
            };
            assert_eq!(answered, open, "{turns:#?}");
            open = if let Turn::Assistant { calls, .. } = turn {
                calls.iter().map(|call| call.id.as_str()).collect()
            } else {
                vec![]
            };
        }
        assert!(open.is_empty());
    }
}

#[test]
fn each_call_has_exactly_one_result_in_order() {
    for run in RUNS.iter() {
        let calls = kinds(run).filter_map(|kind| if let Kind::ToolCall(call) = kind { Some(&call.id) } else { None });
        let results =
            kinds(run).filter_map(|kind| if let Kind::ToolResult(result) = kind { Some(&result.id) } else { None });
        assert_eq!(calls.collect::<Vec<_>>(), results.collect::<Vec<_>>());
    }
}

#[test]
fn an_outside_call_is_made_at_most_once_and_only_after_its_approval() {
    for run in RUNS.iter() {
        assert_eq!(run.acted.iter().collect::<BTreeSet<_>>().len(), run.acted.len());
        let approvals = kinds(run).filter(|kind| matches!(kind, Kind::ApprovalResolved(decision) if decision.approved));
        assert!(run.acted.len() <= approvals.count());
    }
    assert!(RUNS.iter().any(|run| !run.acted.is_empty()));
}

#[test]
fn success_is_earned() {
    for run in RUNS.iter().filter(|run| run.state.run.state() == RunState::Succeeded) {
        let output = &run.state.run.output;
        assert!(!output.trim().is_empty() && !output.contains("m_invented"));
        let last_reply =
            kinds(run).rev().find_map(|kind| if let Kind::ModelReply(reply) = kind { Some(reply) } else { None });
        assert!(matches!(last_reply.unwrap().stop_reason(), StopReason::Finished | StopReason::ToolUse));
        if run.state.brief.review.is_some() {
            assert!(run.state.last_review.as_ref().unwrap().satisfied);
        }
    }
}

#[test]
fn no_run_passes_its_budget_or_its_iterations() {
    for World { state, .. } in RUNS.iter() {
        assert!(state.spent <= state.brief.run_budget);
        assert!(state.run.iterations <= state.brief.max_iterations * state.run.rounds);
        assert!(state.attempt.is_none());
    }
}

#[test]
fn the_seeds_reach_every_failure_and_every_kind_of_event() {
    let reasons: BTreeSet<_> = RUNS.iter().filter_map(|run| Some(run.state.run.failure.as_ref()?.reason)).collect();
    assert!((Reason::Timeout as i32..Reason::Internal as i32).all(|reason| reasons.contains(&reason)), "{reasons:?}");
    let seen: std::collections::HashSet<_> = RUNS.iter().flat_map(kinds).map(std::mem::discriminant).collect();
    assert_eq!(seen.len(), 14);
}
