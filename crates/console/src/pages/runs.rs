//! The list of runs, a run's page, and its buttons.

use askama::Template;
use axum::extract::Path;
use legwork_proto::{
    client::Client,
    task::{
        Artifact, CancelRunRequest, Delivery, GetRunRequest, GetTaskRequest, ListArtifactsRequest,
        ListDeliveriesRequest, ListRunsRequest, ListRunsResponse, ResolveApprovalRequest, Run, WatchRunRequest,
        run::State,
    },
};
use tonic::Status;

use super::{Frame, LARGEST_PAGE, Listing, page_of, render, render_form};
use crate::{
    failure::Result,
    form::{Form, Posted},
    markdown,
    session::{Session, Signed},
    show,
    timeline::{Patch, Timeline},
};

/// The page comes with this much of the journal, however long that is. The live stream brings the rest.
const EVENTS_IN_PAGE: i64 = 500;

#[derive(Template)]
#[template(path = "runs/list.html")]
struct ListPage {
    frame: Frame,
    listing: Listing,
    found: ListRunsResponse,
}

#[derive(Template)]
#[template(path = "runs/show.html")]
struct RunPage {
    frame: Frame,
    standing: Standing,
    timeline: Timeline,
    entries: Vec<Patch>,
}

/// The parts of a run's page around the timeline.
#[derive(Template)]
#[template(path = "runs/standing.html", blocks = ["head", "outcome", "approval", "facts"])]
pub struct Standing {
    run: Run,
    /// It is the task's latest run, which a retry would repeat, and it did not succeed.
    can_retry: bool,
    artifacts: Vec<Artifact>,
    deliveries: Vec<Delivery>,
    /// The answer to an approval.
    form: Form,
}

impl Standing {
    pub async fn load(api: &Client, id: &str) -> Result<Self, Status> {
        let run = api.runs().get_run(GetRunRequest { id: id.into() }).await?.into_inner();
        let files = ListArtifactsRequest { run_id: id.into(), page_size: LARGEST_PAGE, ..Default::default() };
        let sent = ListDeliveriesRequest { run_id: id.into(), page_size: 10, ..Default::default() };
        let (artifacts, deliveries) = tokio::try_join!(async { api.runs().list_artifacts(files).await }, async {
            api.channels().list_deliveries(sent).await
        })?;
        let (artifacts, deliveries) = (artifacts.into_inner().artifacts, deliveries.into_inner().deliveries);
        let can_retry = matches!(run.state(), State::Failed | State::Cancelled)
            && api.tasks().get_task(GetTaskRequest { id: run.task_id.clone() }).await?.get_ref().latest_run_id == id;
        Ok(Self { run, can_retry, artifacts, deliveries, form: Form::default() })
    }

    /// Each with the id of its element.
    pub fn parts(&self) -> askama::Result<[(&'static str, String); 4]> {
        Ok([
            ("head", self.as_head().render()?),
            ("outcome", self.as_outcome().render()?),
            ("approval", self.as_approval().render()?),
            ("facts", self.as_facts().render()?),
        ])
    }
}

pub async fn list(session: Signed, listing: Listing) -> Result {
    let state = listing.query.choice("state", State::from_str_name);
    let request = ListRunsRequest { state, page_token: listing.page_token(), ..Default::default() };
    let found = session.api.runs().list_runs(request).await?.into_inner();
    render(&ListPage { frame: session.frame("runs"), listing, found })
}

pub async fn show(session: Signed, Path(id): Path<String>) -> Result {
    run_page(&session, id, Form::default()).await
}

async fn run_page(session: &Session, id: String, form: Form) -> Result {
    let standing = Standing { form, ..Standing::load(&session.api, &id).await? };
    let mut timeline = Timeline::new(&id, 0);
    let mut events = session.api.runs().watch_run(WatchRunRequest { id, after_sequence: 0 }).await?.into_inner();
    for _ in 0..standing.run.last_sequence.min(EVENTS_IN_PAGE) {
        let Some(event) = events.message().await? else { break };
        timeline.apply(event);
    }
    let entries = timeline.take_patches()?;
    let page = RunPage { frame: session.frame("runs"), standing, timeline, entries };
    render_form(&page, &page.standing.form)
}

pub async fn cancel(session: Signed, Path(id): Path<String>) -> Result {
    let back = page_of("runs", &id);
    match session.api.runs().cancel_run(CancelRunRequest { id }).await {
        Ok(run) if run.get_ref().state().is_final() => session.tell("The run was cancelled.", &back),
        Ok(_) => session.tell("The run was told to stop.", &back),
        Err(status) => session.refused(status, &back),
    }
}

pub async fn resolve_approval(session: Signed, Path(id): Path<String>, form: Posted) -> Result {
    let approve = form.is_on("approve");
    let request = ResolveApprovalRequest {
        run_id: id.clone(),
        approval_id: form.trimmed("approval_id"),
        approve,
        note: form.trimmed("note"),
    };
    let back = page_of("runs", &id) + "#latest";
    match session.api.runs().resolve_approval(request).await {
        Ok(_) => session.tell(if approve { "The call was approved." } else { "The call was refused." }, &back),
        Err(status) => run_page(&session, id, form.0.refused(status)?).await,
    }
}
