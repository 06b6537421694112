//! The list of tasks, a task's page, and its buttons.

use askama::Template;
use axum::{
    extract::Path,
    response::{IntoResponse, Redirect},
};
use legwork_proto::task::{
    Activity, Agent, DeleteTaskRequest, GetTaskRequest, LaunchTaskRequest, ListActivityRequest, ListRunsRequest,
    ListRunsResponse, ListTasksRequest, ListTasksResponse, RetryTaskRequest, Schedule, Task, UpdateTaskRequest,
    run::State, schedule, task::Priority,
};
use prost_types::FieldMask;
use tonic::Status;

use super::{Frame, Listing, agents, page_of, render, render_form};
use crate::{
    failure::Result,
    form::{Form, Posted},
    markdown,
    session::{Session, Signed},
    show,
};

#[derive(Template)]
#[template(path = "tasks/list.html")]
struct ListPage {
    frame: Frame,
    listing: Listing,
    found: ListTasksResponse,
    agents: Vec<Agent>,
}

#[derive(Template)]
#[template(path = "tasks/show.html")]
struct TaskPage {
    frame: Frame,
    listing: Listing,
    task: Task,
    history: ListRunsResponse,
    subtasks: ListTasksResponse,
    activity: Vec<Activity>,
    /// For a launch with other input.
    form: Form,
}

impl TaskPage {
    fn has_live_run(&self) -> bool {
        self.task.state() != State::Unspecified && !self.task.state().is_final()
    }
}

fn status(task: &Task) -> schedule::Status {
    task.schedule
        .as_ref()
        .map(Schedule::status)
        .filter(|status| *status as i32 != 0)
        .unwrap_or(schedule::Status::Enabled)
}

pub async fn list(session: Signed, listing: Listing) -> Result {
    let query = &listing.query;
    let request = ListTasksRequest {
        page_size: 0,
        page_token: listing.page_token(),
        state: query.choice("state", State::from_str_name),
        agent_id: query.trimmed("agent"),
        priority: query.choice("priority", Priority::from_str_name),
        parent_task_id: query.trimmed("parent"),
        title_contains: query.trimmed("q"),
        scheduled: query.is_on("scheduled"),
    };
    let (found, agents) =
        tokio::try_join!(async { session.api.tasks().list_tasks(request).await }, agents::all(&session.api))?;
    render(&ListPage { frame: session.frame("tasks"), listing, found: found.into_inner(), agents })
}

pub async fn show(session: Signed, Path(id): Path<String>, listing: Listing) -> Result {
    task_page(&session, id, listing, None).await
}

async fn task_page(session: &Session, id: String, listing: Listing, form: Option<Form>) -> Result {
    let api = &session.api;
    let task = api.tasks().get_task(GetTaskRequest { id: id.clone() }).await?.into_inner();
    let runs = ListRunsRequest { task_id: id.clone(), page_size: 20, page_token: listing.page_token(), state: 0 };
    let children = ListTasksRequest { parent_task_id: id.clone(), page_size: 10, ..Default::default() };
    let recent = ListActivityRequest { task_id: id, page_size: 8, ..Default::default() };
    let (history, subtasks, activity) = tokio::try_join!(
        async { api.runs().list_runs(runs).await },
        async { api.tasks().list_tasks(children).await },
        async { api.tasks().list_activity(recent).await },
    )?;
    let page = TaskPage {
        frame: session.frame("tasks"),
        listing,
        form: form.unwrap_or_else(|| Form::with([("input", show::object(&task.input))])),
        task,
        history: history.into_inner(),
        subtasks: subtasks.into_inner(),
        activity: activity.into_inner().activities,
    };
    render_form(&page, &page.form)
}

pub async fn launch(session: Signed, Path(id): Path<String>, form: Posted) -> Result {
    let launched = async {
        let request = LaunchTaskRequest { id: id.clone(), input: form.object("input")?, ..Default::default() };
        Ok::<_, Status>(session.api.tasks().launch_task(request).await?.into_inner())
    };
    match launched.await {
        Ok(run) => Ok(Redirect::to(&page_of("runs", &run.id)).into_response()),
        Err(status) if form.is_on("input") => {
            let listing = Listing { path: page_of("tasks", &id), query: Form::default() };
            task_page(&session, id, listing, Some(form.0.refused(status)?)).await
        }
        Err(status) => session.refused(status, &page_of("tasks", &id)),
    }
}

pub async fn retry(session: Signed, Path(id): Path<String>, form: Posted) -> Result {
    let back = page_of("tasks", &id);
    let request = RetryTaskRequest { id, carry_feedback: form.is_on("carry_feedback"), ..Default::default() };
    match session.api.tasks().retry_task(request).await {
        Ok(run) => Ok(Redirect::to(&page_of("runs", &run.get_ref().id)).into_response()),
        Err(status) => session.refused(status, &back),
    }
}

pub async fn set_status(session: Signed, Path(id): Path<String>, form: Posted) -> Result {
    let back = page_of("tasks", &id);
    let schedule = Schedule { status: form.choice("status", schedule::Status::from_str_name), ..Default::default() };
    let request = UpdateTaskRequest {
        task: Some(Task { id, schedule: Some(schedule), ..Default::default() }),
        update_mask: Some(FieldMask { paths: vec!["schedule.status".into()] }),
    };
    match session.api.tasks().update_task(request).await {
        Ok(task) => {
            session.tell(format!("The task is {}.", status(task.get_ref()).as_str_name().to_lowercase()), &back)
        }
        Err(status) => session.refused(status, &back),
    }
}

pub async fn delete(session: Signed, Path(id): Path<String>) -> Result {
    let back = page_of("tasks", &id);
    match session.api.tasks().delete_task(DeleteTaskRequest { id }).await {
        Ok(_) => session.tell("The task and its runs were deleted.", "/tasks"),
        Err(status) => session.refused(status, &back),
    }
}
