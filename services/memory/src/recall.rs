//! A recall from start to end: embed the query, bring the index up to date, rank, and read the hits from SQL.

use std::time::Instant;

use legwork_common::{Owner, Result};
use legwork_proto::memory::{RecallResponse, memory::State, recall_response::Hit};
use prost::Message;

use crate::{
    blocking,
    embed::Embeddings,
    index::{Filter, Indexes},
    rank::{self, Question},
    store::{Detail, Store},
};

/// Leaves room under gRPC's default limit of 4 MiB.
const MAX_ANSWER_BYTES: usize = 4_000_000;

pub struct Query {
    pub text: String,
    pub limit: usize,
    pub max_characters: usize,
    pub filter: Filter,
}

pub async fn recall(
    store: &Store,
    indexes: &Indexes,
    embeddings: &Embeddings,
    owner: &Owner,
    Query { text, limit, max_characters, filter }: Query,
) -> Result<RecallResponse> {
    let started = Instant::now();
    let model = embeddings.model().await;
    let (meaning, index) = tokio::join!(embeddings.query(&text), indexes.current(owner, model.clone()));
    let index = index?;
    let mut notices = Vec::new();
    let meaning = meaning.map_err(|cause| notices.push(format!("Ranked by keywords alone: {cause}."))).ok();
    let ranking = blocking(move || {
        let index = index.read();
        let meaning = meaning.filter(|meaning| Some(&meaning.model) == index.model.as_ref());
        rank::rank(&index, &Question { text: &text, meaning, now: jiff::Timestamp::now() }, &filter, limit)
    })
    .await?;
    if ranking.without_vectors > 0 {
        let count = ranking.without_vectors;
        notices.push(format!("Memories that have no vector yet ({count}) were ranked by keywords alone."));
    }

    let ids: Vec<_> = ranking.hits.iter().map(|hit| &*hit.id).collect();
    let mut memories = store.get_many(owner, &ids, Detail::Brief).await?;
    let (mut hits, mut characters, mut bytes, mut left_out) = (Vec::new(), 0, 0, 0);
    for rank::Hit { id, score, reasons } in ranking.hits {
        let Some(memory) = memories.remove(&*id).filter(|memory| memory.state() == State::Active) else { continue };
        let length = memory.content.chars().count();
        let hit = Hit { memory: Some(memory), score: score.into(), reasons };
        if characters + length > max_characters || bytes + hit.encoded_len() > MAX_ANSWER_BYTES {
            left_out += 1;
            continue;
        }
        characters += length;
        bytes += hit.encoded_len();
        hits.push(hit);
    }
    if left_out > 0 {
        notices.push(format!("Hits that did not fit max_characters or 4 MB ({left_out}) were left out."));
    }
    metrics::histogram!("legwork_recall_seconds").record(started.elapsed());
    Ok(RecallResponse { hits, notice: notices.join(" ") })
}
