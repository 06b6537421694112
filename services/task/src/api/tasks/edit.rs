//! Writing a task's definition.

use std::sync::Arc;

use legwork_common::{Error, Owner, Result, check, id};
use legwork_proto::{
    task::{ApplyTaskFileRequest, Task, activity::Kind, schedule::Status},
    time,
};
use prost_types::FieldMask;

use crate::{
    api::validate,
    app::App,
    store::{
        Write, activity, agents, tasks,
        tasks::{FileKeys, Stored},
        until_uncontested,
    },
};

const OUTPUT_ONLY: [&str; 6] =
    ["id", "state", "latest_run_id", "create_time", "update_time", "schedule.next_fire_time"];
const MAX_FILE_CHARS: usize = 1_000_000;

/// A checked task that is not stored yet, and the write that will record its creation.
pub(super) async fn draft(app: &App, owner: &Owner, given: Task) -> Result<(Stored, Write)> {
    let now = app.clock.now();
    let time = Some(time::from_jiff(now));
    let id = id::ordered("t_");
    let mut task = Task { id, state: 0, latest_run_id: String::new(), create_time: time, update_time: time, ..given };
    validate::task(&mut task, None, now)?;
    check_parent(app, owner, &task).await?;
    let mut write = Write::new(owner.clone());
    write.activity.push(activity::new(Kind::TaskCreated, now.as_microsecond(), &task.id, "", &task.title));
    Ok((Stored { task, revision: 0, file_title: None, file_keys: FileKeys::default() }, write))
}

/// Stores a task without launching it.
pub(super) async fn save(app: &App, stored: Stored, mut write: Write) -> Result<Task> {
    write.task = Some(stored.to_write());
    app.writer.write(Arc::new(write)).await?;
    saved(app, &stored);
    Ok(stored.task)
}

pub(super) fn saved(app: &App, stored: &Stored) {
    if stored.next_fire().is_some() {
        app.schedules_changed.notify_one();
    }
}

pub(super) async fn update(app: &App, owner: &Owner, given: &Task, mask: Option<&FieldMask>) -> Result<Task> {
    check::id("task.id", &given.id)?;
    until_uncontested(|| async {
        let stored = tasks::get(&app.db, owner, &given.id).await?;
        let mut task = stored.task.clone();
        validate::masked(&mut task, given, mask, &OUTPUT_ONLY)?;
        let file_keys = stored.file_keys;
        replace(app, owner, stored, task, file_keys).await
    })
    .await
}

pub(super) async fn apply_file(app: &App, owner: &Owner, request: &ApplyTaskFileRequest) -> Result<Task> {
    check::required("content", &request.content, MAX_FILE_CHARS)?;
    let mut file =
        legwork_taskfile::parse(&request.content).map_err(|error| Error::invalid("content", error.to_string()))?;
    check::text("title", &file.title, 200)?;
    check::text("time_zone", &request.time_zone, 100)?;
    let schedule = file.schedule.get_or_insert_default();
    if schedule.time_zone.is_empty() {
        schedule.time_zone.clone_from(&request.time_zone);
    }
    let file_keys = FileKeys { status: schedule.status() != Status::Unspecified, model: !file.model.is_empty() };
    until_uncontested(|| async {
        let Some(stored) = tasks::applied_as(&app.db, owner, &file.title).await? else {
            let (stored, write) = draft(app, owner, file.clone()).await?;
            check_agent(app, owner, &stored.task).await?;
            return save(app, Stored { file_title: Some(file.title.clone()), file_keys, ..stored }, write).await;
        };
        // The file decides everything that a file can say.
        let Task { id, parent_task_id, metadata, state, latest_run_id, create_time, update_time, .. } =
            stored.task.clone();
        let mut task =
            Task { id, parent_task_id, metadata, state, latest_run_id, create_time, update_time, ..file.clone() };
        // But applying a folder must not restart a task that someone paused, or take it off the model that they chose.
        if let (false, false, Some(before)) = (file_keys.status, stored.file_keys.status, &stored.task.schedule) {
            task.schedule.get_or_insert_default().status = before.status;
        }
        if !file_keys.model && !stored.file_keys.model {
            task.model.clone_from(&stored.task.model);
        }
        replace(app, owner, stored, task, file_keys).await
    })
    .await
}

async fn replace(app: &App, owner: &Owner, stored: Stored, mut task: Task, file_keys: FileKeys) -> Result<Task> {
    let (before, now) = (&stored.task, app.clock.now());
    validate::task(&mut task, before.schedule.as_ref(), now)?;
    if task == *before && file_keys == stored.file_keys {
        return Ok(task);
    }
    if task.agent_id != before.agent_id {
        check_agent(app, owner, &task).await?;
    }
    if task.parent_task_id != before.parent_task_id {
        check_parent(app, owner, &task).await?;
        if tasks::descends_from(&app.db, owner, &task.parent_task_id, &task.id).await? {
            return Err(Error::invalid("parent_task_id", "would make the task its own ancestor"));
        }
    }
    task.update_time = Some(time::from_jiff(now));
    let mut write = Write::new(owner.clone());
    write.activity.push(activity::new(Kind::TaskUpdated, now.as_microsecond(), &task.id, "", &task.title));
    save(app, Stored { task, file_keys, ..stored }, write).await
}

pub(super) async fn check_agent(app: &App, owner: &Owner, task: &Task) -> Result<()> {
    agents::get(&app.db, owner, &task.agent_id, 0).await.map(drop)
}

async fn check_parent(app: &App, owner: &Owner, task: &Task) -> Result<()> {
    if !task.parent_task_id.is_empty() && Box::pin(tasks::find(&app.db, owner, &task.parent_task_id)).await?.is_none() {
        return Err(Error::not_found("parent_task_id", &task.parent_task_id));
    }
    Ok(())
}
