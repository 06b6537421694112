//! `AgentService`.

use legwork_common::{Error, Owner, Result, check, page::Page};
use legwork_proto::{
    task::{agent_service_server::AgentService, *},
    time,
};
use tonic::Request;

use super::{Api, Reply, open, reply, validate};
use crate::{
    agents::{starters, with_preset},
    clock,
    store::{agents, notice::Notice, until_uncontested},
};

#[tonic::async_trait]
impl AgentService for Api {
    async fn create_agent(&self, request: Request<CreateAgentRequest>) -> Reply<Agent> {
        let (caller, request) = open(request)?;
        let given = request.agent.ok_or_else(|| Error::invalid("agent", "is required"))?;
        let create_time = Some(time::from_micros(self.app.clock.micros()));
        let mut agent = Agent { paused: false, month_spent_usd: 0.0, overrides: Vec::new(), create_time, ..given };
        validate::agent(&self.app, &caller.owner, &mut agent)?;
        match agents::insert(&self.app.db, &caller.owner, std::slice::from_ref(&agent)).await {
            Err(Error::Conflict) => {
                Err(Error::AlreadyExists(format!("agent {:?} exists; update it, or choose another id", agent.id))
                    .into())
            }
            inserted => reply(inserted.map(|()| with_preset(agent))?),
        }
    }

    async fn get_agent(&self, request: Request<GetAgentRequest>) -> Reply<Agent> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        reply(with_preset(agents::get(&self.app.db, &caller.owner, &request.id, self.month()).await?.agent))
    }

    async fn list_agents(&self, request: Request<ListAgentsRequest>) -> Reply<ListAgentsResponse> {
        let (caller, request) = open(request)?;
        let page = Page::parse(request.page_size, &request.page_token, "agents")?;
        let found = agents::list(&self.app.db, &caller.owner, self.month(), &page).await?;
        let (agents, next_page_token) =
            page.finish(found.into_iter().map(with_preset).collect(), |agent| agent.id.clone());
        reply(ListAgentsResponse { agents, next_page_token })
    }

    async fn update_agent(&self, request: Request<UpdateAgentRequest>) -> Reply<Agent> {
        let (caller, UpdateAgentRequest { agent, update_mask }) = open(request)?;
        let given = agent.ok_or_else(|| Error::invalid("agent", "is required"))?;
        check::id("agent.id", &given.id)?;
        let change = |agent: &mut Agent| {
            validate::masked(
                agent,
                &given,
                update_mask.as_ref(),
                &["id", "paused", "month_spent_usd", "overrides", "create_time"],
            )?;
            validate::agent(&self.app, &caller.owner, agent)
        };
        reply(self.change_agent(&caller.owner, &given.id, change).await?)
    }

    async fn delete_agent(&self, request: Request<DeleteAgentRequest>) -> Reply<()> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        reply(agents::delete(&self.app.db, &caller.owner, &request.id).await?)
    }

    async fn pause_agent(&self, request: Request<PauseAgentRequest>) -> Reply<Agent> {
        let (caller, request) = open(request)?;
        reply(self.set_paused(&caller.owner, &request.id, true).await?)
    }

    async fn resume_agent(&self, request: Request<ResumeAgentRequest>) -> Reply<Agent> {
        let (caller, request) = open(request)?;
        let agent = self.set_paused(&caller.owner, &request.id, false).await?;
        self.app.slots.look_for_work();
        self.app.notifier.broadcast(&self.app.db, &Notice::Poll).await?;
        reply(agent)
    }

    async fn list_presets(&self, request: Request<ListPresetsRequest>) -> Reply<ListPresetsResponse> {
        let request = request.into_inner();
        let page = Page::parse(request.page_size, &request.page_token, "presets")?;
        let later = starters(0).into_iter().filter(|agent| agent.id.as_str() > page.above());
        let presets = later.map(|agent| with_preset(Agent { create_time: None, ..agent })).collect();
        let (presets, next_page_token) = page.finish(presets, |agent| agent.id.clone());
        reply(ListPresetsResponse { presets, next_page_token })
    }
}

impl Api {
    fn month(&self) -> i64 {
        clock::month(self.app.clock.micros())
    }

    async fn set_paused(&self, owner: &Owner, id: &str, paused: bool) -> Result<Agent> {
        check::id("id", id)?;
        self.change_agent(owner, id, |agent| {
            agent.paused = paused;
            Ok(())
        })
        .await
    }

    async fn change_agent(&self, owner: &Owner, id: &str, change: impl Fn(&mut Agent) -> Result<()>) -> Result<Agent> {
        until_uncontested(|| async {
            let mut stored = agents::get(&self.app.db, owner, id, self.month()).await?;
            change(&mut stored.agent)?;
            agents::update(&self.app.db, owner, &stored).await?;
            Ok(with_preset(stored.agent))
        })
        .await
    }
}
