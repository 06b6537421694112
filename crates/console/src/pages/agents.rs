//! The list of agents, and an agent's buttons.

use askama::Template;
use axum::extract::Path;
use legwork_proto::{
    client::Client,
    task::{Agent, DeleteAgentRequest, ListAgentsRequest, ListAgentsResponse, PauseAgentRequest, ResumeAgentRequest},
};
use tonic::Status;

use super::{Frame, LARGEST_PAGE, Listing, page_of, render};
use crate::{failure::Result, session::Signed, show};

#[derive(Template)]
#[template(path = "agents/list.html")]
struct ListPage {
    frame: Frame,
    listing: Listing,
    found: ListAgentsResponse,
}

/// Every agent, to choose from.
pub async fn all(api: &Client) -> Result<Vec<Agent>, Status> {
    let (mut agents, mut page_token) = (Vec::new(), String::new());
    loop {
        let page = api.agents().list_agents(ListAgentsRequest { page_size: LARGEST_PAGE, page_token }).await?;
        let page = page.into_inner();
        agents.extend(page.agents);
        page_token = page.next_page_token;
        if page_token.is_empty() {
            return Ok(agents);
        }
    }
}

pub async fn list(session: Signed, listing: Listing) -> Result {
    let request = ListAgentsRequest { page_size: 0, page_token: listing.page_token() };
    let found = session.api.agents().list_agents(request).await?.into_inner();
    render(&ListPage { frame: session.frame("agents"), listing, found })
}

pub async fn pause(session: Signed, Path(id): Path<String>) -> Result {
    let back = page_of("agents", &id);
    match session.api.agents().pause_agent(PauseAgentRequest { id }).await {
        Ok(_) => session.tell("The agent is paused. Runs that have started go on.", &back),
        Err(status) => session.refused(status, &back),
    }
}

pub async fn resume(session: Signed, Path(id): Path<String>) -> Result {
    let back = page_of("agents", &id);
    match session.api.agents().resume_agent(ResumeAgentRequest { id }).await {
        Ok(_) => session.tell("The agent takes runs again.", &back),
        Err(status) => session.refused(status, &back),
    }
}

pub async fn delete(session: Signed, Path(id): Path<String>) -> Result {
    let back = page_of("agents", &id);
    match session.api.agents().delete_agent(DeleteAgentRequest { id }).await {
        Ok(_) => session.tell("The agent was deleted.", "/agents"),
        Err(status) => session.refused(status, &back),
    }
}
