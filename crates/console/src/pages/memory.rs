//! Searching, reading, adding, forgetting and restoring memories.

use askama::Template;
use axum::extract::Path;
use legwork_proto::memory::{
    DeleteMemoryRequest, Finding, GetMemoryRequest, GetMemoryStatusRequest, ListMemoriesRequest, ListMemoriesResponse,
    Memory, MemoryStatus, Provenance, RecallRequest, RecallResponse, RestoreMemoryRequest, RetractFindingsRequest,
    StoreFindingRequest, finding::Type, memory::State, memory_status::EmbedderState,
};
use tonic::Status;

use super::{Frame, Listing, address, page_of, render, render_form};
use crate::{
    failure::Result,
    form::{Form, Posted},
    session::{Session, Signed},
    show,
};

const HITS: i32 = 25;

#[derive(Template)]
#[template(path = "memory/list.html")]
struct ListPage {
    frame: Frame,
    listing: Listing,
    status: MemoryStatus,
    found: Found,
}

enum Found {
    Recalled(RecallResponse),
    Listed(ListMemoriesResponse),
}

#[derive(Template)]
#[template(path = "memory/show.html")]
struct MemoryPage {
    frame: Frame,
    memory: Memory,
}

#[derive(Template)]
#[template(path = "memory/form.html")]
struct FormPage {
    frame: Frame,
    form: Form,
}

fn first_run(memory: &Memory) -> Option<&Provenance> {
    memory.provenance.iter().find(|origin| !origin.run_id.is_empty())
}

pub async fn list(session: Signed, mut listing: Listing) -> Result {
    let status = async { session.api.memory().get_memory_status(GetMemoryStatusRequest {}).await };
    let (status, found) = tokio::join!(status, find(&session, &listing));
    let status = status?.into_inner();
    let found = match found {
        Ok(found) => found,
        Err(refusal) => {
            listing.query = listing.query.refused(refusal)?;
            Found::Recalled(RecallResponse::default())
        }
    };
    let page = ListPage { frame: session.frame("memory"), listing, status, found };
    render_form(&page, &page.listing.query)
}

async fn find(session: &Session, listing: &Listing) -> Result<Found, Status> {
    let query = &listing.query;
    if query.trimmed("q").is_empty() {
        let request = ListMemoriesRequest {
            page_token: listing.page_token(),
            state: query.choice("state", State::from_str_name),
            source: query.get("source").into(),
            run_id: query.trimmed("run"),
            ..Default::default()
        };
        return Ok(Found::Listed(session.api.memory().list_memories(request).await?.into_inner()));
    }
    let request = RecallRequest {
        query: query.trimmed("q"),
        limit: HITS,
        types: Type::from_str_name(query.get("type")).into_iter().map(Into::into).collect(),
        tags: query.list("tags"),
        ..Default::default()
    };
    Ok(Found::Recalled(session.api.memory().recall(request).await?.into_inner()))
}

pub async fn show(session: Signed, Path(id): Path<String>) -> Result {
    let memory = session.api.memory().get_memory(GetMemoryRequest { id }).await?.into_inner();
    render(&MemoryPage { frame: session.frame("memory"), memory })
}

pub async fn blank(session: Signed, listing: Listing) -> Result {
    let form = match listing.query.trimmed("supersedes") {
        id if id.is_empty() => Form::with([("type", "SEMANTIC")]),
        id => {
            let old = session.api.memory().get_memory(GetMemoryRequest { id }).await?.into_inner();
            Form::with([
                ("type", old.r#type().as_str_name().into()),
                ("content", old.content),
                ("tags", old.tags.join(", ")),
                ("importance", old.importance.to_string()),
                ("supersedes", old.id),
            ])
        }
    };
    render(&FormPage { frame: session.frame("memory"), form })
}

pub async fn store(session: Signed, form: Posted) -> Result {
    let stored = async {
        // A correction is about the same time, and lasts no longer.
        let old = match form.trimmed("supersedes") {
            id if id.is_empty() => Memory::default(),
            id => session.api.memory().get_memory(GetMemoryRequest { id }).await?.into_inner(),
        };
        let finding = Finding {
            event_time: old.event_time,
            expire_time: old.expire_time.filter(|_| old.state() == State::Active),
            content: form.trimmed("content"),
            r#type: form.choice("type", Type::from_str_name),
            tags: form.list("tags"),
            importance: form.parsed("importance", "a number from 0 to 1")?,
            supersedes: old.id,
            ..Default::default()
        };
        let request = StoreFindingRequest { finding: Some(finding), ..Default::default() };
        Ok::<_, Status>(session.api.memory().store_finding(request).await?.into_inner())
    };
    match stored.await {
        Ok(stored) => {
            let text = if stored.duplicate { "This memory already said the same." } else { "The memory was stored." };
            session.tell(text, &page_of("memory", &stored.memory.unwrap_or_default().id))
        }
        Err(status) => {
            let page = FormPage { frame: session.frame("memory"), form: form.0.refused(status)? };
            render_form(&page, &page.form)
        }
    }
}

pub async fn forget(session: Signed, Path(id): Path<String>) -> Result {
    let back = page_of("memory", &id);
    match session.api.memory().delete_memory(DeleteMemoryRequest { id }).await {
        Ok(_) => session.tell("The memory was erased.", "/memory"),
        Err(status) => session.refused(status, &back),
    }
}

pub async fn restore(session: Signed, Path(id): Path<String>) -> Result {
    let back = page_of("memory", &id);
    match session.api.memory().restore_memory(RestoreMemoryRequest { id }).await {
        Ok(_) => session.tell("The memory can be recalled again.", &back),
        Err(status) => session.refused(status, &back),
    }
}

pub async fn retract(session: Signed, Path(run_id): Path<String>) -> Result {
    let back = address("/memory", [("run", run_id.as_str())]);
    match session.api.memory().retract_findings(RetractFindingsRequest { run_id }).await {
        Ok(done) => {
            let count = |memories: i32| show::counted(&memories.into(), "memory", "memories");
            let (retracted, restored) = (count(done.get_ref().retracted), count(done.get_ref().restored));
            session.tell(format!("Retracted {retracted}, and restored {restored} that the run had replaced."), &back)
        }
        Err(status) => session.refused(status, &back),
    }
}
