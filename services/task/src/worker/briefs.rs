//! Making, storing and sharing what runs freeze at launch.

use std::{sync::Arc, time::Duration};

use legwork_common::{Error, Owner, Result, secret};
use legwork_model::Model;
use legwork_proto::task::{Agent, Review, Task};
use legwork_tools::{Definition, WEB_SEARCH};
use moka::sync::Cache;

use crate::{
    agents,
    app::App,
    money,
    run::{Brief, Entry, ReviewBrief, Seat, prompts},
    store,
};

pub struct Briefs {
    /// Only a guess at what a launch would freeze: the launch's commit checks the agent's revision.
    offers: Cache<Terms, Offer>,
    by_id: Cache<String, Arc<Brief>>,
}

/// What decides a brief, apart from the agent's settings.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Terms {
    owner: Owner,
    agent_id: String,
    model: String,
    review: Option<Review>,
}

#[derive(Clone)]
pub struct Offer {
    pub id: String,
    pub brief: Arc<Brief>,
    pub agent_revision: i64,
}

impl Terms {
    pub fn of(owner: &Owner, task: &Task) -> Self {
        let review = task.review.clone().filter(|review| review.enabled);
        Self { owner: owner.clone(), agent_id: task.agent_id.clone(), model: task.model.clone(), review }
    }
}

impl Briefs {
    pub fn new() -> Self {
        // Short-lived, since an MCP server's tools change without a new revision.
        let offers = Cache::builder().max_capacity(1_000).time_to_live(Duration::from_secs(10)).build();
        Self { offers, by_id: Cache::new(1_000) }
    }

    pub fn forget(&self, terms: &Terms) {
        self.offers.invalidate(terms);
    }
}

impl App {
    /// The brief for a launch, or why the launch is refused.
    pub async fn offer(&self, terms: &Terms) -> Result<Offer> {
        if let Some(offer) = self.briefs.offers.get(terms) {
            return Ok(offer);
        }
        let offer = Box::pin(self.make_offer(terms)).await?;
        self.briefs.offers.insert(terms.clone(), offer.clone());
        Ok(offer)
    }

    /// A run's whole journal, and the brief that it names.
    pub async fn read_run(&self, owner: &Owner, run_id: &str) -> Result<(Arc<Brief>, Vec<Entry>)> {
        let entries = store::runs::journal(&self.db, run_id).await?;
        let launch = entries.first().and_then(|entry| entry.launch.as_ref());
        let id = &launch.ok_or_else(|| Error::not_found("run", run_id))?.brief_id;
        if let Some(brief) = self.briefs.by_id.get(id) {
            return Ok((brief, entries));
        }
        let brief = serde_json::from_str(&store::briefs::get(&self.db, owner, id).await?).map_err(Error::internal)?;
        Ok((self.briefs.by_id.get_with_by_ref(id, || brief), entries))
    }

    async fn make_offer(&self, terms: &Terms) -> Result<Offer> {
        let agent_id = &terms.agent_id;
        let stored = match store::agents::get(&self.db, &terms.owner, agent_id, 0).await {
            Err(Error::NotFound { .. }) => {
                let message =
                    format!("agent {agent_id:?} does not exist; create it, or set the task's agent_id to another");
                return Err(Error::precondition("AGENT_MISSING", message));
            }
            found => found?,
        };
        if stored.agent.paused {
            return Err(Error::precondition(
                "AGENT_PAUSED",
                format!("agent {agent_id:?} is paused; resume it with ResumeAgent"),
            ));
        }
        let brief = self.write_brief(terms, agents::with_preset(stored.agent)).await?;
        let json = serde_json::to_string(&brief).map_err(Error::internal)?;
        let id = hex::encode(&secret::hash(&json)[..16]);
        store::briefs::save(&self.db, &terms.owner, &id, &json).await?;
        Ok(Offer {
            brief: self.briefs.by_id.get_with_by_ref(&id, || Arc::new(brief)),
            id,
            agent_revision: stored.revision,
        })
    }

    async fn write_brief(&self, terms: &Terms, agent: Agent) -> Result<Brief> {
        let model = self.usable_model(&agent, if terms.model.is_empty() { &agent.model } else { &terms.model })?;
        let tools = self.toolbox.offer(&terms.owner, &agent.tools).await;
        let tools = tools.map_err(|problem| Error::precondition("TOOLS_UNAVAILABLE", problem))?;
        let executor = Seat {
            temperature: agent.temperature,
            web_search: model.has_web_search() && agent.tools.iter().any(|name| name == WEB_SEARCH),
            ..seat(&model, agent.system_prompt.clone(), tools)
        };
        let review = |review: &Review| -> Result<_> {
            let model =
                self.usable_model(&agent, if review.model.is_empty() { model.name() } else { &review.model })?;
            let reviewer = seat(&model, prompts::REVIEWER.into(), vec![legwork_tools::review::definition()]);
            Ok(ReviewBrief { reviewer, max_rounds: review.max_rounds })
        };
        Ok(Brief {
            review: terms.review.as_ref().map(review).transpose()?,
            executor,
            max_iterations: agent.max_iterations(),
            timeout: agent.timeout.and_then(|timeout| timeout.try_into().ok()).unwrap_or_default(),
            max_output_tokens: agent.max_output_tokens() as u32,
            run_budget: money::from_usd(agent.run_budget_usd()),
            monthly_budget: money::from_usd(agent.monthly_budget_usd()),
            agent_id: agent.id,
        })
    }

    fn usable_model(&self, agent: &Agent, name: &str) -> Result<Model> {
        let model = self.models.resolve(name).map_err(|problem| Error::precondition("MODEL_UNAVAILABLE", problem))?;
        match agent.overrides.iter().find(|field| field.ends_with("_budget_usd")) {
            Some(budget) if model.price().is_none() => Err(Error::precondition(
                "PRICE_UNKNOWN",
                format!(
                    "agent {:?} sets {budget}, which cannot be kept because the price of {name} is unknown; give the \
                     price under [models.\"{name}\"] in legwork.toml, or clear the budget",
                    agent.id,
                    name = model.name(),
                ),
            )),
            _ => Ok(model),
        }
    }
}

fn seat(model: &Model, system: String, tools: Vec<Definition>) -> Seat {
    let (price, context_window) = (model.price(), model.context_window());
    Seat { model: model.name().to_owned(), price, context_window, temperature: None, system, tools, web_search: false }
}
