//! What a run does next.

use legwork_model::ToolCall;
use legwork_proto::task::{
    failure::Reason,
    run::State as RunState,
    run_event::{self, Kind, Role, model_reply::StopReason},
};
use legwork_tools::review::Verdict;

use super::{Ending, Entry, State, budget, calls, prompts, retry, state::OpenReply};
use crate::money::{self, Nanos};

/// A run that has lost this many workers in a row, without getting anywhere, is taken to be what kills them.
const MAX_CRASHES: u32 = 5;
/// The reviewer's replies in one round before it counts as unable to give a verdict.
const MAX_REVIEWER_REPLIES: i32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Add this entry to the journal.
    Record(Box<Entry>),
    /// Add this `model_request` to the journal, once `not_before` has passed and the provider takes calls.
    Request { entry: Box<Entry>, not_before: i64 },
    /// Make the model call that was journaled.
    CallModel,
    /// Run these journaled calls side by side. Each has a key that is the same after a resume.
    RunTools(Vec<(String, ToolCall)>),
    /// Read these memories, and put the output before the reviewer.
    AskReviewer { cited: Vec<String> },
    /// Nothing, until someone else acts: the run is queued, waiting or over.
    Rest,
}

impl From<Entry> for Step {
    fn from(entry: Entry) -> Self {
        Self::Record(Box::new(entry))
    }
}

/// `month_left` is what the agent's month still allows, as far as the caller knows.
pub fn next(state: &State, month_left: Nanos) -> Step {
    match &state.attempt {
        Some(attempt) if attempt.interrupted => return retry::interrupted(state).into(),
        Some(_) => return Step::CallModel,
        None if state.run.state() != RunState::Running => return Step::Rest,
        None => {}
    }
    if state.crashes >= MAX_CRASHES {
        let message = format!("the worker died {MAX_CRASHES} times in a row at the same step of this run; see its log");
        return fail(state, Reason::Internal, message);
    }
    if let Some(step) = state.reply.as_ref().and_then(|reply| calls::next(state, reply)) {
        return step;
    }
    if let Some(review) = state.last_review.as_ref().filter(|_| state.stint.reviewed) {
        return after_review(state, review);
    }
    if let (Role::Executor, Some(output)) = (state.role, &state.output) {
        return match state.brief.review {
            Some(_) => Step::AskReviewer {
                cited: legwork_tools::citations(&output.text).into_iter().map(Into::into).collect(),
            },
            None => state.closing(&Ending::Succeeded).into(),
        };
    }
    state.reply.as_ref().and_then(|reply| after_reply(state, reply)).unwrap_or_else(|| request(state, month_left))
}

fn after_review(state: &State, review: &run_event::Review) -> Step {
    let max_rounds = state.brief.review.as_ref().map_or(1, |review| review.max_rounds);
    if review.satisfied {
        state.closing(&Ending::Succeeded).into()
    } else if state.run.rounds >= max_rounds {
        let message = format!("the reviewer was not satisfied after round {max_rounds}: {}", review.feedback);
        state.closing(&Ending::failed(Reason::ReviewRejected, message)).into()
    } else {
        let output = state.output.as_ref().map_or("", |output| &output.text);
        Entry::prompt(Role::Executor, prompts::rejection(output, &review.feedback)).into()
    }
}

/// What a reply calls for besides its tools, if it is not simply the next request.
fn after_reply(state: &State, reply: &OpenReply) -> Option<Step> {
    let say = |text: String| Some(Entry::prompt(state.role, text).into());
    match (reply.stop, state.role) {
        (StopReason::Refused, _) => {
            let why = if reply.refusal.is_empty() { "it gave no reason" } else { &reply.refusal };
            Some(fail(state, Reason::ModelRefused, format!("the model refused: {why}")))
        }
        _ if !reply.calls.is_empty() => None,
        (StopReason::OutputLimit | StopReason::ContextFull, _) => say(prompts::CUT_OFF.into()),
        (StopReason::Finished, Role::Reviewer) => match Verdict::from_text(&reply.text) {
            Some(verdict) => Some(calls::review(verdict).into()),
            None => say(prompts::VERDICT_NEEDED.into()),
        },
        (StopReason::Finished, _) if reply.text.trim().is_empty() => {
            Some(fail(state, Reason::EmptyOutput, "the model finished without any output".into()))
        }
        (StopReason::Finished, _) => say(prompts::unseen_citations(&state.unseen_citations(&reply.text))),
        _ => None,
    }
}

fn request(state: &State, month_left: Nanos) -> Step {
    let brief = &state.brief;
    if state.failures.given_up {
        return fail(state, Reason::ModelError, state.failures.last_reason.clone());
    }
    if state.role == Role::Reviewer && state.stint.replies >= MAX_REVIEWER_REPLIES {
        return fail(
            state,
            Reason::ReviewUnavailable,
            format!("no readable verdict in {MAX_REVIEWER_REPLIES} replies"),
        );
    }
    if state.role == Role::Executor && state.stint.replies >= brief.max_iterations {
        let (limit, agent) = (brief.max_iterations, &brief.agent_id);
        let message =
            format!("the model had not finished after {limit} replies; raise max_iterations on agent {agent:?}");
        return fail(state, Reason::IterationLimit, message);
    }
    if state.time_left().is_zero() {
        return state.closing(&state.timed_out()).into();
    }
    let cap = match fit_window(state) {
        Ok(cap) => cap,
        Err(step) => return step,
    };
    match budget::reserve(state, cap, month_left) {
        Ok((max_output_tokens, amount)) => {
            let request = run_event::ModelRequest {
                role: state.role.into(),
                model: state.seat().model.clone(),
                max_output_tokens: max_output_tokens as i32,
                reserved_usd: money::to_usd(amount),
            };
            let entry = Box::new(Entry { amount, ..Kind::ModelRequest(request).into() });
            Step::Request { entry, not_before: state.failures.not_before }
        }
        Err(message) => state.closing(&Ending::failed(Reason::BudgetExceeded, message)).into(),
    }
}

/// The output cap that the context window leaves room for, or the step that must come first.
fn fit_window(state: &State) -> Result<u32, Step> {
    let conversation = state.conversation();
    let wanted = u64::from(state.brief.max_output_tokens);
    let window = conversation.learned_window.or(state.seat().context_window).map_or(u64::MAX, u64::from);
    let least_output = wanted.min(window / 4);
    let room = window - least_output;
    if conversation.overflowed || conversation.tokens > room {
        // Well under the limit, so that the next steps need no fitting, which costs the provider's cache.
        let target = room.min(conversation.tokens) / 3 * 2;
        if let Some(plan) = conversation.plan_fit(target) {
            return Err(
                Entry::from(Kind::ContextFitted(run_event::ContextFitted { role: state.role.into(), ..plan })).into()
            );
        }
        // Estimates run high, so a doubtful request is still sent. Once the window is known, a smaller cap may do.
        let cap_was_too_high = conversation.learned_window.is_some() && state.failures.overflows == 1;
        if conversation.fewest_tokens() > window || (conversation.overflowed && !cap_was_too_high) {
            let model = &state.seat().model;
            let message =
                format!("the task does not fit the context window of {model}; shorten it or use a larger model");
            return Err(fail(state, Reason::ContextOverflow, message));
        }
    }
    Ok(wanted.min(window.saturating_sub(conversation.tokens)).max(least_output) as u32)
}

fn fail(state: &State, reason: Reason, message: String) -> Step {
    state.closing(&state.failure(reason, message)).into()
}
