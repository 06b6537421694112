//! Memories as JSON Lines: what `memory export` writes, or findings that a user lists.

use std::{io::Write, path::Path};

use anyhow::{Context, anyhow, bail};
use futures::TryStreamExt;
use legwork_proto::{
    client::Client,
    json::{from_json, to_json},
    memory::{BatchStoreFindingsRequest, Finding, ImportMemoriesRequest, ListMemoriesRequest, Memory, StoreResult},
};
use prost::Message;
use serde_json::Value;
use tonic::Status;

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

/// Read in full before anything is stored.
pub struct JsonLines {
    name: String,
    batches: Vec<Batch>,
}

/// Neighbouring lines of one kind, so only one of the two lists has entries.
#[derive(Default)]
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
        for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
            let record = parse(text).map_err(|error| Exit::Invalid.because(format!("{name}: line {line}: {error}")))?;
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
        Ok(Self { name, batches })
    }

    pub async fn import(self, client: &Client, imported: &mut Imported) -> anyhow::Result<()> {
        let bar = progress_bar("Loading memories", self.batches.iter().map(|batch| batch.lines.len() as u64).sum());
        for Batch { lines, findings, exported, .. } in self.batches {
            let results = store(client, findings, exported).await.map_err(|status| {
                let line = index_in(status.message()).and_then(|index| lines.get(index));
                let place = line.map(|line| format!(": line {line}")).unwrap_or_default();
                let kept = format!("nothing from line {} on was stored, and importing again is safe", lines[0]);
                anyhow!(status).context(format!("{}{place} ({kept})", self.name))
            })?;
            imported.memories += results.len();
            imported.known += results.iter().filter(|result| result.duplicate).count();
            bar.inc(lines.len() as u64);
        }
        imported.files += 1;
        Ok(())
    }
}

async fn store(client: &Client, findings: Vec<Finding>, memories: Vec<Memory>) -> Result<Vec<StoreResult>, Status> {
    Ok(if memories.is_empty() {
        client.memory().batch_store_findings(BatchStoreFindingsRequest { findings }).await?.into_inner().results
    } else {
        client.memory().import_memories(ImportMemoriesRequest { memories }).await?.into_inner().results
    })
}

/// The 17 of "findings[17].content is required".
fn index_in(message: &str) -> Option<usize> {
    message.split_once('[')?.1.split_once(']')?.0.parse().ok()
}

fn parse(line: &str) -> anyhow::Result<Record> {
    const FORM: &str = r#"each line must be one JSON object, such as {"content": "…"}"#;
    let value =
        serde_json::from_str(line).map_err(|error| anyhow!("column {} is not valid JSON; {FORM}", error.column()))?;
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
        return Ok(Record::Finding(from_json(fields.into())?));
    }
    fields.entry("importance").or_insert(DEFAULT_IMPORTANCE.into());
    Ok(Record::Exported(from_json(fields.into())?))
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
