//! Starting a run. With a slot free, one commit creates it, claims it and reserves its first model call.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use jiff::tz::TimeZone;
use legwork_common::{Error, Owner, Result, id, telemetry};
use legwork_proto::task::{
    Run, Task,
    activity::Kind,
    run::{State as RunState, Trigger},
    run_event::Role,
    schedule::Status,
};
use prost_types::Struct;
use tokio::sync::oneshot;

use super::{briefs::Terms, driver, journal::Journal};
use crate::{
    app::App,
    money::Nanos,
    run::{
        Entry, Launch, State,
        prompts::{self, Earlier},
    },
    store::{Write, activity, runs, runs::Basis, tasks::Stored},
};

pub struct Order {
    pub run_id: String,
    pub trigger: Trigger,
    /// In place of the task's.
    pub input: Option<Struct>,
    pub earlier: Earlier,
}

impl Order {
    pub fn new(trigger: Trigger) -> Self {
        Self { run_id: id::ordered("r_"), trigger, input: None, earlier: Earlier::default() }
    }
}

/// Commits `write` with the new run and the task as `stored` has it. `Conflict` means: read the task again and repeat.
pub async fn launch(app: &Arc<App>, stored: &mut Stored, order: Order, mut write: Write) -> Result<Run> {
    let owner = write.owner.clone();
    refuse_if_blocked(&stored.task)?;
    let terms = Terms::of(&owner, &stored.task);
    let offer = app.offer(&terms).await?;
    let slot = app.slots.take_now();
    if slot.is_none() {
        admit_to_queue(app, &owner).await?;
    }

    stored.task.latest_run_id.clone_from(&order.run_id);
    write.task = Some(stored.to_write());
    let task = &stored.task;
    write.activity.push(activity::new(
        Kind::RunLaunched,
        app.clock.micros(),
        &task.id,
        &order.run_id,
        order.trigger.as_str_name(),
    ));
    let basis = Basis::New {
        task_id: task.id.clone(),
        agent_id: task.agent_id.clone(),
        agent_revision: offer.agent_revision,
        priority: task.priority,
        pinned: app.pinned.clone(),
    };
    let prompt = first_prompt(app, task, &order, offer.brief.max_iterations);
    let mut journal = Journal::begin(app.clone(), State::new(order.run_id, offer.brief), basis, write);
    let launch = Launch {
        brief_id: offer.id,
        task_id: task.id.clone(),
        title: task.title.clone(),
        trigger: order.trigger.into(),
        channel_id: task.session_id.clone(),
        input: order.input,
        traceparent: telemetry::traceparent(),
    };
    journal.record(Entry { launch: Some(Box::new(launch)), ..Entry::state_changed(RunState::Queued, "") });
    journal.record(prompt);
    if slot.is_some() {
        journal.performing = true;
        journal.record(Entry::state_changed(RunState::Running, ""));
        journal.advance_and_request(Nanos::MAX);
    }

    // A task of its own, so that a caller who hangs up cannot leave the run claimed and unperformed.
    let (reply, committed) = oneshot::channel();
    app.runs.spawn(async move {
        let outcome = journal.try_commit().await;
        let run = &journal.state.run;
        let slot = slot.filter(|_| outcome.is_ok() && run.state() == RunState::Running);
        journal.hold = slot.map(|slot| journal.app.held.insert(owner, run.id.clone(), 1, slot));
        let _ = reply.send(outcome.map(|_| run.clone()));
        if journal.hold.is_some() {
            driver::drive(&mut journal, false).await;
        }
    });
    let run = committed.await.map_err(Error::internal)?.inspect_err(|_| app.briefs.forget(&terms))?;
    stored.task.state = run.state;
    Ok(run)
}

fn refuse_if_blocked(task: &Task) -> Result<()> {
    if task.state() != RunState::Unspecified && !task.state().is_final() {
        let message =
            format!("task {} is already running as {}; wait for that run or cancel it", task.id, task.latest_run_id);
        return Err(Error::precondition("TASK_IS_RUNNING", message));
    }
    if task.schedule.as_ref().is_some_and(|schedule| schedule.status() == Status::Disabled) {
        return Err(Error::precondition(
            "TASK_DISABLED",
            "the task is disabled; set its schedule.status to ENABLED or PAUSED",
        ));
    }
    Ok(())
}

/// The owner's queue is counted about once a second, and what this process adds in between is counted on top.
async fn admit_to_queue(app: &App, owner: &Owner) -> Result<()> {
    let count =
        async { runs::count(&app.db, owner, RunState::Queued).await.map(|runs| Arc::new(AtomicI64::new(runs))) };
    let queued = Box::pin(app.queued.try_get_with_by_ref(owner, count)).await.map_err(Arc::unwrap_or_clone)?;
    let limit = app.limits.queued_runs;
    if queued.fetch_add(1, Ordering::Relaxed) >= i64::from(limit) {
        let message = format!("{limit} runs are queued already; let some finish, or have --max-queued-runs raised");
        return Err(Error::Exhausted(message));
    }
    Ok(())
}

fn first_prompt(app: &App, task: &Task, order: &Order, max_replies: i32) -> Entry {
    let input = order.input.as_ref().or(task.input.as_ref()).filter(|input| !input.fields.is_empty());
    let input = input.map(|input| legwork_proto::json::object_to_json(input).to_string());
    let zone = task.schedule.as_ref().and_then(|schedule| TimeZone::get(&schedule.time_zone).ok());
    let now = app.clock.now().to_zoned_datetime(zone.unwrap_or(TimeZone::UTC));
    let text = prompts::task(task, input.as_deref(), &now, max_replies, &order.earlier);
    // Only what the author wrote: an earlier answer is a model's text, and could carry a URL that it composed.
    let authored = [&task.title, &task.description, &task.body].into_iter().chain(&input);
    Entry {
        urls: authored.flat_map(|text| legwork_tools::urls_in(text)).collect(),
        ..Entry::prompt(Role::Executor, text)
    }
}
