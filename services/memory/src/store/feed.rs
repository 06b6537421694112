//! What the background work reads and writes: the changes that indexes follow, and pending vectors.

use std::ops::Range;

use legwork_common::{
    Error, Owner, Result,
    db::{Row, sql},
};
use legwork_proto::memory::{Memory, memory::State};

use super::{Store, scoped, searchable_text, unscoped};

/// How long a model keeps the right to replace other models' vectors after it last used it.
const CLAIM_MICROS: i64 = 60_000_000;

/// Where an owner's change sequence stands. The default is an owner with no memories.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Head {
    pub generation: i64,
    pub sequence: i64,
}

/// A memory's latest version.
pub struct Change {
    pub id: String,
    pub sequence: i64,
    /// `None` if it is erased, superseded or retracted.
    pub memory: Option<Memory>,
    pub places: Vec<Place>,
    /// Only those of the model that was asked for.
    pub vectors: Option<Vec<u8>>,
}

/// Where a memory stands in one of its sources.
pub struct Place {
    pub source: String,
    pub run_id: String,
    pub position: i64,
}

/// A memory that has no vectors from the current model.
pub struct Pending {
    pub owner: Owner,
    pub text: String,
    id: String,
    changed: i64,
}

impl Store {
    pub async fn head(&self, owner: &Owner) -> Result<Head> {
        let query = sql("SELECT generation, sequence FROM memory_owners WHERE owner = $1").bind(owner);
        let Some(row) = query.optional(&self.db).await? else { return Ok(Head::default()) };
        Ok(Head { generation: row.get("generation")?, sequence: row.get("sequence")? })
    }

    /// The next changes after `sequence`, in order. A memory that changes again meanwhile moves to a later page.
    pub async fn changes(
        &self,
        owner: &Owner,
        sequence: i64,
        model: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Change>> {
        // Places come as lines, so that one statement sees a memory and its origins at the same moment.
        let query = sql("SELECT key, changed, CASE WHEN state = $5 THEN record END AS record,
                CASE WHEN embedder = $3 THEN vectors END AS vectors,
                (SELECT string_agg(place || ' ' || run || ' ' || source, '\n') FROM memory_origins
                    WHERE memory = memories.key) AS places
            FROM memories WHERE owner = $1 AND changed > $2 ORDER BY changed LIMIT $4");
        let query = query.bind(owner).bind(sequence).bind(model).bind(limit as i64).bind(State::Active as i64);
        query.all(&self.db).await?.iter().map(change).collect()
    }

    /// Memories of any owner that have no vectors, newest first: whoever just stored one is waiting for it.
    pub async fn unembedded(&self, limit: usize) -> Result<Vec<Pending>> {
        let query = sql("SELECT owner, changed, record FROM memories WHERE embedder = ''
            ORDER BY create_time DESC LIMIT $1");
        query.bind(limit as i64).all(&self.db).await?.iter().map(pending).collect()
    }

    /// Memories with another model's vectors, unless a replica with another model is claiming them.
    pub async fn embedded_otherwise(&self, model: &str, limit: usize) -> Result<Vec<Pending>> {
        for text in [
            "SELECT owner, changed, record FROM memories WHERE embedder > '' AND embedder < $1
                ORDER BY embedder LIMIT $2",
            "SELECT owner, changed, record FROM memories WHERE embedder > $1 ORDER BY embedder LIMIT $2",
        ] {
            let rows = sql(text).bind(model).bind(limit as i64).all(&self.db).await?;
            if !rows.is_empty() && self.claim_vectors(model, false).await? {
                return rows.iter().map(pending).collect();
            }
        }
        Ok(Vec::new())
    }

    /// A replica that starts takes the claim by force: its setting is the operator's latest word.
    pub async fn claim_vectors(&self, model: &str, force: bool) -> Result<bool> {
        let claim = sql("UPDATE memory_embedder SET embedder = $1, claim_time = {now}
            WHERE $2 OR embedder = $1 OR claim_time < {now} - $3");
        Ok(claim.bind(model).bind(force).bind(CLAIM_MICROS).execute(&self.db).await? > 0)
    }

    /// Saves the vectors of one owner's memories. Those that changed since they were read stay pending.
    pub async fn save_vectors(&self, owner: &Owner, model: &str, done: &[(Pending, Vec<u8>)]) -> Result<()> {
        let mut writer = self.write(owner).await?;
        let mut rows = Vec::new();
        for (pending, vectors) in done {
            let change = writer.next_change();
            rows.push([scoped(owner, &pending.id).into(), pending.changed.into(), change.into(), vectors[..].into()]);
        }
        let save = sql("UPDATE memories SET changed = batch.changed, embedder = $1, vectors = batch.vectors
            FROM batch WHERE memories.key = batch.key AND memories.changed = batch.seen");
        if save.bind(model).batch("key, seen, changed, vectors", rows).execute(&mut writer.tx).await? > 0 {
            writer.commit().await?;
        }
        Ok(())
    }

    /// The first of these changes whose memory still waits for vectors.
    pub async fn first_unembedded(&self, owner: &Owner, changes: &Range<i64>) -> Result<Option<i64>> {
        // The empty length keeps the planner off the index of every owner's pending vectors.
        let query = sql("SELECT changed FROM memories WHERE owner = $1 AND changed >= $2 AND changed < $3
            AND length(embedder) = 0 ORDER BY changed LIMIT 1");
        let row = query.bind(owner).bind(changes.start).bind(changes.end).optional(&self.db).await?;
        row.map(|row| row.get("changed")).transpose()
    }
}

fn change(row: &Row) -> Result<Change> {
    let place = |line: &str| {
        let (position, rest) = line.split_once(' ')?;
        let (run, source) = rest.split_once(' ')?;
        Some(Place { source: unscoped(source).into(), run_id: unscoped(run).into(), position: position.parse().ok()? })
    };
    let places = row.get::<Option<&str>>("places")?.unwrap_or_default().lines().map(place).collect::<Option<_>>();
    Ok(Change {
        id: unscoped(row.get("key")?).to_owned(),
        sequence: row.get("changed")?,
        memory: row.get::<Option<&[u8]>>("record")?.map(prost::Message::decode).transpose()?,
        places: places.ok_or_else(|| Error::internal("a memory's origins are damaged"))?,
        vectors: row.get("vectors")?,
    })
}

fn pending(row: &Row) -> Result<Pending> {
    let memory: Memory = row.message("record")?;
    let text = searchable_text(&memory).into_owned();
    Ok(Pending { owner: row.owner()?, text, id: memory.id, changed: row.get("changed")? })
}
