//! Creating an agent and editing its settings.
//!
//! An update names only the fields that the user changed, so the others go on following the preset.

use std::time::Duration;

use askama::Template;
use axum::extract::Path;
use legwork_common::Error;
use legwork_proto::task::{Agent, CreateAgentRequest, GetAgentRequest, ListPresetsRequest, UpdateAgentRequest};

use super::{Frame, page_of, render_form};
use crate::{
    failure::Result,
    form::{Form, Posted},
    session::{Session, Signed},
    show,
};

#[derive(Template)]
#[template(path = "agents/form.html")]
struct FormPage {
    frame: Frame,
    /// As it is stored; `None` for a new one.
    agent: Option<Agent>,
    presets: Vec<Agent>,
    form: Form,
}

/// Marks a setting that no longer follows the preset.
fn label(agent: &Option<Agent>, field: &str, label: &str) -> String {
    let custom = agent.iter().flat_map(|agent| &agent.overrides).any(|set| set == field);
    if custom { format!("{label} (custom)") } else { label.into() }
}

pub async fn blank(session: Signed) -> Result {
    form_page(&session, None, Form::with([("preset", "research")])).await
}

pub async fn create(session: Signed, form: Posted) -> Result {
    let created = async {
        let agent = Some(read(&form, form.trimmed("id"))?);
        session.api.agents().create_agent(CreateAgentRequest { agent }).await
    };
    match created.await {
        Ok(agent) => session.tell("The agent was created.", &page_of("agents", &agent.get_ref().id)),
        Err(status) => form_page(&session, None, form.0.refused(status)?).await,
    }
}

pub async fn edit(session: Signed, Path(id): Path<String>) -> Result {
    let agent = session.api.agents().get_agent(GetAgentRequest { id }).await?.into_inner();
    let form = fill(&agent).for_editing();
    form_page(&session, Some(agent), form).await
}

pub async fn update(session: Signed, Path(id): Path<String>, form: Posted) -> Result {
    let back = page_of("agents", &id);
    let Some(changes) = form.changes() else { return session.tell("Nothing was changed.", &back) };
    let updated = async {
        let request = UpdateAgentRequest { agent: Some(read(&form, id.clone())?), update_mask: Some(changes) };
        session.api.agents().update_agent(request).await
    };
    match updated.await {
        Ok(_) => session.tell("The agent was saved. Runs already launched keep their settings.", &back),
        Err(status) => {
            // What was typed comes back even if the agent cannot be read.
            let stored = session.api.agents().get_agent(GetAgentRequest { id: id.clone() }).await;
            let agent = stored.map_or(Agent { id, ..Default::default() }, tonic::Response::into_inner);
            form_page(&session, Some(agent), form.0.refused(status)?).await
        }
    }
}

async fn form_page(session: &Session, agent: Option<Agent>, form: Form) -> Result {
    let presets = match session.api.agents().list_presets(ListPresetsRequest::default()).await {
        Ok(listed) => listed.into_inner().presets,
        Err(_) if form.refusal.is_some() => Vec::new(),
        Err(status) => return Err(status.into()),
    };
    let page = FormPage { frame: session.frame("agents"), agent, presets, form };
    render_form(&page, &page.form)
}

fn fill(agent: &Agent) -> Form {
    fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let timeout = agent.timeout.and_then(|timeout| Duration::try_from(timeout).ok());
    Form::with([
        ("display_name", agent.display_name.clone()),
        ("preset", agent.preset.clone()),
        ("model", agent.model.clone()),
        ("system_prompt", agent.system_prompt.clone()),
        ("tools", agent.tools.join(", ")),
        ("max_iterations", text(agent.max_iterations)),
        ("timeout", text(timeout.map(humantime::format_duration))),
        ("max_output_tokens", text(agent.max_output_tokens)),
        ("temperature", text(agent.temperature)),
        ("run_budget_usd", text(agent.run_budget_usd)),
        ("monthly_budget_usd", text(agent.monthly_budget_usd)),
    ])
}

fn read(form: &Form, id: String) -> Result<Agent, Error> {
    let timeout = form.parsed::<humantime::Duration>("timeout", "a time with its unit, such as 90s or 5m")?;
    let timeout = timeout.map(|timeout| Duration::from(timeout).try_into()).transpose();
    Ok(Agent {
        id,
        display_name: form.trimmed("display_name"),
        preset: form.trimmed("preset"),
        model: form.trimmed("model"),
        system_prompt: form.trimmed("system_prompt"),
        tools: form.list("tools"),
        max_iterations: form.parsed("max_iterations", "a whole number")?,
        timeout: timeout.map_err(|_| Error::invalid("timeout", "is too long"))?,
        max_output_tokens: form.parsed("max_output_tokens", "a whole number, without separators")?,
        temperature: form.parsed("temperature", "a number, such as 0.7")?,
        run_budget_usd: form.parsed("run_budget_usd", "a number of dollars, such as 2.50")?,
        monthly_budget_usd: form.parsed("monthly_budget_usd", "a number of dollars, such as 2.50")?,
        ..Default::default()
    })
}
