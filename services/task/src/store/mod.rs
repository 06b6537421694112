//! All of the task service's SQL.

pub mod activity;
pub mod agents;
mod batch;
pub mod briefs;
pub mod channels;
pub mod erase;
pub mod ledger;
pub mod notice;
pub mod outbox;
pub mod owners;
pub mod queue;
pub mod requests;
pub mod runs;
pub mod tasks;
mod writer;

pub use batch::{Committed, Refusal, Write};
use legwork_common::{Error, Result};
use prost::Message;
pub use writer::Writer;

/// Repeats a read followed by a write for as long as someone else writes in between.
pub async fn until_uncontested<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for _ in 0..50 {
        match attempt().await {
            Err(Error::Conflict) => {}
            outcome => return outcome,
        }
    }
    Err(Error::Conflict)
}

/// `None` for an empty filter.
fn given(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// Gathers a page whose query left its large items out, and fetches those only until the page is full. A page of 500
/// large rows would otherwise read hundreds of megabytes to send three.
async fn fill_page<M: Message, F>(rows: Vec<(String, Option<M>)>, fetch: impl Fn(String) -> F) -> Result<Vec<M>>
where
    F: Future<Output = Result<Option<M>>>,
{
    let (mut items, mut bytes) = (Vec::new(), 0);
    for (id, item) in rows {
        let item = match item {
            Some(item) => Some(item),
            None => fetch(id).await?,
        };
        bytes += item.as_ref().map_or(0, M::encoded_len);
        items.extend(item);
        // The item that does not fit tells the page that more follow, and the first always fits.
        if bytes > 4 << 20 && items.len() > 1 {
            break;
        }
    }
    Ok(items)
}
