//! Taking memories out of recall, putting them back, and erasing them.

use legwork_common::{Error, Owner, Result, db::sql};
use legwork_proto::{
    memory::{Provenance, RetractFindingsResponse, memory::State},
    time::to_micros,
};

use super::{Store, scope_end, scoped, unscoped, writer::Writer};

impl Store {
    pub async fn retract(&self, owner: &Owner, run_id: &str) -> Result<RetractFindingsResponse> {
        let mut writer = self.write(owner).await?;
        let mark = sql("UPDATE memory_origins SET retracted = TRUE WHERE run = $1 AND run <> '' AND NOT retracted
            RETURNING memory, supersedes");
        let (mut stored, mut superseded) = (Vec::new(), Vec::new());
        for row in mark.bind(scoped(owner, run_id)).all(&mut writer.tx).await? {
            stored.push(unscoped(row.get("memory")?).to_owned());
            superseded.push(unscoped(row.get("supersedes")?).to_owned());
        }
        if stored.is_empty() {
            return Ok(RetractFindingsResponse::default());
        }
        let superseded = writer.with_earlier_versions(&superseded).await?;
        writer.load(&[&stored[..], &superseded[..]].concat()).await?;
        let retracted = writer.retract_unsupported(&stored).await?;
        let restored = writer.bring_back(&superseded).await?;
        writer.commit().await?;
        Ok(RetractFindingsResponse { retracted, restored })
    }

    pub async fn restore(&self, owner: &Owner, id: &str) -> Result<()> {
        let mut writer = self.write(owner).await?;
        writer.load(&[id.to_owned()]).await?;
        let state = writer.memory(id)?.state();
        if writer.state(id) == Some(State::Active) {
            return Ok(());
        }
        if let Some(twin) = writer.active_twin(id).await? {
            let message = format!("the active memory {twin} says the same; use that one, or delete it first");
            return Err(Error::precondition("ALREADY_ACTIVE", message));
        }
        if state == State::Retracted {
            // Its runs stay retracted. From now on it stands on the owner's word.
            writer.add_origin(id, Provenance::default())?;
        }
        let now = writer.now;
        let memory = writer.edit(id)?;
        memory.set_state(State::Active);
        memory.expire_time.take_if(|time| to_micros(*time) <= now);
        writer.commit().await.map(drop)
    }

    pub async fn delete(&self, owner: &Owner, id: &str) -> Result<()> {
        let ids = [id.to_owned()];
        let mut writer = self.write(owner).await?;
        writer.load(&ids).await?;
        writer.memory(id)?;
        writer.erase(&ids).await?;
        writer.commit().await?;
        self.db.scrub().await
    }

    pub async fn purge(&self, owner: &Owner) -> Result<()> {
        let deletes = [
            "DELETE FROM memories WHERE key IN (SELECT key FROM memories WHERE key >= $1 AND key < $2 LIMIT 2000)",
            "DELETE FROM memory_origins WHERE memory IN (
                SELECT memory FROM memory_origins WHERE memory >= $1 AND memory < $2 LIMIT 2000)",
            "DELETE FROM memory_requests WHERE key IN (
                SELECT key FROM memory_requests WHERE key >= $1 AND key < $2 LIMIT 2000)",
        ];
        let delete = |text| sql(text).bind(scoped(owner, "")).bind(scope_end(owner));
        // In small commits, so that a purge which is cut off has less to do the next time.
        for text in deletes {
            self.db.drain(|| delete(text)).await?;
        }
        // What was stored meanwhile goes with the counter.
        let mut writer = self.write(owner).await?;
        for text in deletes {
            while delete(text).execute(&mut writer.tx).await? > 0 {}
        }
        sql("DELETE FROM memory_owners WHERE owner = $1").bind(owner).execute(&mut writer.tx).await?;
        writer.tx.commit().await?;
        self.db.scrub().await
    }
}

