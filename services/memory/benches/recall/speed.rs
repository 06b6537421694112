//! Recall's latency as a client sees it, one call at a time.

use std::{fs, path::Path, time::Instant};

use anyhow::{Result, ensure};
use legwork_common::db::{Db, Location, sql};
use legwork_memory::DEFAULT_MODEL;
use legwork_proto::{
    client::Client,
    memory::{Finding, Memory},
};

use crate::{
    data::{self, Query},
    measure,
    server::Server,
};

const ROUNDS: usize = 3;

async fn latency(client: &Client, queries: &[Query]) -> Result<String> {
    let mut times = Vec::new();
    for Query { query, .. } in queries.iter().cycle().take(ROUNDS * queries.len()) {
        let started = Instant::now();
        measure::recall(client, query).await?;
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(format!("median {:.2} ms, p99 {:.2} ms", times[times.len() / 2], times[times.len() * 99 / 100]))
}

/// On the LoCoMo conversation that is nearest to 600 memories, as `peers.py` chooses it.
pub async fn small(folder: &Path) -> Result<()> {
    let mut corpora = data::locomo()?;
    corpora.sort_by_key(|corpus| corpus.findings.len().abs_diff(600));
    let server = Server::start(&folder.join("locomo"), DEFAULT_MODEL).await?;
    let client = server.client.for_owner(&corpora[0].name)?;
    let count = measure::store(&client, &corpora[0].findings).await?.len();
    measure::wait_for_vectors(&client).await?;
    let latency = latency(&client, &corpora[0].queries).await?;
    println!("{count} memories: {latency}, {}", server.resident_memory().unwrap_or_default());
    server.stop().await
}

/// On `count` numbered copies of SciFact's sentences, asked for its claims.
pub async fn large(folder: &Path, count: usize) -> Result<()> {
    let [sentences, _] = data::scifact()?;
    let own = folder.join(count.to_string());
    if !own.exists() {
        let partial = own.with_extension("partial");
        copy_store(&folder.join(&sentences.name), &partial, count).await?;
        fs::rename(partial, &own)?;
    }
    let started = Instant::now();
    let server = Server::start(&own, DEFAULT_MODEL).await?;
    let client = server.client.for_owner("large")?;
    measure::recall(&client, &sentences.queries[0].query).await?;
    let first = started.elapsed().as_secs_f64();
    measure::wait_for_vectors(&client).await?;
    let (latency, memory) = (latency(&client, &sentences.queries).await?, server.resident_memory().unwrap_or_default());
    println!("{count} memories: {latency}, {memory}, first recall {first:.1} s after the start");
    server.stop().await
}

/// Stores the copies through gRPC, then gives each its original's vectors in SQL, which saves hours of embedding.
async fn copy_store(from: &Path, to: &Path, count: usize) -> Result<()> {
    ensure!(from.exists(), "run the `scifact` part first");
    let open = async |folder: &Path| Db::open(&Location::Folder(folder.into()), &legwork_migrations::MEMORY).await;
    let originals = sql("SELECT record, embedder, vectors FROM memories WHERE vectors IS NOT NULL ORDER BY added");
    let originals = originals.all(&open(from).await?).await?;
    let copy = |number: usize| {
        let content = originals[number % originals.len()].message::<Memory>("record")?.content;
        let content = format!("{content} ({})", number / originals.len());
        Ok(Finding { content, source: (number / 10).to_string(), ..Finding::default() })
    };
    let findings = (0..count).map(copy).collect::<Result<Vec<_>>>()?;
    let (server, started) = (Server::start(to, "none").await?, Instant::now());
    let ids = measure::store(&server.client.for_owner("large")?, &findings).await?;
    println!(
        "{count} memories: stored at {:.0} a second, not embedded",
        count as f64 / started.elapsed().as_secs_f64()
    );
    server.stop().await?;

    let db = open(to).await?;
    for ids in ids.chunks(originals.len()) {
        let mut rows = Vec::new();
        for (id, original) in ids.iter().zip(&originals) {
            let (embedder, vectors) = (original.get::<&str>("embedder")?, original.get::<&[u8]>("vectors")?);
            rows.push([format!("large/{id}").into(), embedder.into(), vectors.into()]);
        }
        let fill = sql("UPDATE memories SET embedder = batch.embedder, vectors = batch.vectors FROM batch
            WHERE memories.key = batch.key");
        let mut tx = db.begin().await?;
        fill.batch("key, embedder, vectors", rows).execute(&mut tx).await?;
        tx.commit().await?;
    }
    db.close().await;
    Ok(())
}
