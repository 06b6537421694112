//! Storing findings and importing memories: duplicates, supersession and places in a source.

use std::collections::{BTreeSet, HashMap};

use legwork_common::{Error, Owner, Result, db::sql};
use legwork_proto::memory::{Provenance, StoreResult, memory::State};

use super::{
    Draft, Store, Written,
    record::{absorb, state_at},
    scoped, unscoped,
    writer::Writer,
};

/// Makes a store take effect once.
pub struct Once {
    pub id: String,
    /// Of the whole request.
    pub digest: Vec<u8>,
}

impl Store {
    pub async fn add(&self, owner: &Owner, drafts: Vec<Draft>) -> Result<Written> {
        let mut writer = self.write(owner).await?;
        let results = writer.add_all(drafts).await?;
        Ok(Written { results, changes: writer.commit().await? })
    }

    pub async fn add_once(&self, owner: &Owner, draft: Draft, once: Option<Once>) -> Result<Written> {
        let Some(Once { id, digest }) = once else { return self.add(owner, vec![draft]).await };
        let key = scoped(owner, &id);
        let mut writer = self.write(owner).await?;
        let earlier = sql("SELECT digest, memory, duplicate FROM memory_requests WHERE key = $1").bind(&key);
        if let Some(row) = earlier.optional(&mut writer.tx).await? {
            if row.get::<Option<&[u8]>>("digest")?.is_some_and(|earlier| earlier != digest) {
                return Err(Error::invalid("request_id", "was used for another finding; use a new one"));
            }
            let result = StoreResult { id: unscoped(row.get("memory")?).to_owned(), duplicate: row.get("duplicate")? };
            return Ok(Written { results: vec![result], changes: 0..0 });
        }
        let results = writer.add_all(vec![draft]).await?;
        let note = sql("INSERT INTO memory_requests (key, digest, memory, duplicate) VALUES ($1, $2, $3, $4)");
        let note = note.bind(key).bind(digest).bind(scoped(owner, &results[0].id)).bind(results[0].duplicate);
        note.execute(&mut writer.tx).await?;
        Ok(Written { results, changes: writer.commit().await? })
    }

    /// States are taken as given, so a link to a superseded memory retires nothing.
    pub async fn import(&self, owner: &Owner, mut drafts: Vec<Draft>) -> Result<Written> {
        let mut writer = self.write(owner).await?;
        writer.load(&drafts.iter().map(|draft| draft.memory.id.clone()).collect::<Vec<_>>()).await?;
        writer.load_twins(drafts.iter().map(|draft| draft.fingerprint).collect()).await?;
        writer.assign_places(&mut drafts).await?;
        let mut results = Vec::new();
        for draft in drafts {
            let id = draft.memory.id.clone();
            let state = state_at(&draft.memory, writer.now);
            results.push(match writer.fingerprint(&id) {
                Some(held) if held == draft.fingerprint => StoreResult { id, duplicate: true },
                Some(_) => {
                    return Err(Error::AlreadyExists(format!(
                        "the memory {id} exists and says something else; delete it, or import this one without its id"
                    )));
                }
                // Retired memories with ids of their own are history, in which one fact may stand twice.
                None if state != State::Active && !id.is_empty() => writer.put(draft, None)?,
                None => {
                    let twin = writer.twin_in(state, &draft.fingerprint);
                    writer.put(draft, twin)?
                }
            });
        }
        Ok(Written { results, changes: writer.commit().await? })
    }
}

