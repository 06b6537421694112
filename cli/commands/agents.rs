//! `legwork agents`.

use std::time::Duration;

use clap::{Args, Subcommand};
use legwork_proto::task::{
    Agent, CreateAgentRequest, DeleteAgentRequest, GetAgentRequest, ListAgentsRequest, ListPresetsRequest,
    PauseAgentRequest, ResumeAgentRequest, UpdateAgentRequest,
};

use super::{
    paging::{self, Limit, pages},
    values::{self, Changed},
};
use crate::{
    session::{Need, Session},
    terminal::{Confirm, Printer, note},
};

#[derive(Subcommand, Debug)]
pub enum Agents {
    /// List agents
    #[command(alias = "ls")]
    List(Limit),
    /// Show an agent, with its preset's values filled in
    #[command(aliases = ["get", "view"])]
    Show { id: String },
    /// Create an agent. What flags do not set follows its preset
    Create {
        id: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change the fields that flags name
    #[command(alias = "edit")]
    Update {
        id: String,
        #[command(flatten)]
        fields: Fields,
        /// Let a field follow the preset again, by its name under Overrides in `agents show`. Repeatable
        #[arg(long, value_name = "FIELD", value_delimiter = ',')]
        reset: Vec<String>,
    },
    /// Delete an agent
    Delete {
        id: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Refuse new launches and hold queued runs back
    Pause { id: String },
    /// Undo `pause`
    Resume { id: String },
    /// List the built-in presets
    Presets,
}

#[derive(Args, Debug)]
pub struct Fields {
    /// A name for people
    #[arg(long)]
    name: Option<String>,
    /// research, content, dev or testing
    #[arg(long)]
    preset: Option<String>,
    /// PROVIDER/NAME or `offline`
    #[arg(long)]
    model: Option<String>,
    /// The method that the agent follows
    #[arg(long, value_name = "TEXT")]
    system_prompt: Option<String>,
    /// Read the system prompt from a file, or `-` for standard input
    #[arg(long, value_name = "FILE", value_parser = values::file, conflicts_with = "system_prompt")]
    system_prompt_file: Option<String>,
    /// All its tools: built-in names, SERVER/TOOL and SERVER/*, with commas between
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Model replies in each review round
    #[arg(long, value_name = "N")]
    max_iterations: Option<i32>,
    /// Working time in each review round, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = crate::server::duration)]
    timeout: Option<Duration>,
    /// The longest reply
    #[arg(long, value_name = "N")]
    max_output_tokens: Option<i32>,
    /// Sent only when set
    #[arg(long, value_name = "NUMBER")]
    temperature: Option<f64>,
    /// The most that one run may cost
    #[arg(long, value_name = "USD")]
    run_budget: Option<f64>,
    /// The most that its runs may cost in a UTC month
    #[arg(long, value_name = "USD")]
    monthly_budget: Option<f64>,
}

impl Fields {
    fn into_agent(self, id: String, set: &mut Changed) -> anyhow::Result<Agent> {
        Ok(Agent {
            id,
            display_name: set.take("display_name", self.name),
            preset: set.take("preset", self.preset),
            model: set.take("model", self.model),
            system_prompt: set.take("system_prompt", self.system_prompt.or(self.system_prompt_file)),
            tools: set.take("tools", self.tools).iter().map(|tool| tool.trim().to_owned()).collect(),
            max_iterations: set.optional("max_iterations", self.max_iterations),
            timeout: set.optional("timeout", self.timeout).map(TryInto::try_into).transpose()?,
            max_output_tokens: set.optional("max_output_tokens", self.max_output_tokens),
            temperature: set.optional("temperature", self.temperature),
            run_budget_usd: set.optional("run_budget_usd", self.run_budget),
            monthly_budget_usd: set.optional("monthly_budget_usd", self.monthly_budget),
            ..Agent::default()
        })
    }
}

impl Agents {
    pub fn need(&self) -> Need {
        if matches!(self, Self::Create { .. } | Self::Update { .. } | Self::Presets) {
            Need::Folder
        } else {
            Need::Records
        }
    }

    pub async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let mut agents = session.client.agents();
        let (verb, changed) = match self {
            Self::List(limit) => {
                let request = ListAgentsRequest { page_size: limit.page_size(), ..Default::default() };
                return limit.print(printer, pages!(agents, list_agents, request, agents)).await;
            }
            Self::Presets => {
                let presets = pages!(agents, list_presets, ListPresetsRequest::default(), presets);
                return printer.list(&paging::all(presets).await?);
            }
            Self::Show { id } => return printer.details(agents.get_agent(GetAgentRequest { id }).await?.get_ref()),
            Self::Delete { id, confirm } => {
                confirm.that(format!("Delete the agent {id}?")).await?;
                agents.delete_agent(DeleteAgentRequest { id: id.clone() }).await?;
                note(format!("Deleted the agent {id}"));
                return Ok(());
            }
            Self::Create { id, fields } => {
                let agent = Some(fields.into_agent(id, &mut Changed::default())?);
                ("Created", agents.create_agent(CreateAgentRequest { agent }).await?)
            }
            Self::Update { id, fields, reset } => {
                let mut changed = Changed(reset.iter().map(|field| field.replace('-', "_")).collect());
                let agent = Some(fields.into_agent(id, &mut changed)?);
                ("Updated", agents.update_agent(UpdateAgentRequest { agent, update_mask: changed.into_mask()? }).await?)
            }
            Self::Pause { id } => ("Paused", agents.pause_agent(PauseAgentRequest { id }).await?),
            Self::Resume { id } => ("Resumed", agents.resume_agent(ResumeAgentRequest { id }).await?),
        };
        let agent = changed.into_inner();
        printer.changed(&agent, "", format!("{verb} the agent {}", agent.id))
    }
}
