//! What a model is told about a tool, and what a run must know to call it safely.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::arguments;

/// Frozen into a run at its launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// As the model sees it.
    pub name: String,
    pub description: String,
    /// A JSON Schema of the arguments, as JSON text.
    pub schema: String,
    pub effect: Effect,
    pub needs_approval: bool,
    pub mcp: Option<McpTarget>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// The run's core carries it out.
    Journal,
    /// May be repeated, and may run beside other such calls.
    ReadOnly,
    /// May be repeated, and runs alone.
    Idempotent,
    /// Runs at most once.
    Outside,
}

/// An MCP tool, by the operator's name for its server and the server's name for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpTarget {
    pub server: String,
    pub tool: String,
}

/// The arguments of one of Legwork's own tools. Their doc comments are what the model reads: the type's describes the
/// tool, and each field's its argument.
pub(crate) trait Arguments: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const EFFECT: Effect;
}

impl Definition {
    pub(crate) fn of<A: Arguments>() -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.with_transform(RecursiveTransform(simplify)).into_generator().root_schema_for::<A>();
        let description = schema.remove("description");
        Self {
            name: A::NAME.to_owned(),
            description: description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned(),
            schema: schema.to_value().to_string(),
            effect: A::EFFECT,
            needs_approval: false,
            mcp: None,
        }
    }

    /// The arguments that the tool will get, or what the model must correct. Pure.
    pub fn check(&self, arguments: &str) -> Result<Value, String> {
        arguments::check(&self.schema, arguments).map_err(|problem| self.invalid(&problem))
    }

    pub(crate) fn parse<A: Arguments>(&self, arguments: &str) -> Result<A, String> {
        serde_json::from_value(self.check(arguments)?).map_err(|error| self.invalid(&error.to_string()))
    }

    pub(crate) fn invalid(&self, problem: &str) -> String {
        legwork_common::citation::defused(&format!(
            "Invalid arguments for {}: {problem}. Correct them and call it again.",
            self.name
        ))
    }
}

/// Leaves the keywords that every provider takes. An optional argument is one that is not `required`, never a union
/// with null.
fn simplify(schema: &mut Schema) {
    for keyword in ["title", "format", "default"] {
        schema.remove(keyword);
    }
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_array()) {
        *kind = kind[0].take();
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
