//! The reviewer's one tool.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::definition::{Arguments, Definition, Effect};

static DEFINITION: LazyLock<Definition> = LazyLock::new(Definition::of::<Verdict>);

/// Give your verdict on the output.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Verdict {
    /// Whether the output does what the task asks.
    pub satisfied: bool,
    /// What must change, or why the output is good enough.
    #[serde(default)]
    pub feedback: String,
    /// From 0, useless, to 1, flawless.
    #[schemars(range(min = 0, max = 1))]
    pub score: Option<f64>,
}

impl Arguments for Verdict {
    const NAME: &str = "submit_review";
    const EFFECT: Effect = Effect::Journal;
}

pub fn definition() -> Definition {
    DEFINITION.clone()
}

impl Verdict {
    pub fn from_arguments(arguments: &str) -> Result<Self, String> {
        DEFINITION.parse(arguments)
    }

    /// A reply that is nothing but the verdict as JSON, fenced or not. One inside prose may be a quotation.
    pub fn from_text(text: &str) -> Option<Self> {
        let text = text.trim();
        let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let json = fenced.map_or(text, |inner| inner.trim_start_matches(char::is_alphabetic));
        Self::from_arguments(json).ok()
    }
}
