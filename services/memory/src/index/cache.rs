//! Keeps the owners' indexes: loads them on demand, brings them up to date, and drops them under a memory budget.

use std::{collections::HashMap, sync::Arc};

use legwork_common::{Owner, Result};
use parking_lot::{Mutex, RwLock};

use super::Index;
use crate::{
    blocking,
    store::{Head, Store},
};

const CHANGES_PER_PAGE: usize = 2_000;

/// The outer lock lets one caller at a time catch up, while others go on searching between its pages.
type Shared = Arc<tokio::sync::Mutex<Arc<RwLock<Index>>>>;

pub struct Indexes {
    store: Store,
    budget: u64,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    owners: HashMap<Owner, Tenant>,
    bytes: u64,
    clock: u64,
}

#[derive(Default)]
struct Tenant {
    index: Shared,
    bytes: u64,
    last_use: u64,
}

impl Indexes {
    pub fn new(store: Store, budget: u64) -> Self {
        Self { store, budget, held: Mutex::default() }
    }

    /// The owner's index with every write that any replica had acknowledged before this call, and `model`'s vectors.
    pub async fn current(&self, owner: &Owner, model: Option<Arc<str>>) -> Result<Arc<RwLock<Index>>> {
        let head = self.store.head(owner).await?;
        let shared = self.held.lock().owners.entry(owner.clone()).or_default().index.clone();
        let mut index = shared.lock().await;
        let (at, held_model, wasteful) = {
            let index = index.read();
            (index.head, index.model.clone(), index.is_wasteful())
        };
        let model = model.or_else(|| held_model.clone());
        let mut sequence = at.sequence;
        if at.generation != head.generation || model != held_model || wasteful {
            *index = Arc::new(RwLock::new(Index::new(Head { sequence: 0, ..head }, model.clone())));
            sequence = 0;
        }
        if sequence < head.sequence {
            self.catch_up(owner, &index, sequence, model.as_deref()).await?;
            let mut index = index.write();
            index.head.sequence = index.head.sequence.max(head.sequence);
        }
        let bytes = index.read().bytes();
        self.held.lock().account(owner, bytes, self.budget);
        Ok(index.clone())
    }

    /// Reads each page while the one before it is being indexed.
    async fn catch_up(&self, owner: &Owner, index: &Arc<RwLock<Index>>, after: i64, model: Option<&str>) -> Result<()> {
        let mut page = self.store.changes(owner, after, model, CHANGES_PER_PAGE).await?;
        while let Some(last) = page.last().map(|change| change.sequence) {
            let (index, more) = (index.clone(), page.len() == CHANGES_PER_PAGE);
            let next = async {
                if more { self.store.changes(owner, last, model, CHANGES_PER_PAGE).await } else { Ok(vec![]) }
            };
            let apply = blocking(move || index.write().apply(page));
            ((), page) = tokio::try_join!(apply, next)?;
        }
        Ok(())
    }

    pub fn forget(&self, owner: &Owner) {
        self.held.lock().remove(owner);
    }
}

impl Held {
    /// The index in use stays even if it alone is over the budget: loading it for each recall would take as much.
    fn account(&mut self, owner: &Owner, bytes: u64, budget: u64) {
        self.clock += 1;
        if let Some(tenant) = self.owners.get_mut(owner) {
            self.bytes = self.bytes - tenant.bytes + bytes;
            (tenant.bytes, tenant.last_use) = (bytes, self.clock);
        }
        while self.bytes > budget {
            // One with no size yet is still loading.
            let others = self.owners.iter().filter(|(other, tenant)| *other != owner && tenant.bytes > 0);
            let Some((oldest, _)) = others.min_by_key(|(_, tenant)| tenant.last_use) else { break };
            self.remove(&oldest.clone());
        }
    }

    fn remove(&mut self, owner: &Owner) {
        self.bytes -= self.owners.remove(owner).map_or(0, |tenant| tenant.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_unused_index_goes_first_and_the_one_in_use_never() {
        let mut held = Held::default();
        let mut after_use = |name: &str, bytes| {
            let owner = Owner::parse("owner", name).unwrap();
            held.owners.entry(owner.clone()).or_default();
            held.account(&owner, bytes, 100);
            let mut names: Vec<_> = held.owners.keys().map(Owner::to_string).collect();
            names.sort();
            names.join(" ")
        };
        after_use("a", 40);
        after_use("b", 40);
        assert_eq!(after_use("a", 50), "a b");
        assert_eq!(after_use("c", 40), "a c");
        assert_eq!(after_use("d", 500), "d");
    }
}
