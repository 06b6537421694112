//! Memories as JSON Lines: what `memory export` writes, or findings that a user lists.

use std::{io::Write, path::Path};

use anyhow::{Context, anyhow, bail};
use futures::TryStreamExt;
use legwork_proto::{
    client::Client,
    json::{from_json, to_json},
    memory::{BatchStoreFindingsRequest, Finding, ImportMemoriesRequest, ListMemoriesRequest, Memory, StoreResult},
};
use prost::{Message, Name};
use serde_json::{Map, Value, json};
use tonic::{Code, Status};

use super::Imported;
use crate::{
    commands::{paging::pages, values},
    exit::Exit,
    files,
    terminal::{harmless, progress_bar},
};

const BATCH: usize = 1_000;
const BATCH_BYTES: usize = legwork_proto::MAX_MESSAGE_BYTES / 2;
const DEFAULT_IMPORTANCE: f64 = 0.6;
const FORM: &str = r#"each line must be one JSON object, such as {"content": "…"}, or the whole file an array of them"#;
const FIELDS: &str = "content, summary, type, tags, importance, source, eventTime, expireTime and supersedes";

/// Read in full before anything is stored.
pub struct JsonLines {
    name: String,
    /// What the numbers in a batch count: lines, or the items of an array.
    unit: &'static str,
    batches: Vec<Batch>,
}

/// Neighbouring lines of one kind, so only one of the two lists has entries.
#[derive(Clone, Default)]
struct Batch {
    lines: Vec<usize>,
    bytes: usize,
    findings: Vec<Finding>,
    exported: Vec<Memory>,
}

enum Record {
    Finding(Finding),
    Exported(Memory),
}

pub fn is_named(path: &Path) -> bool {
    path == Path::new("-") || !path.is_dir() && files::has_extension(path, &["jsonl", "ndjson", "json"])
}

impl JsonLines {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let text = files::read_text(path).map_err(|error| Exit::Invalid.because(error))?;
        let mut batches = Vec::new();
        let mut batch = Batch::default();
        let (unit, values) = values_in(&text);
        for (line, value) in values {
            let record = value.and_then(parse);
            let record = record.map_err(|error| Exit::Invalid.because(format!("{name}: {unit} {line}: {error}")))?;
            let (bytes, other_kind) = match &record {
                Record::Finding(finding) => (finding.encoded_len(), !batch.exported.is_empty()),
                Record::Exported(memory) => (memory.encoded_len(), !batch.findings.is_empty()),
            };
            if other_kind || batch.lines.len() == BATCH || batch.bytes > BATCH_BYTES {
                batches.push(std::mem::take(&mut batch));
            }
            batch.lines.push(line);
            batch.bytes += bytes;
            match record {
                Record::Finding(finding) => batch.findings.push(finding),
                Record::Exported(memory) => batch.exported.push(memory),
            }
        }
        batches.extend(Some(batch).filter(|batch| !batch.lines.is_empty()));
        Ok(Self { name, unit, batches })
    }

    /// Has the server judge every line, so that a bad one is found before any is stored.
    pub async fn check(&self, client: &Client) -> anyhow::Result<()> {
        for batch in &self.batches {
            batch.clone().send(client, true).await.map_err(|status| self.locate(status, &batch.lines))?;
        }
        Ok(())
    }

    /// Turns "findings[17].content is required" into the file's line and "content is required".
    fn locate(&self, status: Status, lines: &[usize]) -> anyhow::Error {
        let located = || {
            let (index, problem) = status.message().split_once('[')?.1.split_once("].")?;
            Some(format!("{}: {} {}: {problem}", self.name, self.unit, lines.get(index.parse::<usize>().ok()?)?))
        };
        match located().filter(|_| status.code() == Code::InvalidArgument) {
            Some(message) => Exit::Invalid.because(message),
            None => anyhow!(status).context(self.name.clone()),
        }
    }

    pub async fn import(mut self, client: &Client, imported: &mut Imported) -> anyhow::Result<()> {
        let bar = progress_bar("Loading memories", self.batches.iter().map(|batch| batch.lines.len() as u64).sum());
        for batch in std::mem::take(&mut self.batches) {
            let lines = batch.lines.clone();
            let kept = || format!("nothing from {} {} on was stored, and importing again is safe", self.unit, lines[0]);
            let results =
                batch.send(client, false).await.map_err(|status| self.locate(status, &lines).context(kept()))?;
            imported.memories += results.len();
            imported.known += results.iter().filter(|result| result.duplicate).count();
            bar.inc(lines.len() as u64);
        }
        imported.files += 1;
        Ok(())
    }
}

