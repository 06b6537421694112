//! One owner's active memories, laid out for searching. It holds nothing that SQL does not.

mod cache;
mod postings;
mod threads;
mod vectors;

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    sync::Arc,
};

pub use cache::Indexes;
use legwork_proto::{
    memory::{Memory, finding::Type},
    time::to_micros,
};

pub use self::postings::Posting;
use self::{postings::Postings, threads::Threads, vectors::Vectors};
use crate::store::{Change, Head, searchable_text};

/// A memory's number in one index. A removed memory's slot is not used again.
pub type Slot = u32;

/// What each memory takes beside its entry, postings and vectors: its id, twice referred to, and its places.
const BYTES_AROUND_ENTRY: usize = 150;

#[derive(Default)]
pub struct Index {
    head: Head,
    /// The model that made every vector here.
    pub model: Option<Arc<str>>,
    pub entries: Vec<Entry>,
    pub postings: Postings,
    pub vectors: Vectors,
    pub threads: Threads,
    /// By slot, when each memory leaves recall. Apart from the entries, as every recall reads all of it.
    until: Vec<i64>,
    slots: HashMap<Arc<str>, Slot>,
}

#[derive(Default)]
pub struct Entry {
    pub id: Arc<str>,
    pub importance: f32,
    /// The event time if `dated`, else the creation time.
    pub time: i64,
    pub dated: bool,
    /// Its last sentence is a question.
    pub asks: bool,
    kind: Type,
    tags: Box<[String]>,
    text_hash: u64,
    embedded: bool,
}

/// What a recall is restricted to.
pub struct Filter {
    pub types: Vec<Type>,
    pub tags: Vec<String>,
    pub source: Option<String>,
    pub times: Range<i64>,
}

impl Index {
    pub fn new(head: Head, model: Option<Arc<str>>) -> Self {
        Self { head, model, ..Self::default() }
    }

    pub fn apply(&mut self, changes: Vec<Change>) {
        for change in changes {
            // A page from a catch-up that was abandoned may arrive after a later one.
            if change.sequence > self.head.sequence {
                self.head.sequence = change.sequence;
                self.apply_one(change);
            }
        }
    }

    fn apply_one(&mut self, Change { id, memory, places, vectors, .. }: Change) {
        let known = self.slots.get(id.as_str()).copied();
        let Some(memory) = memory else { return known.into_iter().for_each(|slot| self.remove(slot)) };
        let text = searchable_text(&memory);
        let text_hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((&text, &memory.tags));
        let slot = match known {
            Some(slot) if self.entries[slot as usize].text_hash == text_hash => slot,
            outdated => {
                outdated.into_iter().for_each(|slot| self.remove(slot));
                self.postings.push(&text, &memory.tags);
                self.push(id.into(), text_hash, &memory)
            }
        };
        self.until[slot as usize] = memory.expire_time.map_or(i64::MAX, to_micros);
        self.threads.set(slot, places);
        let entry = &mut self.entries[slot as usize];
        entry.importance = memory.importance as f32;
        entry.kind = memory.r#type();
        entry.time = memory.event_time.or(memory.create_time).map_or(0, to_micros);
        entry.dated = memory.event_time.is_some();
        if let Some(vectors) = vectors.filter(|_| !entry.embedded) {
            entry.embedded = true;
            self.vectors.push(slot, &vectors);
        }
    }

    fn push(&mut self, id: Arc<str>, text_hash: u64, memory: &Memory) -> Slot {
        let slot = self.entries.len() as Slot;
        let last_stop = memory.content.chars().rfind(|c| ".!?。！？".contains(*c));
        self.slots.insert(id.clone(), slot);
        self.entries.push(Entry {
            id,
            text_hash,
            tags: memory.tags.as_slice().into(),
            asks: matches!(last_stop, Some('?' | '？')),
            ..Entry::default()
        });
        self.until.push(i64::MAX);
        slot
    }

    fn remove(&mut self, slot: Slot) {
        self.slots.remove(&self.entries[slot as usize].id);
        self.until[slot as usize] = i64::MIN;
        self.threads.set(slot, Vec::new());
    }

    /// By slot, whether the memory is active.
    pub fn active(&self, now: i64) -> Vec<bool> {
        self.until.iter().map(|&until| until > now).collect()
    }

    /// By slot, whether the memory is active and passes the filter.
    pub fn eligible(&self, active: &[bool], filter: &Filter) -> Vec<bool> {
        let mut eligible = active.to_vec();
        if let Some(source) = &filter.source {
            eligible.fill(false);
            self.threads.of_source(source).for_each(|slot| eligible[slot as usize] = active[slot as usize]);
        }
        if !filter.types.is_empty() || !filter.tags.is_empty() || filter.times != (i64::MIN..i64::MAX) {
            for (eligible, entry) in eligible.iter_mut().zip(&self.entries) {
                *eligible = *eligible
                    && (filter.types.is_empty() || filter.types.contains(&entry.kind))
                    && filter.times.contains(&entry.time)
                    && filter.tags.iter().all(|tag| entry.tags.contains(tag));
            }
        }
        eligible
    }

    /// How many memories are active, and how many of those the model has been over.
    pub fn count(&self, now: i64) -> (i64, i64) {
        let active = self.entries.iter().zip(&self.until).filter(|(_, until)| **until > now);
        active.fold((0, 0), |(all, embedded), (entry, _)| (all + 1, embedded + i64::from(entry.embedded)))
    }

    /// Whether removed memories take so much room that it pays to load the index anew.
    fn is_wasteful(&self) -> bool {
        self.entries.len() > 2 * self.slots.len() + 1_000
    }

    fn bytes(&self) -> u64 {
        let entries = self.entries.len() * (size_of::<Entry>() + BYTES_AROUND_ENTRY);
        (size_of::<Self>() + entries + self.postings.bytes() + self.vectors.bytes()) as u64
    }
}
