//! What a run tells its channel.

use legwork_outbound::channel::Message;
use legwork_proto::{
    json::to_json,
    task::{
        Task,
        run::State as RunState,
        run_event::{Ended, Kind},
    },
};
use serde_json::{Value, json};

use crate::{
    clock,
    run::{Entry, State},
    store::outbox::Job,
};

/// The delivery that `entry` calls for, if any. `state` is the run before it.
pub fn job_for(state: &State, entry: &Entry) -> Option<Job> {
    if state.channel_id.is_empty() {
        return None;
    }
    let run = &state.run;
    let title = &run.task_title;
    let (kind, headline, text, details) = match (entry.event.kind.as_ref()?, &entry.chat) {
        (_, Some(text)) => ("run.message", title.clone(), text.clone(), json!({ "text": text })),
        (Kind::ApprovalRequested(approval), _) => {
            let text = format!(
                "The agent wants to call {} with:\n```\n{}\n```\nAnswer with `legwork runs approve {id}` or `legwork runs refuse {id}`.",
                approval.tool,
                // As code, so that no chat reads the arguments as markup. The escape means the same in JSON.
                approval.arguments.replace('`', "\\u0060"),
                id = run.id
            );
            (
                "run.approval_requested",
                format!("Approval needed: {title}"),
                text,
                json!({ "approval": to_json(approval).ok() }),
            )
        }
        (Kind::Ended(ended), _) => {
            let (kind, headline, text) = outcome(title, ended);
            (kind, headline, text, to_json(ended).unwrap_or_default())
        }
        _ => return None,
    };
    let mut data = json!({ "runId": run.id, "taskId": run.task_id, "taskTitle": title, "agentId": run.agent_id });
    if let (Value::Object(data), Value::Object(details)) = (&mut data, details) {
        data.extend(details);
    }
    job(
        &state.channel_id,
        &run.id,
        Message { kind: kind.into(), time: clock::instant(entry.micros()), headline, text, data },
    )
}

/// The delivery for a scheduled run that could not be launched.
pub fn job_for_skip(task: &Task, time: jiff::Timestamp, reason: &str) -> Option<Job> {
    let data = json!({ "taskId": task.id, "taskTitle": task.title, "agentId": task.agent_id, "reason": reason });
    let headline = format!("Not run: {}", task.title);
    let message = Message { kind: "schedule.skipped".into(), time, headline, text: reason.into(), data };
    job(&task.session_id, "", message).filter(|_| !task.session_id.is_empty())
}

fn job(channel_id: &str, run_id: &str, message: Message) -> Option<Job> {
    Some(Job {
        channel_id: channel_id.into(),
        payload: serde_json::to_string(&message).ok()?,
        ..Job::new(&message.kind, run_id)
    })
}

fn outcome(title: &str, ended: &Ended) -> (&'static str, String, String) {
    let draft =
        if ended.output.is_empty() { String::new() } else { format!("\n\nUnfinished draft:\n\n{}", ended.output) };
    match (ended.state(), &ended.failure) {
        (RunState::Succeeded, _) => ("run.succeeded", title.to_owned(), ended.output.clone()),
        (_, Some(failure)) => (
            "run.failed",
            format!("Failed: {title} ({})", failure.reason().as_str_name()),
            format!("{}{draft}", failure.message),
        ),
        _ => ("run.cancelled", format!("Cancelled: {title}"), format!("The run was cancelled.{draft}")),
    }
}