impl Batch {
    async fn send(self, client: &Client, validate_only: bool) -> Result<Vec<StoreResult>, Status> {
        let (Self { findings, exported: memories, .. }, mut memory) = (self, client.memory());
        Ok(if memories.is_empty() {
            memory
                .batch_store_findings(BatchStoreFindingsRequest { findings, validate_only })
                .await?
                .into_inner()
                .results
        } else {
            memory.import_memories(ImportMemoriesRequest { memories, validate_only }).await?.into_inner().results
        })
    }
}

type Numbered<'a> = Box<dyn Iterator<Item = (usize, anyhow::Result<Value>)> + 'a>;

/// One array, as `memory list --json` prints it, or else a value on each line.
fn values_in(text: &str) -> (&'static str, Numbered<'_>) {
    if text.trim_start().starts_with('[') {
        return match serde_json::from_str::<Vec<Value>>(text) {
            Ok(items) => ("item", Box::new((1..).zip(items.into_iter().map(Ok)))),
            Err(error) => ("line", Box::new([(error.line(), Err(not_json(&error)))].into_iter())),
        };
    }
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    (
        "line",
        Box::new(lines.map(|(number, line)| (number, serde_json::from_str(line).map_err(|error| not_json(&error))))),
    )
}

fn not_json(error: &serde_json::Error) -> anyhow::Error {
    anyhow!("column {} is not valid JSON; {FORM}", error.column())
}

/// On failure each field is tried alone, since the decoder's errors do not name the field.
fn decode<M: Name + Default>(fields: Map<String, Value>) -> anyhow::Result<M> {
    let error = match from_json(fields.clone().into()) {
        Ok(message) => return Ok(message),
        Err(error) => error,
    };
    let alone = |(name, value): (String, Value)| Some((from_json::<M>(json!({ &name: value })).err()?, name));
    Err(match fields.into_iter().find_map(alone) {
        Some((_, name)) if name == "type" => anyhow!("type must be semantic, procedural or episodic"),
        Some((error, name)) if error.to_string().contains("field name") => {
            anyhow!("{name:?} is not a field; a finding has {FIELDS}")
        }
        Some((error, name)) => anyhow!("{name}: {error}"),
        None => error.into(),
    })
}

fn parse(value: Value) -> anyhow::Result<Record> {
    let Value::Object(mut fields) = value else { bail!(FORM) };
    fields.retain(|_, value| !value.is_null());
    for (name, value) in &mut fields {
        let Value::String(text) = value else { continue };
        match name.as_str() {
            "type" | "state" => text.make_ascii_uppercase(),
            "importance" if text.parse::<f64>().is_err() => bail!("importance must be a number from 0 to 1"),
            "eventTime" | "event_time" | "expireTime" | "expire_time" => {
                *text = values::time(text).map_err(|problem| anyhow!("{name}: {problem}"))?.to_string();
            }
            _ => {}
        }
    }
    if !fields.contains_key("id") {
        return Ok(Record::Finding(decode(fields)?));
    }
    fields.entry("importance").or_insert(DEFAULT_IMPORTANCE.into());
    Ok(Record::Exported(decode(fields)?))
}

/// Writes every memory, in any state, oldest first. Returns how many.
pub async fn export(client: &Client, mut output: impl Write) -> anyhow::Result<usize> {
    let request = ListMemoriesRequest { oldest_first: true, ..Default::default() };
    let mut memories = std::pin::pin!(pages!(client.memory(), list_memories, request, memories));
    let mut written = 0;
    while let Some(memory) = memories.try_next().await? {
        let mut line = to_json(&memory).with_context(|| format!("cannot export {}", memory.id))?;
        // Protobuf's JSON leaves a zero out, which would come back as the default.
        line["importance"] = memory.importance.into();
        writeln!(output, "{}", harmless(&line.to_string()))?;
        written += 1;
    }
    output.flush()?;
    Ok(written)
}
