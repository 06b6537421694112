//! A run's journal folded into the entries that people read: a model call with its text, a tool call with its result.
//!
//! An entry is named by the sequence of its first event, so showing it a second time replaces it. That is what lets a
//! watcher resume from just before the oldest open entry, with no state kept between connections.

use std::collections::BTreeMap;

use askama::Template;
use legwork_common::text;
use legwork_proto::task::{
    RunEvent,
    run_event::{AttemptDiscarded, Kind, ModelReply, ModelRequest, Role, ToolCall, model_reply::StopReason},
};
use serde::Serialize;

use crate::{markdown, show};

/// The rest of a longer prompt, argument list or result is a click away.
const EXCERPT_CHARS: usize = 2_000;

/// A change to the page.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Patch {
    /// Replaces the element with this id or, if there is none, ends the timeline.
    Put { id: String, html: String },
    /// Extends the text that a model is writing.
    Append { id: String, text: String },
}

pub struct Timeline {
    run_id: String,
    /// Those that are open, or that changed since the last patches.
    entries: BTreeMap<i64, Entry>,
    /// The open model call.
    writing: Option<i64>,
    /// The open tool calls, by their ids.
    calling: BTreeMap<String, i64>,
    sequence: i64,
    ended: bool,
}

struct Entry {
    time: Option<prost_types::Timestamp>,
    round: i32,
    end_time: Option<prost_types::Timestamp>,
    body: Body,
    changed: bool,
}

enum Body {
    /// `sent` counts the bytes of `text` that the page has.
    Writing {
        request: ModelRequest,
        text: String,
        sent: usize,
    },
    Reply(ModelReply),
    Discarded {
        attempt: AttemptDiscarded,
        text: String,
    },
    Tool {
        name: String,
        gist: String,
        arguments: Excerpt,
        result: Option<Excerpt>,
        failed: bool,
    },
    Prompt {
        role: Role,
        text: Excerpt,
    },
    /// An event that stands alone.
    Plain(Kind),
}

struct Excerpt {
    text: String,
    /// The event that has the whole text, if this is not all of it.
    rest: Option<i64>,
}

impl Excerpt {
    fn new(whole: &str, sequence: i64) -> Self {
        let text = text::head(whole, EXCERPT_CHARS);
        Self { text: text.into(), rest: (text.len() < whole.len()).then_some(sequence) }
    }
}

#[derive(Template)]
#[template(path = "runs/entry.html")]
struct EntryView<'a> {
    run_id: &'a str,
    id: &'a str,
    entry: &'a Entry,
}

