//! Channels, with their whole URLs and secrets.

use legwork_common::{
    Error, Owner, Result,
    db::{Db, sql},
    page::Page,
};
use legwork_proto::task::Channel;
use prost::Message;

/// `Conflict` if the id is taken.
pub async fn insert(db: &Db, owner: &Owner, channel: &Channel) -> Result<()> {
    let query = sql("INSERT INTO channels (owner, id, spec) VALUES ($1, $2, $3)");
    query.bind(owner).bind(&channel.id).bind(channel.encode_to_vec()).execute(db).await.map(drop)
}

pub async fn find(db: &Db, owner: &Owner, id: &str) -> Result<Option<Channel>> {
    let row = sql("SELECT spec FROM channels WHERE owner = $1 AND id = $2").bind(owner).bind(id).optional(db).await?;
    row.map(|row| row.message("spec")).transpose()
}

pub async fn list(db: &Db, owner: &Owner, page: &Page) -> Result<Vec<Channel>> {
    let query = sql("SELECT spec FROM channels WHERE owner = $1 AND id > $2 ORDER BY id LIMIT $3");
    query
        .bind(owner)
        .bind(page.above())
        .bind(page.limit())
        .all(db)
        .await?
        .iter()
        .map(|row| row.message("spec"))
        .collect()
}

pub async fn delete(db: &Db, owner: &Owner, id: &str) -> Result<()> {
    match sql("DELETE FROM channels WHERE owner = $1 AND id = $2").bind(owner).bind(id).execute(db).await? {
        0 => Err(Error::not_found("channel", id)),
        _ => Ok(()),
    }
}
