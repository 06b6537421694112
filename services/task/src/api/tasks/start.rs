//! The calls that take a `request_id`: create, launch and retry.

use std::sync::Arc;

use legwork_common::{Error, Owner, Result, check};
use legwork_proto::task::{
    CreateTaskRequest, LaunchTaskRequest, RetryTaskRequest, Run, Task,
    run::{State as RunState, Trigger},
    run_event::Kind,
};
use prost::Message;
use sha2::{Digest, Sha256};

use super::edit;
use crate::{
    api::validate,
    app::App,
    schedule,
    store::{
        Write,
        requests::{self, Receipt, RequestKey},
        runs, tasks,
        tasks::Stored,
        until_uncontested,
    },
    worker::launch::{Order, launch},
};

pub(super) async fn create(app: &Arc<App>, owner: &Owner, request: CreateTaskRequest) -> Result<Task> {
    let key = request_key("CreateTask", &request.request_id, &request)?;
    let given = request.task.ok_or_else(|| Error::invalid("task", "is required"))?;
    until_uncontested(|| async {
        if let Some(id) = already_made(app, owner, &key).await? {
            return Ok(Box::pin(tasks::get(&app.db, owner, &id)).await?.task);
        }
        let (mut stored, mut write) = edit::draft(app, owner, given.clone()).await?;
        write.receipt = receipt(app, &key, &stored.task.id);
        if !request.launch {
            Box::pin(edit::check_agent(app, owner, &stored.task)).await?;
            return edit::save(app, stored, write).await;
        }
        launch(app, &mut stored, Order::new(Trigger::Manual), write).await?;
        edit::saved(app, &stored);
        Ok(stored.task)
    })
    .await
}

pub(super) async fn by_hand(app: &Arc<App>, owner: &Owner, request: &LaunchTaskRequest) -> Result<Run> {
    validate::data("input", request.input.as_ref())?;
    let key = request_key("LaunchTask", &request.request_id, request)?;
    let order = |_| async { Ok(Order { input: request.input.clone(), ..Order::new(Trigger::Manual) }) };
    launch_once(app, owner, &request.id, &key, order).await
}

pub(super) async fn retry(app: &Arc<App>, owner: &Owner, request: &RetryTaskRequest) -> Result<Run> {
    let key = request_key("RetryTask", &request.request_id, request)?;
    let order = |task: Task| async move {
        if task.state() == RunState::Unspecified {
            return Err(Error::precondition(
                "NEVER_LAUNCHED",
                "the task has no run to retry; start it with LaunchTask",
            ));
        }
        let commits = if request.carry_feedback { i64::MAX } else { 1 };
        let mut entries = runs::entries(&app.db, &task.latest_run_id, 0, commits).await?;
        let input = entries.first_mut().and_then(|entry| entry.launch.take()).and_then(|launch| launch.input);
        let mut order = Order { input, ..Order::new(Trigger::Retry) };
        if request.carry_feedback {
            let feedback = entries.into_iter().rev().find_map(|entry| match entry.event.kind {
                Some(Kind::Review(review)) => Some(review.feedback),
                _ => None,
            });
            order.earlier.attempt = Some((runs::get(&app.db, owner, &task.latest_run_id).await?, feedback));
        }
        // The retry stands in for a slot, so it too must not repeat the answer before.
        let timetable = task.schedule.as_ref().map(schedule::timetable).transpose()?;
        if task.state() != RunState::Succeeded && timetable.is_some_and(|timetable| !timetable.is_manual()) {
            order.earlier.answer = runs::last_success(&app.db, &task.id).await?;
        }
        Ok(order)
    };
    launch_once(app, owner, &request.id, &key, order).await
}

async fn launch_once<F: Future<Output = Result<Order>>>(
    app: &Arc<App>,
    owner: &Owner,
    task_id: &str,
    key: &Option<RequestKey>,
    order: impl Fn(Task) -> F,
) -> Result<Run> {
    check::id("id", task_id)?;
    until_uncontested(|| async {
        // The task first: if it shows a twin's run, the twin's receipt is there to be found.
        let mut stored: Stored = tasks::get(&app.db, owner, task_id).await?;
        if let Some(id) = already_made(app, owner, key).await? {
            return runs::get(&app.db, owner, &id).await;
        }
        let order = order(stored.task.clone()).await?;
        let write = Write { receipt: receipt(app, key, &order.run_id), ..Write::new(owner.clone()) };
        launch(app, &mut stored, order, write).await
    })
    .await
}

fn request_key(method: &'static str, id: &str, request: &impl Message) -> Result<Option<RequestKey>> {
    check::text("request_id", id, 128)?;
    Ok((!id.is_empty()).then(|| RequestKey {
        method,
        id: id.into(),
        hash: Sha256::digest(request.encode_to_vec()).to_vec(),
    }))
}

async fn already_made(app: &App, owner: &Owner, key: &Option<RequestKey>) -> Result<Option<String>> {
    let Some(key) = key else { return Ok(None) };
    Box::pin(requests::find(&app.db, owner, key)).await
}

fn receipt(app: &App, key: &Option<RequestKey>, resource_id: &str) -> Option<Receipt> {
    key.clone().map(|key| Receipt { key, resource_id: resource_id.into(), created: app.clock.micros() })
}
