//! All of the service's SQL.

mod add;
mod feed;
mod read;
mod record;
mod replace;
mod turns;
mod upkeep;
mod writer;

use std::{ops::Range, sync::Arc};

pub use add::Once;
pub use feed::{Change, Head, Pending, Place};
use legwork_common::{Owner, db::Db};
use legwork_proto::memory::StoreResult;
pub use read::{Detail, Listing};
pub use record::{Draft, default_summary, searchable_text};
use turns::Turns;

/// Cheap to clone.
#[derive(Clone)]
pub struct Store {
    db: Db,
    turns: Arc<Turns>,
}

/// What a committed write did.
pub struct Written {
    pub results: Vec<StoreResult>,
    /// The part of the owner's change sequence that it took.
    pub changes: Range<i64>,
}

impl Store {
    pub fn new(db: Db) -> Self {
        Self { db, turns: Arc::default() }
    }
}

/// The value of a scoped column. No owner's id has a slash in it.
fn scoped(owner: &Owner, value: &str) -> String {
    format!("{owner}/{value}")
}

fn unscoped(value: &str) -> &str {
    value.split_once('/').map_or("", |(_, value)| value)
}

/// Sorts just after all of the owner's scoped values, as '0' follows '/'.
fn scope_end(owner: &Owner) -> String {
    format!("{owner}0")
}
