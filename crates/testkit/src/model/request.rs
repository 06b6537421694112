//! A request as a script sees it, whatever its dialect, and the rules that every provider has.

use axum::http::HeaderMap;
use serde_json::Value;

use super::Dialect;

#[derive(Clone, Debug, Default)]
pub struct ModelRequest {
    /// In order of arrival, from 0.
    pub number: usize,
    pub dialect: Dialect,
    /// Without the provider's name.
    pub model: String,
    pub system: String,
    /// Without the provider's own web search.
    pub tools: Vec<Tool>,
    pub web_search: bool,
    pub turns: Vec<Turn>,
    pub max_tokens: u64,
    pub temperature: Option<f64>,
    pub headers: HeaderMap,
    /// As it was sent.
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    User(String),
    Assistant { text: String, calls: Vec<Call> },
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub id: String,
    pub output: String,
    pub is_error: bool,
}

impl ModelRequest {
    /// How many assistant turns the conversation holds: 0 for its first request.
    pub fn step(&self) -> usize {
        self.turns.iter().filter(|turn| matches!(turn, Turn::Assistant { .. })).count()
    }

    /// The user turns, in order.
    pub fn prompts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.turns.iter().filter_map(|turn| if let Turn::User(text) = turn { Some(text.as_str()) } else { None })
    }

    /// The first user turn, which holds the task.
    pub fn prompt(&self) -> &str {
        self.prompts().next().unwrap_or_default()
    }

    pub fn last_prompt(&self) -> &str {
        self.prompts().next_back().unwrap_or_default()
    }

    /// The task's title: the first heading of the first user turn.
    pub fn title(&self) -> &str {
        let mut lines = self.prompt().lines().map(|line| line.trim_start_matches("<task>"));
        lines.find_map(|line| line.strip_prefix("# ")).unwrap_or_default()
    }

    /// The results of the newest assistant turn's calls.
    pub fn results(&self) -> &[ToolResult] {
        match self.turns.iter().rfind(|turn| !matches!(turn, Turn::User(_))) {
            Some(Turn::Results(results)) => results,
            _ => &[],
        }
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    pub fn is_review(&self) -> bool {
        self.tool_names().contains(&"submit_review")
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect("a body that was accepted")
    }

    /// Its size by the server's own tokenizer, which takes four bytes of text for a token.
    pub fn tokens(&self) -> u64 {
        let tools = self.tools.iter().map(|tool| tool.description.len() + tool.schema.to_string().len());
        let turns = self.turns.iter().map(|turn| match turn {
            Turn::User(text) => text.len(),
            Turn::Assistant { text, calls } => {
                text.len() + calls.iter().map(|call| call.arguments.to_string().len()).sum::<usize>()
            }
            Turn::Results(results) => results.iter().map(|result| result.output.len()).sum(),
        });
        (self.system.len() + tools.chain(turns).sum::<usize>()).div_ceil(4) as u64
    }

    pub(super) fn add_user_text(&mut self, piece: &str) {
        match self.turns.last_mut() {
            Some(Turn::User(text)) => text.extend(["\n\n", piece]),
            _ => self.turns.push(Turn::User(piece.to_owned())),
        }
    }

    /// The text and calls of the assistant turn that is being read.
    pub(super) fn assistant(&mut self) -> (&mut String, &mut Vec<Call>) {
        if !matches!(self.turns.last(), Some(Turn::Assistant { .. })) {
            self.turns.push(Turn::Assistant { text: String::new(), calls: Vec::new() });
        }
        let Some(Turn::Assistant { text, calls }) = self.turns.last_mut() else { unreachable!("it was just added") };
        (text, calls)
    }

    pub(super) fn add_result(&mut self, result: ToolResult) {
        match self.turns.last_mut() {
            Some(Turn::Results(results)) => results.push(result),
            _ => self.turns.push(Turn::Results(vec![result])),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        require(self.max_tokens > 0, "the output limit must be at least 1")?;
        require(matches!(self.turns.first(), Some(Turn::User(_))), "the first message must be the user's")?;
        for (position, tool) in self.tools.iter().enumerate() {
            self.check_name(&tool.name)?;
            require(self.tools[..position].iter().all(|other| other.name != tool.name), "tool names must be unique")?;
            require(tool.schema["type"] == "object", "a tool's schema must have the type object")?;
            let is_union = ["anyOf", "oneOf", "allOf"].iter().any(|keyword| tool.schema.get(keyword).is_some());
            require(!is_union, "a tool's schema cannot have anyOf, oneOf or allOf at the top level")?;
        }
        let mut unanswered: Vec<&str> = Vec::new();
        for turn in &self.turns {
            if let Turn::Results(results) = turn {
                for result in results {
                    let at = unanswered.iter().position(|&id| id == result.id);
                    unanswered.remove(at.ok_or(format!("the tool result {} answers no call before it", result.id))?);
                }
            }
            require(unanswered.is_empty(), &format!("tool calls have no result right after them: {unanswered:?}"))?;
            if let Turn::Assistant { calls, .. } = turn {
                for call in calls {
                    self.check_name(&call.name)?;
                    require(call.arguments.is_object(), "a tool call's arguments must be a JSON object")?;
                    require(!call.id.is_empty() && !unanswered.contains(&&*call.id), "call ids must be unique")?;
                    unanswered.push(&call.id);
                }
            }
        }
        require(unanswered.is_empty(), &format!("tool calls have no result: {unanswered:?}"))
    }

    fn check_name(&self, name: &str) -> Result<(), String> {
        let longest = if self.dialect == Dialect::Messages { 128 } else { 64 };
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let why = format!("the tool name {name:?} does not match ^[a-zA-Z0-9_-]{{1,{longest}}}$");
        require(plain && (1..=longest).contains(&name.len()), &why)
    }
}

pub(super) fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}
