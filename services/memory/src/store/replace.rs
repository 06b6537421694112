//! Replacing a source's memories, changing only those that differ.

use std::collections::{HashMap, HashSet};

use legwork_common::{Owner, Result, db::sql};
use legwork_proto::memory::{Memory, StoreResult, memory::State};

use super::{Draft, Store, Written, record::absorb, scoped, searchable_text, writer::Writer};

/// One of the source's memories before the replacement.
struct Earlier {
    place: i64,
    /// Another source stored it too.
    shared: bool,
}

impl Store {
    /// Also returns how many memories were erased.
    pub async fn replace_source(&self, owner: &Owner, source: &str, drafts: Vec<Draft>) -> Result<(Written, usize)> {
        let source = scoped(owner, source);
        let mut writer = self.write(owner).await?;
        let earlier = writer.load_source(&source).await?;
        writer.prepare(&drafts).await?;

        let (mut results, mut moves, mut reworded) = (Vec::new(), Vec::new(), Vec::new());
        let mut placed = HashSet::new();
        for (place, mut draft) in (1..).zip(drafts) {
            draft.origins.iter_mut().for_each(|origin| origin.position = place);
            // Whatever its state, so that importing a file again does not bring back a passage that was superseded.
            let own = writer.twins(&draft.fingerprint).filter(|id| earlier.contains_key(*id) || placed.contains(*id));
            let Some(id) = own.min_by_key(|id| writer.state(id) != Some(State::Active)).cloned() else {
                let result = writer.add(draft)?;
                placed.insert(result.id.clone());
                results.push(result);
                continue;
            };
            writer.supersede(&mut draft.origins, Some(&id))?;
            for link in draft.origins.into_iter().filter(|origin| !origin.supersedes.is_empty()) {
                writer.add_origin(&id, link)?;
            }
            if placed.insert(id.clone()) {
                let old = writer.memory(&id)?;
                let new = revised(old, draft.memory, earlier[&id].shared);
                if searchable_text(&new) != searchable_text(old) {
                    reworded.push(id.clone());
                }
                if earlier[&id].place != place {
                    moves.push([scoped(owner, &id).into(), place.into(), source.as_str().into()]);
                }
                if new != *old || earlier[&id].place != place {
                    *writer.edit(&id)? = new;
                }
            }
            results.push(StoreResult { id, duplicate: true });
        }

        let relocate = sql("UPDATE memory_origins SET place = batch.place FROM batch
            WHERE memory = batch.key AND source = batch.name");
        relocate.batch("key, place, name", moves).execute(&mut writer.tx).await?;
        let unembed = sql("UPDATE memories SET embedder = '', vectors = NULL WHERE key IN (SELECT key FROM batch)");
        unembed.batch("key", writer.keys(&reworded)).execute(&mut writer.tx).await?;

        let gone = earlier.keys().filter(|id| !placed.contains(*id)).cloned();
        let (shared, unshared): (Vec<_>, Vec<_>) = gone.partition(|id| earlier[id].shared);
        for id in &shared {
            let leave = sql("DELETE FROM memory_origins WHERE memory = $1 AND source = $2");
            leave.bind(scoped(owner, id)).bind(&source).execute(&mut writer.tx).await?;
        }
        writer.retract_unsupported(&shared).await?;
        writer.erase(&unshared).await?;
        let changes = writer.commit().await?;
        if !unshared.is_empty() {
            self.db.scrub().await?;
        }
        Ok((Written { results, changes }, unshared.len()))
    }
}

/// A source has the last word on a memory that is its alone, and only adds to one that it shares.
fn revised(old: &Memory, new: Memory, shared: bool) -> Memory {
    if !shared {
        return Memory { id: old.id.clone(), state: old.state, create_time: old.create_time, ..new };
    }
    let mut merged = old.clone();
    absorb(&mut merged, new);
    merged
}

impl Writer<'_> {
    async fn load_source(&mut self, source: &str) -> Result<HashMap<String, Earlier>> {
        let query = sql("SELECT record, fingerprint, own.place,
                (SELECT 1 FROM memory_origins other WHERE other.memory = own.memory AND other.source <> own.source
                    LIMIT 1) IS NOT NULL AS shared
            FROM memory_origins own CROSS JOIN memories WHERE own.source = $1 AND key = own.memory");
        let rows = query.bind(source).all(&mut self.tx).await?;
        let earlier = |row| Ok((self.hold_row(row)?, Earlier { place: row.get("place")?, shared: row.get("shared")? }));
        rows.iter().map(earlier).collect()
    }
}
