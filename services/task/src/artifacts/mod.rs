//! A run's directory: files that are rendered from its journal whenever they are read.

mod dialogue;
mod messages;

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use legwork_proto::{
    json::to_json,
    task::{Artifact, Run, RunEvent, run::State as RunState, run_event::Kind},
};
use serde_json::{Value, json};

use crate::run::{Brief, Entry, State};

/// A whole run, as the renderers see it.
pub struct Record {
    state: State,
    events: Vec<RunEvent>,
    /// What the executor handed in, by round.
    outputs: BTreeMap<i32, String>,
}

impl Record {
    pub fn new(run_id: String, brief: Arc<Brief>, entries: Vec<Entry>) -> Self {
        let mut record = Self { state: State::new(run_id, brief), events: Vec::new(), outputs: BTreeMap::new() };
        for entry in entries {
            record.events.push(entry.event.clone());
            record.state.apply(entry);
            if let Some(output) = &record.state.output {
                record.outputs.entry(record.state.run.rounds).or_insert_with(|| output.text.clone());
            }
        }
        record
    }
}

type Render = fn(&Record) -> serde_json::Result<String>;

struct File {
    name: &'static str,
    exists: fn(RunState) -> bool,
    render: Render,
}

/// By name.
const FILES: [File; 9] = [
    File {
        name: "dialogue.json",
        exists: always,
        render: |record| pretty(&json!({ "rounds": dialogue::rounds(record) })),
    },
    File { name: "dialogue.md", exists: always, render: |record| Ok(dialogue::markdown(record)) },
    File { name: "error.md", exists: |state| state == RunState::Failed, render: |record| Ok(error(&record.state.run)) },
    File { name: "input.md", exists: always, render: |record| Ok(format!("{}\n", record.state.task_text())) },
    File { name: "messages.jsonl", exists: always, render: messages::lines },
    File { name: "output.md", exists: RunState::is_final, render: |record| Ok(record.state.run.output.clone()) },
    File { name: "result.md", exists: RunState::is_final, render: |record| Ok(result(&record.state)) },
    File { name: "run-progress.json", exists: always, render: progress },
    File { name: "run.json", exists: always, render: |record| pretty(&to_json(&record.state.run)?) },
];

fn always(_: RunState) -> bool {
    true
}

pub fn list(state: RunState) -> impl Iterator<Item = Artifact> {
    FILES.iter().filter(move |file| (file.exists)(state)).map(|file| {
        let media_type = match file.name.rsplit('.').next() {
            Some("md") => "text/markdown",
            Some("jsonl") => "application/jsonl",
            _ => "application/json",
        };
        Artifact { name: file.name.into(), media_type: media_type.into() }
    })
}

pub fn renderer(name: &str, state: RunState) -> Option<Render> {
    FILES.iter().find(|file| file.name == name && (file.exists)(state)).map(|file| file.render)
}

fn pretty(json: &Value) -> serde_json::Result<String> {
    Ok(serde_json::to_string_pretty(json)? + "\n")
}

fn time(event: &RunEvent) -> Option<jiff::Timestamp> {
    event.time.and_then(legwork_proto::time::to_jiff)
}

fn progress(Record { state, events, .. }: &Record) -> serde_json::Result<String> {
    let note = |event: &RunEvent| match &event.kind {
        Some(Kind::Progress(note)) => {
            Some(json!({ "time": time(event), "round": event.round, "message": note.message }))
        }
        _ => None,
    };
    let run = &state.run;
    pretty(&json!({
        "runId": run.id,
        "state": run.state().as_str_name(),
        "role": state.role.as_str_name(),
        "round": run.rounds,
        "iterations": run.iterations,
        "lastSequence": run.last_sequence,
        "updateTime": events.last().and_then(time),
        "progress": events.iter().filter_map(note).collect::<Vec<_>>(),
    }))
}

fn result(state: &State) -> String {
    let run = &state.run;
    let usage = run.usage.unwrap_or_default();
    let mut text = format!("# {}\n\n{}\n\n- State: {}\n", run.task_title, run.summary, run.state().as_str_name());
    if let Some(failure) = &run.failure {
        let _ = writeln!(text, "- Failure: {}", failure.reason().as_str_name());
    }
    if let Some(review) = &state.last_review {
        let _ = writeln!(text, "- Review: {}", if review.satisfied { "approved" } else { "not approved" });
    }
    let cost = usage.cost_usd.map_or("unknown".into(), |_| crate::money::show(state.spent));
    let _ = writeln!(text, "- Run: {}\n- Agent: {} on {}", run.id, run.agent_id, run.model);
    let _ = writeln!(text, "- Rounds: {}\n- Iterations: {}", run.rounds, run.iterations);
    let _ = writeln!(text, "- Tokens: {} in, {} out\n- Cost: {cost}", usage.input_tokens, usage.output_tokens);
    for (label, ids) in [("cited", &run.cited_memory_ids), ("stored", &run.stored_memory_ids)] {
        if !ids.is_empty() {
            let _ = writeln!(text, "- Memories {label}: {}", ids.join(", "));
        }
    }
    if !run.sources.is_empty() {
        text.push_str("\n## Sources\n\n");
        for source in &run.sources {
            let _ = writeln!(text, "- {} <{}>", source.title, source.url);
        }
    }
    text
}

fn error(run: &Run) -> String {
    let failure = run.failure.clone().unwrap_or_default();
    format!("# {}\n\n{}\n", failure.reason().as_str_name(), failure.message)
}
