//! A task's fields.

use jiff::Timestamp;
use legwork_common::{Error, Result, check};
use legwork_proto::task::{Schedule, Task, schedule::Status, task::Priority};

use crate::{agents, schedule};

/// `before` is the task's schedule until now. Its next fire time stands unless the schedule changed.
pub fn task(task: &mut Task, before: Option<&Schedule>, now: Timestamp) -> Result<()> {
    check::required("title", &task.title, 200)?;
    check::text("description", &task.description, 100_000)?;
    check::text("body", &task.body, 100_000)?;
    check::text("parent_task_id", &task.parent_task_id, 128)?;
    check::text("session_id", &task.session_id, 200)?;
    super::model("model", &task.model)?;
    if task.agent_id.is_empty() {
        task.agent_id = agents::DEFAULT.into();
    }
    check::name("agent_id", &task.agent_id)?;
    if check::known::<Priority>("priority", task.priority)? == Priority::Unspecified {
        task.set_priority(Priority::Medium);
    }

    super::data("input", task.input.as_ref())?;
    super::data("metadata", task.metadata.as_ref())?;
    if task.metadata.as_ref().is_some_and(|metadata| metadata.fields.contains_key("input")) {
        return Err(Error::invalid("metadata.input", "would never reach the model; put it in the task's input field"));
    }

    if let Some(review) = &mut task.review {
        if review.max_rounds == 0 {
            review.max_rounds = 3;
        }
        check::range("review.max_rounds", review.max_rounds, 1, 20)?;
        super::model("review.model", &review.model)?;
    }
    task.schedule.as_mut().map_or(Ok(()), |schedule| plan(schedule, before, now))
}

fn plan(schedule: &mut Schedule, before: Option<&Schedule>, now: Timestamp) -> Result<()> {
    check::text("schedule.when", &schedule.when, 1_000)?;
    check::text("schedule.time_zone", &schedule.time_zone, 100)?;
    if check::known::<Status>("schedule.status", schedule.status)? == Status::Unspecified {
        schedule.set_status(Status::Enabled);
    }
    if schedule.time_zone.is_empty() {
        schedule.time_zone = "UTC".into();
    }
    schedule.next_fire_time = before.and_then(|before| before.next_fire_time);
    if before == Some(schedule) {
        return Ok(());
    }
    let timetable = schedule::timetable(schedule)?;
    schedule::plan_next_fire(schedule, &timetable, now);
    let is_new = before.is_none_or(|before| before.when != schedule.when);
    if is_new && schedule.status() == Status::Enabled && schedule.next_fire_time.is_none() && !timetable.is_manual() {
        return Err(Error::invalid(
            "schedule.when",
            "lies in the past, so the task would never fire; give a later time",
        ));
    }
    Ok(())
}
