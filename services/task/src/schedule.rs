//! Firing schedules. A slot's run and the task's next fire time commit together, so each slot fires once.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use legwork_common::{Error, Owner, Result};
use legwork_proto::{
    task::{Schedule, activity::Kind, run::Trigger, schedule::Status},
    time,
};
use legwork_taskfile::{ScheduleError, Timetable};

use crate::{
    app::App,
    clock, delivery,
    store::{Write, activity, runs, tasks, until_uncontested},
    worker::launch::{Order, launch},
};

const AT_ONCE: usize = 128;
/// Finds schedules that were set through another replica, should that one die.
const POLL: Duration = Duration::from_secs(5);
/// More missed slots than this go on record as one line.
const SKIPS_LISTED: usize = 20;

pub fn timetable(schedule: &Schedule) -> Result<Timetable> {
    Timetable::parse(&schedule.when, &schedule.time_zone).map_err(|error| match error {
        ScheduleError::When(problem) => Error::invalid("schedule.when", problem),
        ScheduleError::TimeZone(problem) => Error::invalid("schedule.time_zone", problem),
    })
}

pub fn plan_next_fire(schedule: &mut Schedule, timetable: &Timetable, now: Timestamp) {
    schedule.next_fire_time =
        timetable.next_after(now).filter(|_| schedule.status() == Status::Enabled).map(time::from_jiff);
}

pub async fn run(app: Arc<App>) {
    loop {
        let pause = fire_due(&app).await.inspect_err(|error| tracing::warn!(%error, "cannot fire schedules"));
        let _ = tokio::time::timeout(pause.unwrap_or(Duration::from_secs(1)), app.schedules_changed.notified()).await;
    }
}

/// Returns how long to pause.
async fn fire_due(app: &Arc<App>) -> Result<Duration> {
    let now = app.clock.micros();
    match tasks::earliest_fire(&app.db).await? {
        None => return Ok(POLL),
        Some(earliest) if earliest > now => return Ok(Duration::from_micros((earliest - now) as u64).min(POLL)),
        Some(_) => {}
    }
    let due = tasks::claim_due(&app.db, now, app.lease, AT_ONCE).await?;
    let fires = due.iter().cloned().map(|(owner, id)| {
        let app = app.clone();
        tokio::spawn(async move {
            if let Err(error) = until_uncontested(|| fire(&app, &owner, &id)).await {
                tracing::warn!(task = id, %error, "cannot fire a schedule; it is tried again after a lease");
            }
        })
    });
    // A launch that waits on an MCP server goes on by itself, and holds up no other schedule.
    let _ = tokio::time::timeout(Duration::from_secs(1), futures::future::join_all(fires)).await;
    // Nothing to claim means that another replica is firing them.
    Ok(if due.is_empty() { Duration::from_millis(250) } else { Duration::ZERO })
}

async fn fire(app: &Arc<App>, owner: &Owner, id: &str) -> Result<()> {
    let now = app.clock.now();
    let Some(mut stored) = tasks::find(&app.db, owner, id).await? else { return Ok(()) };
    let Some(slot) = stored.next_fire().map(clock::instant).filter(|slot| *slot <= now) else { return Ok(()) };
    let schedule = stored.task.schedule.get_or_insert_default();
    let timetable = timetable(schedule)?;
    plan_next_fire(schedule, &timetable, now);

    let skip = |detail: String| activity::new(Kind::SlotSkipped, now.as_microsecond(), id, "", &detail);
    let slots = std::iter::successors(Some(slot), |slot| timetable.next_after(*slot).filter(|next| *next <= now));
    let mut slots: Vec<_> = slots.take(SKIPS_LISTED + 2).collect();
    let last = slots.pop().unwrap_or(slot);
    let mut write = Write::new(owner.clone());
    write.activity = if slots.len() > SKIPS_LISTED {
        vec![skip(format!("every slot from {slot} until now passed while no server was running; one run catches up"))]
    } else {
        slots.iter().map(|slot| skip(format!("the slot at {slot} passed while no server was running"))).collect()
    };

    let without_run = stored.to_write();
    let mut order = Order::new(Trigger::Schedule);
    order.earlier.answer = runs::last_success(&app.db, id).await?;
    match launch(app, &mut stored, order, write.clone()).await {
        Err(refusal @ (Error::Precondition { .. } | Error::Exhausted(_))) => {
            let detail = format!("the slot at {last} was skipped: {refusal}");
            // The reader is waiting for something that will not come, and not because of anything that they did.
            if !matches!(refusal, Error::Precondition { reason: "TASK_IS_RUNNING" | "AGENT_PAUSED", .. }) {
                write.jobs.extend(delivery::job_for_skip(&stored.task, now, &detail));
            }
            tracing::info!(task = id, "a schedule's slot was skipped; the task's activity has the cause");
            write.activity.push(skip(detail));
            write.task = Some(without_run);
            app.writer.write(Arc::new(write)).await?;
            app.outbox_changed.notify_one();
            Ok(())
        }
        launched => launched.map(drop),
    }
}
