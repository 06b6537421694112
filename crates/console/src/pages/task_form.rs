//! Creating and editing a task.

use askama::Template;
use axum::{
    extract::Path,
    response::{IntoResponse, Redirect},
};
use legwork_common::Error;
use legwork_proto::task::{
    Agent, Channel, CreateTaskRequest, GetTaskRequest, ListChannelsRequest, Review, Schedule, Task, UpdateTaskRequest,
    schedule, task::Priority,
};
use tonic::Status;

use super::{Frame, LARGEST_PAGE, agents, page_of, render_form};
use crate::{
    failure::Result,
    form::{Form, Posted},
    session::{Session, Signed},
    show,
};

#[derive(Template)]
#[template(path = "tasks/form.html")]
struct FormPage {
    frame: Frame,
    /// Empty for a new task.
    id: String,
    form: Form,
    agents: Vec<Agent>,
    channels: Vec<Channel>,
}

/// Makes the form safe to submit twice. A launch needs none: a task has one live run at a time.
fn request_id() -> String {
    legwork_common::id::random("console_", 20)
}

pub async fn blank(session: Signed) -> Result {
    let defaults = [("agent_id", "research"), ("priority", "MEDIUM"), ("schedule.status", "ENABLED")];
    form_page(&session, String::new(), Form::with(defaults)).await
}

pub async fn create(session: Signed, form: Posted) -> Result {
    let created = async {
        let (task, launch) = (Some(read(&form)?), form.is_on("launch"));
        let request = CreateTaskRequest { task, launch, request_id: form.trimmed("request_id") };
        Ok::<_, Status>(session.api.tasks().create_task(request).await?.into_inner())
    };
    match created.await {
        Ok(task) if form.is_on("launch") => Ok(Redirect::to(&page_of("runs", &task.latest_run_id)).into_response()),
        Ok(task) => session.tell("The task was created.", &page_of("tasks", &task.id)),
        Err(status) => form_page(&session, String::new(), form.0.refused(status)?).await,
    }
}

pub async fn edit(session: Signed, Path(id): Path<String>) -> Result {
    let task = session.api.tasks().get_task(GetTaskRequest { id: id.clone() }).await?.into_inner();
    form_page(&session, id, fill(task).for_editing()).await
}

pub async fn update(session: Signed, Path(id): Path<String>, form: Posted) -> Result {
    let back = page_of("tasks", &id);
    let Some(changes) = form.changes() else { return session.tell("Nothing was changed.", &back) };
    let updated = async {
        let task = Task { id: id.clone(), ..read(&form)? };
        session.api.tasks().update_task(UpdateTaskRequest { task: Some(task), update_mask: Some(changes) }).await
    };
    match updated.await {
        Ok(_) => session.tell("The task was saved.", &back),
        Err(status) => form_page(&session, id, form.0.refused(status)?).await,
    }
}

async fn form_page(session: &Session, id: String, form: Form) -> Result {
    let request = ListChannelsRequest { page_size: LARGEST_PAGE, ..Default::default() };
    let channels = async { Ok(session.api.channels().list_channels(request).await?.into_inner().channels) };
    let (agents, channels) = match tokio::try_join!(agents::all(&session.api), channels) {
        Ok(choices) => choices,
        // What was typed comes back even while the API is down.
        Err(_) if form.refusal.is_some() => Default::default(),
        Err(status) => return Err(status.into()),
    };
    let page = FormPage { frame: session.frame("tasks"), id, form, agents, channels };
    render_form(&page, &page.form)
}

fn fill(task: Task) -> Form {
    let priority = task.priority().as_str_name();
    let (review, schedule) = (task.review.unwrap_or_default(), task.schedule.unwrap_or_default());
    Form::with([
        ("title", task.title),
        ("description", task.description),
        ("body", task.body),
        ("agent_id", task.agent_id),
        ("model", task.model),
        ("priority", priority.into()),
        ("parent_task_id", task.parent_task_id),
        ("input", show::object(&task.input)),
        ("metadata", show::object(&task.metadata)),
        ("review.enabled", if review.enabled { "on" } else { "" }.into()),
        ("review.max_rounds", if review.max_rounds > 0 { review.max_rounds.to_string() } else { String::new() }),
        ("review.model", review.model),
        ("schedule.status", schedule.status().as_str_name().into()),
        ("schedule.when", schedule.when),
        ("schedule.time_zone", schedule.time_zone),
        ("session_id", task.session_id),
    ])
}

fn read(form: &Form) -> Result<Task, Error> {
    Ok(Task {
        title: form.trimmed("title"),
        description: form.get("description").into(),
        body: form.get("body").into(),
        agent_id: form.trimmed("agent_id"),
        model: form.trimmed("model"),
        priority: form.choice("priority", Priority::from_str_name),
        parent_task_id: form.trimmed("parent_task_id"),
        input: form.object("input")?,
        metadata: form.object("metadata")?,
        review: Some(Review {
            enabled: form.is_on("review.enabled"),
            max_rounds: form.parsed("review.max_rounds", "a whole number")?.unwrap_or_default(),
            model: form.trimmed("review.model"),
        }),
        schedule: Some(Schedule {
            when: form.trimmed("schedule.when"),
            time_zone: form.trimmed("schedule.time_zone"),
            status: form.choice("schedule.status", schedule::Status::from_str_name),
            next_fire_time: None,
        }),
        session_id: form.trimmed("session_id"),
        ..Default::default()
    })
}