impl Timeline {
    pub fn new(run_id: &str, after: i64) -> Self {
        let (entries, calling) = Default::default();
        Self { run_id: run_id.into(), entries, writing: None, calling, sequence: after, ended: false }
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Where a new timeline must start in order to carry this one on.
    pub fn resume_after(&self) -> i64 {
        self.writing.iter().chain(self.calling.values()).min().map_or(self.sequence, |first| first - 1)
    }

    pub fn apply(&mut self, RunEvent { sequence, time, round, kind }: RunEvent) {
        self.sequence = sequence;
        let Some(kind) = kind else { return };
        let body = match kind {
            Kind::ModelRequest(request) => {
                self.writing = Some(sequence);
                Body::Writing { request, text: String::new(), sent: 0 }
            }
            Kind::TextDelta(delta) => {
                let open = self.writing.and_then(|first| self.entries.get_mut(&first));
                if let Some(Entry { body: Body::Writing { text, .. }, .. }) = open {
                    text.push_str(&delta.text);
                }
                return;
            }
            Kind::ModelReply(reply) => match self.close(|open| open.writing.take(), time) {
                Some(body) => return *body = Body::Reply(reply),
                None => Body::Reply(reply),
            },
            Kind::AttemptDiscarded(attempt) if self.discard(&attempt, time) => return,
            Kind::AttemptDiscarded(attempt) => Body::Discarded { attempt, text: String::new() },
            Kind::ToolCall(ToolCall { id, name, arguments }) => {
                self.calling.insert(id, sequence);
                let (gist, arguments) = (gist(&arguments), Excerpt::new(&show::arguments(&arguments), sequence));
                Body::Tool { name, gist, arguments, result: None, failed: false }
            }
            // With no open call, the page had this result before the timeline was resumed.
            Kind::ToolResult(given) => {
                if let Some(Body::Tool { result, failed, .. }) = self.close(|open| open.calling.remove(&given.id), time)
                {
                    (*result, *failed) = (Some(Excerpt::new(&given.output, sequence)), given.is_error);
                }
                return;
            }
            Kind::Prompt(prompt) => Body::Prompt { role: prompt.role(), text: Excerpt::new(&prompt.text, sequence) },
            Kind::Ended(ended) => {
                self.discard(
                    &AttemptDiscarded { reason: "the run ended during this call".into(), ..Default::default() },
                    time,
                );
                self.ended = true;
                Body::Plain(Kind::Ended(ended))
            }
            other => Body::Plain(other),
        };
        self.entries.insert(sequence, Entry { time, round, end_time: None, body, changed: true });
    }

    /// Voids the model call that is open, if there is one.
    fn discard(&mut self, attempt: &AttemptDiscarded, time: Option<prost_types::Timestamp>) -> bool {
        let Some(body) = self.close(|open| open.writing.take(), time) else { return false };
        let text = if let Body::Writing { text, .. } = body { std::mem::take(text) } else { String::new() };
        *body = Body::Discarded { attempt: attempt.clone(), text };
        true
    }

    fn close(
        &mut self,
        take_open: impl FnOnce(&mut Self) -> Option<i64>,
        time: Option<prost_types::Timestamp>,
    ) -> Option<&mut Body> {
        let first = take_open(self)?;
        let entry = self.entries.get_mut(&first)?;
        (entry.end_time, entry.changed) = (time, true);
        Some(&mut entry.body)
    }

    /// What changed since the last call, in the journal's order.
    pub fn take_patches(&mut self) -> askama::Result<Vec<Patch>> {
        let mut patches = Vec::new();
        for (first, entry) in &mut self.entries {
            let id = format!("e{first}");
            let unsent = match &mut entry.body {
                Body::Writing { text, sent, .. } => text[std::mem::replace(sent, text.len())..].to_owned(),
                _ => String::new(),
            };
            if std::mem::take(&mut entry.changed) {
                patches.push(Patch::Put { html: EntryView { run_id: &self.run_id, id: &id, entry }.render()?, id });
            } else if !unsent.is_empty() {
                patches.push(Patch::Append { id, text: unsent });
            }
        }
        self.entries.retain(|first, _| self.writing.iter().chain(self.calling.values()).any(|open| open == first));
        Ok(patches)
    }
}

/// The values of a call's arguments, which say more in a line than their names do.
fn gist(arguments: &str) -> String {
    let Ok(serde_json::Value::Object(fields)) = serde_json::from_str(arguments) else { return show::line(arguments) };
    let values = fields.values().map(|value| value.as_str().map_or_else(|| value.to_string(), show::line));
    show::line(&values.collect::<Vec<_>>().join(" · "))
}

/// A prompt's first line of words, without the markup before it.
fn opening(prompt: &str) -> String {
    let mut lines = prompt.lines().map(|line| line.trim_start_matches(['#', ' ']));
    show::line(lines.find(|line| !line.is_empty() && !line.starts_with('<')).unwrap_or_default())
}

fn speaker(role: Role) -> &'static str {
    if role == Role::Reviewer { "Reviewer" } else { "Agent" }
}

/// Why a reply stopped, where that is not the usual course.
fn interruption(reply: &ModelReply) -> Option<String> {
    let usual = matches!(reply.stop_reason(), StopReason::Unspecified | StopReason::Finished | StopReason::ToolUse);
    (!usual).then(|| show::label(reply.stop_reason().as_str_name()))
}

#[cfg(test)]
mod tests;