impl Writer<'_> {
    /// Of loaded memories whose origins changed, retracts those that no origin stands for any more, and counts them.
    pub(super) async fn retract_unsupported(&mut self, ids: &[String]) -> Result<i32> {
        let supported = "SELECT key FROM batch
            WHERE (SELECT 1 FROM memory_origins WHERE memory = batch.key AND NOT retracted LIMIT 1) = 1";
        let supported = self.those(ids, supported).await?;
        let mut count = 0;
        for id in ids {
            let memory = self.edit(id)?;
            if !supported.contains(id) && memory.state() != State::Retracted {
                memory.set_state(State::Retracted);
                count += 1;
            }
        }
        Ok(count)
    }

    /// These memories, and all that their retracted origins superseded in turn.
    async fn with_earlier_versions(&mut self, ids: &[String]) -> Result<Vec<String>> {
        let earlier = "SELECT key FROM (WITH RECURSIVE earlier (key) AS (
                SELECT memories.key FROM batch CROSS JOIN memories WHERE memories.key = batch.key
                UNION SELECT supersedes FROM earlier CROSS JOIN memory_origins
                WHERE memory = earlier.key AND retracted AND supersedes <> '')
            SELECT key FROM earlier) AS found";
        Ok(self.those(ids, earlier).await?.into_iter().collect())
    }

    /// Of these loaded memories, returns to recall those of which no later version stands, and counts them.
    async fn bring_back(&mut self, ids: &[String]) -> Result<i32> {
        let mut count = 0;
        for id in ids {
            if self.state(id) != Some(State::Superseded) || self.has_later_version(id).await? {
                continue;
            }
            count += 1;
            let Some(twin) = self.active_twin(id).await? else {
                self.edit(id)?.set_state(State::Active);
                continue;
            };
            // The fact was stored anew meanwhile. It stays one memory, with the origins of both behind it.
            let query = sql("SELECT * FROM memory_origins WHERE memory = $1 AND NOT retracted ORDER BY ordinal");
            for row in query.bind(scoped(self.owner, id)).all(&mut self.tx).await? {
                self.add_origin(&twin, super::read::origin(&row)?)?;
            }
        }
        Ok(count)
    }

    /// A retracted link in a chain of versions does not free the earlier ones from the later.
    async fn has_later_version(&mut self, id: &str) -> Result<bool> {
        let query = sql("SELECT memory FROM (WITH RECURSIVE later (memory, retracted) AS (
                SELECT memory, retracted FROM memory_origins WHERE supersedes = $1 AND supersedes <> ''
                UNION SELECT o.memory, o.retracted FROM later CROSS JOIN memory_origins o
                WHERE o.supersedes = later.memory AND o.supersedes <> '' AND o.memory <> $1)
            SELECT memory FROM later WHERE NOT retracted) AS found LIMIT 1");
        Ok(query.bind(scoped(self.owner, id)).optional(&mut self.tx).await?.is_some())
    }

    async fn active_twin(&mut self, id: &str) -> Result<Option<String>> {
        let Some(fingerprint) = self.fingerprint(id) else { return Ok(None) };
        self.load_twins(vec![fingerprint]).await?;
        Ok(self.twin_in(State::Active, &fingerprint))
    }

    /// Leaves tombstones, from which other replicas' indexes learn of it.
    pub(super) async fn erase(&mut self, ids: &[String]) -> Result<()> {
        for statement in [
            "DELETE FROM memory_origins WHERE memory IN (SELECT key FROM batch)",
            "UPDATE memory_requests SET digest = NULL WHERE memory IN (SELECT key FROM batch)",
        ] {
            sql(statement).batch("key", self.keys(ids)).execute(&mut self.tx).await?;
        }
        let mut rows = Vec::new();
        for id in ids {
            self.release(id);
            rows.push([scoped(self.owner, id).into(), self.next_change().into()]);
        }
        let bury = sql("UPDATE memories SET changed = batch.changed, state = NULL, create_time = NULL,
                expire_time = NULL, fingerprint = NULL, embedder = NULL, record = NULL, vectors = NULL
            FROM batch WHERE memories.key = batch.key");
        bury.batch("key, changed", rows).execute(&mut self.tx).await.map(drop)
    }
}
