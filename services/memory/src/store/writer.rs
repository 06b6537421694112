//! One transaction on one owner's memories: load some, change them as values, write the changed ones back.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
};

use legwork_common::{
    Error, Owner, Result,
    db::{Row, Tx, Value, sql},
    id,
};
use legwork_proto::{
    memory::{Memory, Provenance, memory::State},
    time,
};
use prost::Message;

use super::{
    Store,
    record::{Fingerprint, state_at},
    scoped,
    turns::Turn,
    unscoped,
};

/// Keeps each statement, and so each pause inside the transaction, short.
const ROWS_PER_STATEMENT: usize = 1_024;

pub(super) struct Writer<'a> {
    pub tx: Tx,
    pub owner: &'a Owner,
    pub now: i64,
    first_change: i64,
    sequence: i64,
    loaded: HashMap<String, (Memory, Fingerprint)>,
    by_fingerprint: HashMap<Fingerprint, Vec<String>>,
    /// The ids to write back, each with its place in the change sequence.
    touched: HashMap<String, i64>,
    new_origins: Vec<[Value; 9]>,
    _turn: Turn,
}

impl Store {
    /// Locks the owner's counter, so that the owner's changes commit in the order of their sequence.
    pub(super) async fn write<'a>(&self, owner: &'a Owner) -> Result<Writer<'a>> {
        let turn = self.turns.take(owner).await;
        let mut tx = self.db.begin().await?;
        let lock = sql("INSERT INTO memory_owners (owner, generation, sequence) VALUES ($1, $2, 0)
            ON CONFLICT (owner) DO UPDATE SET sequence = memory_owners.sequence RETURNING sequence");
        let sequence: i64 = lock.bind(owner).bind(rand::random::<i64>()).one(&mut tx).await?.get("sequence")?;
        Ok(Writer {
            tx,
            owner,
            now: time::now_micros(),
            first_change: sequence + 1,
            sequence,
            loaded: HashMap::new(),
            by_fingerprint: HashMap::new(),
            touched: HashMap::new(),
            new_origins: Vec::new(),
            _turn: turn,
        })
    }
}