impl Writer<'_> {
    async fn add_all(&mut self, mut drafts: Vec<Draft>) -> Result<Vec<StoreResult>> {
        self.prepare(&drafts).await?;
        self.assign_places(&mut drafts).await?;
        drafts.into_iter().map(|draft| self.add(draft)).collect()
    }

    /// Loads what these drafts may repeat or supersede, and refuses a supersession that is not allowed.
    pub(super) async fn prepare(&mut self, drafts: &[Draft]) -> Result<()> {
        self.load_twins(drafts.iter().map(|draft| draft.fingerprint).collect()).await?;
        let origins = drafts.iter().flat_map(|draft| &draft.origins);
        let links: Vec<_> = origins.filter(|origin| !origin.supersedes.is_empty()).collect();
        let targets: Vec<_> = links.iter().map(|origin| origin.supersedes.clone()).collect();
        self.load(&targets).await?;
        let by_client = "SELECT key FROM batch
            WHERE (SELECT 1 FROM memory_origins WHERE memory = batch.key AND run = '' LIMIT 1) = 1";
        let by_client = self.those(&targets, by_client).await?;
        for origin in links {
            let target = &self.memory(&origin.supersedes)?.id;
            if !origin.run_id.is_empty() && by_client.contains(target) {
                return Err(Error::precondition(
                    "NOT_AN_AGENTS_MEMORY",
                    format!(
                        "an agent may supersede only what agents stored, and {target} is not; leave out supersedes"
                    ),
                ));
            }
        }
        Ok(())
    }

    /// Puts each origin that has no position at the end of its source.
    async fn assign_places(&mut self, drafts: &mut [Draft]) -> Result<()> {
        let origins = drafts.iter().flat_map(|draft| &draft.origins).filter(|origin| !origin.source.is_empty());
        let sources: BTreeSet<_> = origins.map(|origin| scoped(self.owner, &origin.source)).collect();
        let query = sql("SELECT name, coalesce(
            (SELECT place FROM memory_origins WHERE source = name ORDER BY place DESC LIMIT 1), 0) AS last FROM batch");
        let mut last = HashMap::new();
        for row in query.batch("name", sources.into_iter().map(|source| [source.into()])).all(&mut self.tx).await? {
            last.insert(unscoped(row.get("name")?).to_owned(), row.get::<i64>("last")?);
        }
        for origin in drafts.iter_mut().flat_map(|draft| &mut draft.origins) {
            if let Some(last) = last.get_mut(&origin.source) {
                if origin.position == 0 {
                    origin.position = *last + 1;
                }
                *last = origin.position.max(*last);
            }
        }
        Ok(())
    }

    /// Stores a prepared draft, and retires what it supersedes.
    pub(super) fn add(&mut self, mut draft: Draft) -> Result<StoreResult> {
        let twin = self.twin_in(State::Active, &draft.fingerprint);
        self.supersede(&mut draft.origins, twin.as_ref())?;
        self.put(draft, twin)
    }

    /// Retires what these origins supersede. A link from the memory `own` to itself is dropped.
    pub(super) fn supersede(&mut self, origins: &mut [Provenance], own: Option<&String>) -> Result<()> {
        for origin in origins.iter_mut().filter(|origin| !origin.supersedes.is_empty()) {
            if own == Some(&origin.supersedes) {
                origin.supersedes.clear();
            } else if self.memory(&origin.supersedes)?.state() == State::Active {
                self.edit(&origin.supersedes)?.set_state(State::Superseded);
            }
        }
        Ok(())
    }

    fn put(&mut self, mut draft: Draft, twin: Option<String>) -> Result<StoreResult> {
        let result = match twin {
            Some(id) => {
                let memory = self.edit(&id)?;
                // An agent cannot name an expiry, so its repeat says nothing about one.
                if draft.origins.iter().all(|origin| !origin.run_id.is_empty()) {
                    draft.memory.expire_time = draft.memory.expire_time.or(memory.expire_time);
                }
                absorb(memory, draft.memory);
                StoreResult { id, duplicate: true }
            }
            None => StoreResult { id: self.create(draft.memory, draft.fingerprint)?, duplicate: false },
        };
        draft.origins.into_iter().try_for_each(|origin| self.add_origin(&result.id, origin))?;
        Ok(result)
    }
}
