//! Loading a corpus through gRPC, and scoring what recall finds in it.

use std::{collections::HashSet, time::Duration};

use anyhow::{Result, ensure};
use legwork_proto::{
    client::Client,
    memory::{memory_status::EmbedderState, *},
};

use super::data::{Corpus, Query};

/// Returns the findings' ids. Ones that are stored already cost no embedding.
pub async fn store(client: &Client, findings: &[Finding]) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for batch in findings.chunks(1_000) {
        let request = BatchStoreFindingsRequest { findings: batch.to_vec(), validate_only: false };
        let results = client.memory().batch_store_findings(request).await?.into_inner().results;
        ids.extend(results.into_iter().map(|result| result.id));
    }
    Ok(ids)
}

pub async fn wait_for_vectors(client: &Client) -> Result<()> {
    loop {
        let status = client.memory().get_memory_status(GetMemoryStatusRequest {}).await?.into_inner();
        ensure!(status.embedder_state() != EmbedderState::Unavailable, "{}", status.embedder_error);
        if status.embedder_state() != EmbedderState::Loading && status.pending_vectors == 0 {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// The ids of the first ten hits.
pub async fn recall(client: &Client, query: &str) -> Result<Vec<String>> {
    let request = RecallRequest { query: query.into(), ..RecallRequest::default() };
    let hits = client.memory().recall(request).await?.into_inner().hits;
    Ok(hits.into_iter().filter_map(|hit| Some(hit.memory?.id)).collect())
}

/// R@10: the mean share of a query's evidence among its hits, in percent. Each corpus is an owner.
pub async fn recall_at_ten(service: &Client, corpora: &[Corpus]) -> Result<f64> {
    let mut shares = Vec::new();
    for corpus in corpora {
        let client = service.for_owner(&corpus.name)?;
        let ids = store(&client, &corpus.findings).await?;
        wait_for_vectors(&client).await?;
        for Query { query, relevant } in &corpus.queries {
            let wanted: HashSet<_> = relevant.iter().map(|&index| &ids[index]).collect();
            let found = recall(&client, query).await?.iter().filter(|id| wanted.contains(id)).count();
            shares.push(found as f64 / wanted.len() as f64);
        }
    }
    Ok(100.0 * shares.iter().sum::<f64>() / shares.len() as f64)
}

/// The percentage of these queries for which the corpora's stores return nothing.
pub async fn unanswered(service: &Client, corpora: &[Corpus], queries: &[Query]) -> Result<f64> {
    let mut empty = 0;
    for corpus in corpora {
        for Query { query, .. } in queries {
            empty += usize::from(recall(&service.for_owner(&corpus.name)?, query).await?.is_empty());
        }
    }
    Ok(100.0 * empty as f64 / (corpora.len() * queries.len()) as f64)
}
