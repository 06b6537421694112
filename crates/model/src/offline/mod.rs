//! The `offline` model, for trying Legwork with no key. It is no language model: it recalls for each question, reads
//! the best hits and quotes them. It keeps no state, and decides each step from the conversation so far.

mod assignment;
mod digest;
mod memories;
mod passages;
mod review;

use serde_json::{Value, json};

use self::{assignment::Assignment, digest::Digest, memories::Hit};
use crate::{Fault, ModelError, Reply, Request, Stop, ToolCall, ToolResult, Turn, Usage};

const RECALL: &str = "recall_memories";
const READ: &str = "read_memory";
const STORE: &str = "store_finding";
const COMPLETE: &str = "complete_task";
const REVIEW: &str = "submit_review";

/// The most that a model may ask for.
const RECALL_LIMIT: usize = 20;
const HITS_WEIGHED: usize = 6;

type Calls = Vec<(&'static str, Value)>;

pub(crate) fn reply(request: &Request, on_text: &mut (dyn FnMut(&str) + Send)) -> Result<Reply, ModelError> {
    let past = Past::new(request);
    let prompt = if let Some(Turn::User(prompt)) = request.turns.first() { prompt.as_str() } else { "" };
    let (text, calls) = if past.has_tool(REVIEW) {
        (String::new(), vec![(REVIEW, review::verdict(prompt))])
    } else {
        research(&Assignment::parse(prompt), &past)?
    };
    if !text.is_empty() {
        on_text(&text);
    }
    let numbered = |(number, (name, arguments)): (usize, (&str, Value))| ToolCall {
        id: format!("call_{}_{number}", request.turns.len()),
        name: name.to_owned(),
        arguments: arguments.to_string(),
    };
    let calls: Vec<_> = calls.into_iter().enumerate().map(numbered).collect();
    let stop = if calls.is_empty() { Stop::Finished } else { Stop::ToolUse };
    Ok(Reply { text, calls, raw: None, stop, usage: Usage::default(), sources: Vec::new() })
}

fn research(task: &Assignment, past: &Past) -> Result<(String, Calls), ModelError> {
    if !past.has_tool(RECALL) {
        return Err(failure(format!("it can only search memory, and this agent lacks the tool {RECALL}")));
    }
    let (mut recalls, mut found) = (Calls::new(), Vec::new());
    for question in &task.questions {
        let mut hits = Vec::new();
        recalls.extend(recall(question, past, &mut hits)?.map(|arguments| (RECALL, arguments)));
        found.push(hits);
    }
    if !recalls.is_empty() {
        return Ok((String::new(), recalls));
    }

    let reading = |id: &str| json!({"id": id});
    for hit in found.iter_mut().flatten() {
        if let Some(result) = past.result(READ, &reading(hit.id)).filter(|result| !result.is_error) {
            hit.read(&result.output);
        }
    }
    let digest = Digest::new(task, &found);
    if past.has_tool(READ) && !past.has_called(READ) {
        let reads: Calls = digest.worth_reading().into_iter().map(|id| (READ, reading(id))).collect();
        if !reads.is_empty() {
            return Ok((String::new(), reads));
        }
    }

    let finding = digest.finding().filter(|_| past.has_tool(STORE) && !past.has_called(STORE));
    let mut calls: Calls = finding.map(|finding| (STORE, finding)).into_iter().collect();
    if past.has_tool(COMPLETE) {
        calls.push((COMPLETE, json!({"result": digest.report(), "summary": digest.summary()})));
    }
    Ok((if calls.is_empty() { digest.report() } else { String::new() }, calls))
}

/// Gathers the hits for a question, or returns the arguments of the search that is still to be made.
fn recall<'a>(question: &str, past: &Past<'a>, hits: &mut Vec<Hit<'a>>) -> Result<Option<Value>, ModelError> {
    let everything = json!({"query": question, "limit": RECALL_LIMIT});
    // Its own findings are episodic, so this second search gets past any number of them.
    let facts = json!({"query": question, "limit": RECALL_LIMIT, "types": ["semantic", "procedural"]});
    for search in [everything, facts] {
        let Some(result) = past.result(RECALL, &search) else { return Ok(Some(search)) };
        if result.is_error {
            return Err(failure(format!("it could not search memory. {}", result.output)));
        }
        for hit in memories::parse(&result.output) {
            if hits.iter().all(|known| known.id != hit.id) {
                hits.push(hit);
            }
        }
        let others = hits.iter().filter(|hit| digest::title_of_finding(hit).is_none()).count();
        if hits.len() < RECALL_LIMIT || others >= HITS_WEIGHED {
            break;
        }
    }
    Ok(None)
}

fn failure(why: String) -> ModelError {
    ModelError { kind: Fault::Permanent, message: format!("offline: {why}"), usage: None }
}

/// The calls made so far, with their results.
struct Past<'a> {
    request: &'a Request<'a>,
    calls: Vec<(&'a ToolCall, &'a ToolResult)>,
}

impl<'a> Past<'a> {
    fn new(request: &'a Request<'a>) -> Self {
        let answered = request.turns.windows(2).filter_map(|pair| match pair {
            [Turn::Assistant { calls, .. }, Turn::ToolResults(results)] => Some(calls.iter().zip(results)),
            _ => None,
        });
        Self { request, calls: answered.flatten().collect() }
    }

    fn has_tool(&self, name: &str) -> bool {
        self.request.tools.iter().any(|tool| tool.name == name)
    }

    fn has_called(&self, name: &str) -> bool {
        self.calls.iter().any(|(call, _)| call.name == name)
    }

    fn result(&self, name: &str, arguments: &Value) -> Option<&'a ToolResult> {
        let arguments = arguments.to_string();
        self.calls.iter().find(|(call, _)| call.name == name && call.arguments == arguments).map(|&(_, result)| result)
    }
}
