//! The public data sets, as stores of findings with labelled queries.

use std::{collections::HashMap, env, fs, path::PathBuf};

use anyhow::{Context, Result};
use legwork_proto::{memory::Finding, time};
use serde::{Deserialize, de::DeserializeOwned};

/// One owner's memories, and what to ask of them.
pub struct Corpus {
    pub name: String,
    pub findings: Vec<Finding>,
    pub queries: Vec<Query>,
}

#[derive(Deserialize)]
pub struct Query {
    pub query: String,
    /// Indexes into the corpus's findings.
    pub relevant: Vec<usize>,
}

#[derive(Deserialize)]
struct Conversation {
    id: String,
    memories: Vec<Turn>,
    queries: Vec<Query>,
}

#[derive(Deserialize)]
struct Turn {
    content: String,
    source: String,
    event_time: jiff::Timestamp,
}

#[derive(Deserialize)]
struct Paper {
    doc_id: u64,
    title: String,
    #[serde(rename = "abstract")]
    sentences: Vec<String>,
}

#[derive(Deserialize)]
struct Claim {
    claim: String,
    cited_doc_ids: Vec<u64>,
    evidence: HashMap<u64, Vec<usize>>,
}

fn lines<T: DeserializeOwned>(file: &str) -> Result<Vec<T>> {
    let path =
        PathBuf::from(env::var("LEGWORK_TEST_DATA").context("set LEGWORK_TEST_DATA to the data's folder")?).join(file);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    text.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

/// A store for each conversation, with a memory for each turn.
pub fn locomo() -> Result<Vec<Corpus>> {
    let finding = |Turn { content, source, event_time }| Finding {
        content,
        source,
        event_time: Some(time::from_jiff(event_time)),
        ..Finding::default()
    };
    let corpus = |Conversation { id, memories, queries }| Corpus {
        name: id,
        findings: memories.into_iter().map(finding).collect(),
        queries,
    };
    Ok(lines("locomo/stores.jsonl")?.into_iter().map(corpus).collect())
}

/// A memory for each sentence, asked for the claims' evidence; and one for each abstract, asked for the cited papers.
pub fn scifact() -> Result<[Corpus; 2]> {
    let empty = |name: &str| Corpus { name: name.into(), findings: Vec::new(), queries: Vec::new() };
    let (mut sentences, mut abstracts) = (empty("sentences"), empty("abstracts"));
    let (mut sentence_at, mut abstract_at) = (HashMap::new(), HashMap::new());
    for paper in lines::<Paper>("scifact/corpus.jsonl")? {
        let finding = |content: &str| Finding {
            content: legwork_common::text::head(content, 8_000).into(),
            source: paper.doc_id.to_string(),
            ..Finding::default()
        };
        abstract_at.insert(paper.doc_id, abstracts.findings.len());
        abstracts.findings.push(finding(&format!("{} {}", paper.title, paper.sentences.join(" "))));
        for (number, sentence) in paper.sentences.iter().enumerate().filter(|(_, text)| !text.trim().is_empty()) {
            sentence_at.insert((paper.doc_id, number), sentences.findings.len());
            sentences.findings.push(finding(sentence));
        }
    }
    for Claim { claim, cited_doc_ids, evidence } in lines("scifact/claims_dev.jsonl")? {
        let places = evidence.iter().flat_map(|(&paper, numbers)| numbers.iter().map(move |&number| (paper, number)));
        let relevant: Vec<_> = places.map(|place| sentence_at[&place]).collect();
        if !relevant.is_empty() {
            sentences.queries.push(Query { query: claim.clone(), relevant });
        }
        abstracts
            .queries
            .push(Query { query: claim, relevant: cited_doc_ids.iter().map(|id| abstract_at[id]).collect() });
    }
    Ok([sentences, abstracts])
}
