//! What a run freezes at launch. Later edits to the agent, the presets or the prices do not reach it.

use std::time::Duration;

use legwork_model::Price;
use legwork_proto::task::run_event::Role;
use legwork_tools::Definition;
use serde::{Deserialize, Serialize};

use crate::money::Nanos;

/// Stored as JSON: a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub agent_id: String,
    pub executor: Seat,
    pub review: Option<ReviewBrief>,
    pub max_iterations: i32,
    pub timeout: Duration,
    pub max_output_tokens: u32,
    pub run_budget: Nanos,
    pub monthly_budget: Nanos,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewBrief {
    pub reviewer: Seat,
    pub max_rounds: i32,
}

/// The fixed part of one conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub model: String,
    pub price: Option<Price>,
    pub context_window: Option<u32>,
    pub temperature: Option<f64>,
    pub system: String,
    pub tools: Vec<Definition>,
    pub web_search: bool,
}

impl Brief {
    pub fn seat(&self, role: Role) -> &Seat {
        match &self.review {
            Some(review) if role == Role::Reviewer => &review.reviewer,
            _ => &self.executor,
        }
    }
}

impl Seat {
    pub fn tool(&self, name: &str) -> Option<&Definition> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The bytes that every request carries besides its turns.
    pub fn fixed_bytes(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.name.len() + tool.description.len() + tool.schema.len());
        self.system.len() + tools.sum::<usize>()
    }
}
