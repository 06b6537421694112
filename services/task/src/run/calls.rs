//! The tool calls of one reply: which may run, in what order, and what the others are told.

use legwork_common::text;
use legwork_model::ToolCall;
use legwork_proto::task::{
    Approval,
    run::State as RunState,
    run_event::{self, Kind, Role, model_reply::StopReason},
};
use legwork_tools::{Definition, Effect, JournalCall, review::Verdict};

use super::{
    Entry, State, Step,
    entry::{Output, public_call},
    prompts,
    state::OpenReply,
};

/// The most read-only calls that run side by side.
const MAX_AT_ONCE: usize = 8;

/// `None` once every call has its result.
pub(super) fn next(state: &State, reply: &OpenReply) -> Option<Step> {
    let call = reply.calls.get(reply.answered)?;
    let tool = admit(state, reply, call);
    let running = reply.started - reply.answered;
    if running == 0 {
        return Some(match tool {
            Ok(tool) if tool.needs_approval && reply.decision.is_none() => ask_approval(state, tool, call),
            _ => start(call),
        });
    }
    let answer = |outcome| Some(Entry::tool_result(call, outcome).into());
    let tool = match tool {
        Ok(tool) => tool,
        Err(refusal) => return answer(Err(refusal)),
    };
    let side_by_side = |tool: &Definition| tool.effect == Effect::ReadOnly && !tool.needs_approval;
    match tool.effect {
        _ if state.role == Role::Reviewer => Some(take_verdict(state, call).into()),
        Effect::Journal => Some(carry_out(state, reply, tool, call).into()),
        Effect::Outside if reply.interrupted => answer(Err(prompts::OUTCOME_UNKNOWN.into())),
        _ => Some(match reply.calls.get(reply.started) {
            Some(next)
                if side_by_side(tool) && running < MAX_AT_ONCE && admit(state, reply, next).is_ok_and(side_by_side) =>
            {
                start(next)
            }
            _ => {
                let keyed =
                    |index: usize| (format!("{}:{}:{index}", state.run.id, reply.sequence), reply.calls[index].clone());
                Step::RunTools((reply.answered..reply.started).map(keyed).collect())
            }
        }),
    }
}

/// The call's tool, or why the call does not run.
fn admit<'a>(state: &'a State, reply: &OpenReply, call: &ToolCall) -> Result<&'a Definition, String> {
    match reply.stop {
        StopReason::OutputLimit | StopReason::ContextFull => return Err(prompts::CALL_CUT_OFF.into()),
        StopReason::ToolUse | StopReason::Finished => {}
        _ => return Err("Not run: the reply did not finish.".into()),
    }
    if state.role == Role::Executor && state.output.is_some() {
        return Err("Not run: nothing runs after complete_task.".into());
    }
    if state.role == Role::Reviewer && reply.calls.len() > 1 {
        return Err("Not taken: call submit_review exactly once, and nothing else.".into());
    }
    let seat = state.seat();
    let tool = seat.tool(&call.name).ok_or_else(|| {
        let names: Vec<_> = seat.tools.iter().map(|tool| tool.name.as_str()).collect();
        format!("You have no tool named {:?}. Your tools: {}.", text::head(&call.name, 128), names.join(", "))
    })?;
    if tool.needs_approval {
        tool.check(&call.arguments)?;
        if let Some(decision) = reply.decision.as_ref().filter(|decision| !decision.approved) {
            return Err(prompts::refused(&decision.note));
        }
    }
    Ok(tool)
}

fn start(call: &ToolCall) -> Step {
    Entry::from(Kind::ToolCall(public_call(call.clone()))).into()
}

fn ask_approval(state: &State, tool: &Definition, call: &ToolCall) -> Step {
    if state.run.pending_approval.is_some() {
        return Entry::state_changed(RunState::Waiting, "").into();
    }
    // Shown as parsed, so that a repeated key cannot make the owner read one value and the tool get another.
    let arguments = text::escape(&tool.check(&call.arguments).unwrap_or_default().to_string(), text::is_hidden);
    let tool = tool.mcp.as_ref().map_or_else(|| tool.name.clone(), |mcp| format!("{}/{}", mcp.server, mcp.tool));
    let id = format!("a_{}", state.run.last_sequence + 1);
    Entry::from(Kind::ApprovalRequested(Approval { id, tool, arguments })).into()
}

/// A tool whose whole effect is in the journal, and so happens exactly once.
fn carry_out(state: &State, reply: &OpenReply, tool: &Definition, call: &ToolCall) -> Entry {
    let done = |text: &str| Entry::tool_result(call, Ok(text.into()));
    let refuse = |text: String| Entry::tool_result(call, Err(text));
    if reply.announced {
        return done("Logged.");
    }
    match JournalCall::parse(tool, &call.arguments) {
        Err(problem) => refuse(problem),
        Ok(JournalCall::LogProgress { message }) => Kind::Progress(run_event::Progress { message }).into(),
        Ok(JournalCall::ChatSend { .. }) if state.channel_id.is_empty() => {
            refuse("Not sent: this task names no channel.".into())
        }
        Ok(JournalCall::ChatSend { text }) => Entry { chat: Some(text), ..done("Queued for the task's channel.") },
        Ok(JournalCall::CompleteTask { result, summary }) => {
            match state.unseen_citations(&format!("{result}\n{summary}")).as_slice() {
                [] => Entry { output: Some(Output { text: result, summary }), ..done("Handed in.") },
                unseen => refuse(prompts::unseen_citations(unseen)),
            }
        }
    }
}

fn take_verdict(state: &State, call: &ToolCall) -> Entry {
    match Verdict::from_arguments(&call.arguments) {
        Ok(_) if state.stint.reviewed => Entry::tool_result(call, Ok("Recorded.".into())),
        Ok(verdict) => review(verdict),
        Err(problem) => Entry::tool_result(call, Err(problem)),
    }
}

pub(super) fn review(Verdict { satisfied, feedback, score }: Verdict) -> Entry {
    Kind::Review(run_event::Review { satisfied, feedback, score }).into()
}
