//! Reading memories with their provenance, and listing them.

use std::collections::HashMap;

use legwork_common::{
    Error, Owner, Result,
    db::{Query, Row, sql},
    page::Page,
};
use legwork_proto::{
    memory::{Memory, Provenance, list_sources_response::Source, memory::State},
    time::now_micros,
};
use prost::Message;

use super::{Store, record::state_at, scope_end, scoped, unscoped};

/// With the largest content, one memory still fits a page.
const MAX_PROVENANCE_BYTES: usize = 2 << 20;

/// How much of a memory's provenance to read.
#[derive(Clone, Copy)]
pub enum Detail {
    Brief = 10,
    Full = 100_000,
}

/// Which memories to list. Empty and unspecified fields do not filter.
#[derive(Debug)]
pub struct Listing {
    pub state: State,
    pub source: String,
    pub run_id: String,
    pub oldest_first: bool,
}

pub(super) fn origin(row: &Row) -> Result<Provenance> {
    Ok(Provenance {
        task_id: row.get("task_id")?,
        run_id: unscoped(row.get("run")?).to_owned(),
        agent_id: row.get("agent_id")?,
        source: unscoped(row.get("source")?).to_owned(),
        position: row.get("place")?,
        supersedes: unscoped(row.get("supersedes")?).to_owned(),
        retracted: row.get("retracted")?,
    })
}

impl Store {
    pub async fn get(&self, owner: &Owner, id: &str, detail: Detail) -> Result<Memory> {
        self.get_many(owner, &[id], detail).await?.remove(id).ok_or_else(|| Error::not_found("memory", id))
    }

    /// Those of these memories that exist, by id. One statement reads them, so each agrees with its provenance.
    pub async fn get_many(&self, owner: &Owner, ids: &[&str], detail: Detail) -> Result<HashMap<String, Memory>> {
        let query = sql("SELECT o.*, CASE WHEN o.ordinal =
                (SELECT ordinal FROM memory_origins WHERE memory = batch.key ORDER BY ordinal LIMIT 1)
                THEN (SELECT record FROM memories WHERE memories.key = batch.key) END AS record
            FROM batch CROSS JOIN memory_origins o
            WHERE o.memory = batch.key AND o.ordinal < coalesce(
                (SELECT ordinal FROM memory_origins WHERE memory = batch.key ORDER BY ordinal LIMIT 1 OFFSET $1),
                9223372036854775807)
            ORDER BY o.ordinal");
        let keys: Vec<_> = ids.iter().map(|id| [scoped(owner, id).into()]).collect();
        let now = now_micros();
        let mut memories = HashMap::new();
        for row in query.bind(detail as i64).batch("key", keys).all(&self.db).await? {
            if let Some(record) = row.get::<Option<&[u8]>>("record")? {
                let mut memory = Memory::decode(record)?;
                memory.set_state(state_at(&memory, now));
                memories.insert(memory.id.clone(), memory);
            }
            if let Some(memory) = memories.get_mut(unscoped(row.get("memory")?)) {
                memory.provenance.push(origin(&row)?);
            }
        }
        memories.values_mut().for_each(sum_up_provenance);
        Ok(memories)
    }

    pub async fn list(&self, owner: &Owner, listing: &Listing, page: &Page) -> Result<(Vec<Memory>, String)> {
        let after = page.after.as_deref().map(str::parse::<i64>).transpose().map_err(|_| Page::bad_token())?;
        let source = (!listing.source.is_empty()).then(|| scoped(owner, &listing.source));
        let run = (!listing.run_id.is_empty()).then(|| scoped(owner, &listing.run_id));
        let query = sql("SELECT key, added FROM memories WHERE record IS NOT NULL")
            .filter(" AND owner = $?", (source.is_none() && run.is_none()).then_some(owner))
            .filter(" AND key IN (SELECT memory FROM memory_origins WHERE source = $?)", source)
            .filter(" AND key IN (SELECT memory FROM memory_origins WHERE run = $? AND run <> '')", run);
        let stored_as = |query: Query, state: State| query.push_with(" AND state = $?", state as i64);
        let now = now_micros();
        let query = match listing.state {
            State::Unspecified => query,
            State::Active => stored_as(query, State::Active).push_with(" AND coalesce(expire_time > $?, TRUE)", now),
            State::Expired => stored_as(query, State::Active).push_with(" AND expire_time <= $?", now),
            state => stored_as(query, state),
        };
        let query = match listing.oldest_first {
            true => query.filter(" AND added > $?", after).push(" ORDER BY added"),
            false => query.filter(" AND added < $?", after).push(" ORDER BY added DESC"),
        };
        let rows = query.push_with(" LIMIT $?", page.limit()).all(&self.db).await?;
        let ids = rows.iter().map(|row| Ok(unscoped(row.get("key")?))).collect::<Result<Vec<_>>>()?;
        let added = rows.iter().map(|row| row.get::<i64>("added")).collect::<Result<Vec<_>>>()?;
        let added: HashMap<_, _> = ids.iter().copied().zip(added).collect();

        // One that was erased since the first query holds its place until the page is cut, so that the list goes on.
        let mut found = self.get_many(owner, &ids, Detail::Full).await?;
        let memory = |id: &&str| found.remove(*id).unwrap_or(Memory { id: (*id).to_owned(), ..Memory::default() });
        let (mut memories, token) =
            page.finish(ids.iter().map(memory).collect(), |memory| added[memory.id.as_str()].to_string());
        memories.retain(|memory| !memory.content.is_empty());
        Ok((memories, token))
    }

    pub async fn sources(&self, owner: &Owner, prefix: &str, page: &Page) -> Result<(Vec<Source>, String)> {
        let start = scoped(owner, prefix);
        let end = if prefix.is_empty() { scope_end(owner) } else { format!("{start}{}", char::MAX) };
        let query = sql("SELECT source, count(DISTINCT memory) AS memories FROM memory_origins
            WHERE source >= $1 AND source < $2 AND source <> $3 GROUP BY source ORDER BY source LIMIT $4");
        let after = scoped(owner, page.above());
        let query = query.bind(start.max(after.clone())).bind(end).bind(after).bind(page.limit());
        let source =
            |row: &Row| Ok(Source { name: unscoped(row.get("source")?).to_owned(), memories: row.get("memories")? });
        let sources = query.all(&self.db).await?.iter().map(source).collect::<Result<_>>()?;
        Ok(page.finish(sources, |source| source.name.clone()))
    }
}

fn sum_up_provenance(memory: &mut Memory) {
    let origins = &mut memory.provenance;
    memory.source = origins.first().map(|origin| origin.source.clone()).unwrap_or_default();
    memory.supersedes =
        origins.iter().map(|origin| &origin.supersedes).find(|id| !id.is_empty()).cloned().unwrap_or_default();
    let mut bytes = 0;
    origins.retain(|origin| {
        bytes += origin.encoded_len() + 3;
        bytes <= MAX_PROVENANCE_BYTES
    });
}