impl Writer<'_> {
    pub fn next_change(&mut self) -> i64 {
        self.sequence += 1;
        self.sequence
    }

    /// The ids as a batch of one column, `key`.
    pub fn keys<'i>(&self, ids: impl IntoIterator<Item = &'i String>) -> Vec<[Value; 1]> {
        let distinct: BTreeSet<_> = ids.into_iter().filter(|id| !id.is_empty()).collect();
        distinct.into_iter().map(|id| [scoped(self.owner, id).into()]).collect()
    }

    /// Loads those of these memories that exist.
    pub async fn load(&mut self, ids: &[String]) -> Result<()> {
        let query = sql("SELECT record, fingerprint FROM batch CROSS JOIN memories
            WHERE memories.key = batch.key AND record IS NOT NULL");
        let rows = query.batch("key", self.keys(ids)).all(&mut self.tx).await?;
        rows.iter().try_for_each(|row| self.hold_row(row).map(drop))
    }

    /// Loads the memories, in any state, that have these fingerprints.
    pub async fn load_twins(&mut self, fingerprints: Vec<Fingerprint>) -> Result<()> {
        let query = sql("SELECT record, fingerprint FROM batch CROSS JOIN memories WHERE fingerprint = wanted");
        let wanted: HashSet<_> = fingerprints.into_iter().collect();
        let rows = query.batch("wanted", wanted.iter().map(|print| [print[..].into()])).all(&mut self.tx).await?;
        rows.iter().try_for_each(|row| self.hold_row(row).map(drop))
    }

    /// Takes in a row with `record` and `fingerprint`, and returns its id.
    pub fn hold_row(&mut self, row: &Row) -> Result<String> {
        let fingerprint = row.get::<&[u8]>("fingerprint")?.try_into().map_err(Error::internal)?;
        Ok(self.hold(row.message("record")?, fingerprint))
    }

    fn hold(&mut self, memory: Memory, fingerprint: Fingerprint) -> String {
        let id = memory.id.clone();
        if !self.loaded.contains_key(&id) {
            self.by_fingerprint.entry(fingerprint).or_default().push(id.clone());
            self.loaded.insert(id.clone(), (memory, fingerprint));
        }
        id
    }

    pub fn memory(&self, id: &str) -> Result<&Memory> {
        self.loaded.get(id).map(|(memory, _)| memory).ok_or_else(|| Error::not_found("memory", id))
    }

    pub fn fingerprint(&self, id: &str) -> Option<Fingerprint> {
        self.loaded.get(id).map(|(_, fingerprint)| *fingerprint)
    }

    pub fn state(&self, id: &str) -> Option<State> {
        self.loaded.get(id).map(|(memory, _)| state_at(memory, self.now))
    }

    /// The loaded memories with this fingerprint.
    pub fn twins(&self, fingerprint: &Fingerprint) -> impl Iterator<Item = &String> {
        self.by_fingerprint.get(fingerprint).into_iter().flatten()
    }

    pub fn twin_in(&self, state: State, fingerprint: &Fingerprint) -> Option<String> {
        self.twins(fingerprint).find(|id| self.state(id) == Some(state)).cloned()
    }

    /// A loaded memory, which will be written back.
    pub fn edit(&mut self, id: &str) -> Result<&mut Memory> {
        self.memory(id)?;
        if !self.touched.contains_key(id) {
            let change = self.next_change();
            self.touched.insert(id.to_owned(), change);
        }
        self.loaded.get_mut(id).map(|(memory, _)| memory).ok_or_else(|| Error::not_found("memory", id))
    }

    /// Drops a memory and its edits, so that it is not written back.
    pub fn release(&mut self, id: &str) {
        self.loaded.remove(id);
        self.touched.remove(id);
    }

    /// Adds a memory, giving it an id and a creation time unless it has them.
    pub fn create(&mut self, mut memory: Memory, fingerprint: Fingerprint) -> Result<String> {
        if memory.id.is_empty() {
            memory.id = id::random("m_", 12);
        }
        memory.create_time.get_or_insert(time::from_micros(self.now));
        let id = self.hold(memory, fingerprint);
        self.edit(&id)?;
        Ok(id)
    }

    /// Records an origin, unless the memory has it already.
    pub fn add_origin(&mut self, id: &str, origin: Provenance) -> Result<()> {
        self.edit(id)?;
        let ordinal = self.next_change();
        let optional = |value: &str| if value.is_empty() { String::new() } else { scoped(self.owner, value) };
        self.new_origins.push([
            scoped(self.owner, id).into(),
            ordinal.into(),
            scoped(self.owner, &origin.source).into(),
            origin.position.into(),
            optional(&origin.run_id).into(),
            optional(&origin.supersedes).into(),
            origin.task_id.into(),
            origin.agent_id.into(),
            origin.retracted.into(),
        ]);
        Ok(())
    }

    /// Those of these memories that a query finds. It selects `key` from `batch`.
    pub async fn those(&mut self, ids: &[String], query: &'static str) -> Result<HashSet<String>> {
        let rows = sql(query).batch("key", self.keys(ids)).all(&mut self.tx).await?;
        rows.iter().map(|row| Ok(unscoped(row.get("key")?).to_owned())).collect()
    }

    /// Returns the part of the change sequence that the transaction took.
    pub async fn commit(mut self) -> Result<Range<i64>> {
        let mut touched: Vec<_> = self.touched.iter().collect();
        touched.sort_by_key(|(_, change)| **change);
        for chunk in touched.chunks(ROWS_PER_STATEMENT) {
            let rows = chunk.iter().map(|&(id, &change)| {
                let (memory, fingerprint) = &self.loaded[id];
                [
                    scoped(self.owner, id).into(),
                    change.into(),
                    memory.state.into(),
                    memory.create_time.map(time::to_micros).into(),
                    memory.expire_time.map(time::to_micros).into(),
                    fingerprint[..].into(),
                    memory.encode_to_vec().into(),
                ]
            });
            let upsert = sql("INSERT INTO memories
                    (key, owner, added, changed, state, create_time, expire_time, fingerprint, embedder, record)
                SELECT key, $1, changed, changed, state, create_time, expire_time, fingerprint, '', record
                FROM batch WHERE TRUE
                ON CONFLICT (key) DO UPDATE SET changed = excluded.changed, state = excluded.state,
                    create_time = excluded.create_time, expire_time = excluded.expire_time,
                    fingerprint = excluded.fingerprint, record = excluded.record,
                    embedder = coalesce(memories.embedder, '')");
            let columns = "key, changed, state, create_time, expire_time, fingerprint, record";
            upsert.bind(self.owner).batch(columns, rows.collect::<Vec<_>>()).execute(&mut self.tx).await?;
        }
        let insert = sql("INSERT INTO memory_origins
                (memory, ordinal, source, place, run, supersedes, task_id, agent_id, retracted)
            SELECT * FROM batch WHERE TRUE ON CONFLICT DO NOTHING");
        let columns = "memory, ordinal, source, place, run, supersedes, task_id, agent_id, retracted";
        insert.batch(columns, self.new_origins).execute(&mut self.tx).await?;
        if self.sequence >= self.first_change {
            let raise = sql("UPDATE memory_owners SET sequence = $2 WHERE owner = $1");
            raise.bind(self.owner).bind(self.sequence).execute(&mut self.tx).await?;
        }
        self.tx.commit().await?;
        Ok(self.first_change..self.sequence + 1)
    }
}
