//! Owners and their keys.

use legwork_common::{
    Error, Owner, Result,
    db::{Db, Row, sql},
    page::Page,
};
use legwork_proto::task::{self as proto, Agent, Key};

/// `Conflict` if the id is taken.
pub async fn create(db: &Db, owner: &Owner, now: i64, agents: &[Agent]) -> Result<()> {
    let mut tx = db.begin().await?;
    let insert = sql("INSERT INTO owners (id, created) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    if insert.bind(owner).bind(now).execute(&mut tx).await? == 0 {
        return Err(Error::Conflict);
    }
    super::agents::insert(&mut tx, owner, agents).await?;
    tx.commit().await
}

fn owner(row: Row) -> Result<proto::Owner> {
    Ok(proto::Owner { id: row.get("id")?, create_time: row.time("created")?, deleting: row.get("deleting")? })
}

pub async fn get(db: &Db, id: &str) -> Result<proto::Owner> {
    owner(
        sql("SELECT * FROM owners WHERE id = $1")
            .bind(id)
            .optional(db)
            .await?
            .ok_or_else(|| Error::not_found("owner", id))?,
    )
}

pub async fn list(db: &Db, page: &Page) -> Result<Vec<proto::Owner>> {
    let query = sql("SELECT * FROM owners WHERE id > $1 ORDER BY id LIMIT $2");
    query.bind(page.above()).bind(page.limit()).all(db).await?.into_iter().map(owner).collect()
}

fn key(row: Row) -> Result<Key> {
    Ok(Key {
        id: row.get("id")?,
        secret: String::new(),
        owner_id: row.get("owner")?,
        display_name: row.get("display_name")?,
        create_time: row.time("created")?,
        revoke_time: row.time("revoked")?,
    })
}

pub async fn create_key(db: &Db, owner_id: &str, id: &str, hash: &[u8], display_name: &str, now: i64) -> Result<Key> {
    let query = sql("INSERT INTO keys (owner, id, hash, display_name, created)
         SELECT id, $2, $3, $4, $5 FROM owners WHERE id = $1 AND NOT deleting RETURNING *");
    let row = query.bind(owner_id).bind(id).bind(hash).bind(display_name).bind(now).optional(db).await?;
    key(row.ok_or_else(|| Error::not_found("owner", owner_id))?)
}

pub async fn list_keys(db: &Db, owner_id: &str, page: &Page) -> Result<Vec<Key>> {
    let query = sql("SELECT * FROM keys WHERE owner = $1 AND id > $2 ORDER BY id LIMIT $3");
    query.bind(owner_id).bind(page.above()).bind(page.limit()).all(db).await?.into_iter().map(key).collect()
}

pub async fn revoke_key(db: &Db, id: &str, now: i64) -> Result<Key> {
    let query = sql("UPDATE keys SET revoked = COALESCE(revoked, $2) WHERE id = $1 RETURNING *");
    key(query.bind(id).bind(now).optional(db).await?.ok_or_else(|| Error::not_found("key", id))?)
}

/// The owner of a key that still works.
pub async fn key_owner(db: &Db, hash: &[u8]) -> Result<Option<Owner>> {
    let query = sql("SELECT k.owner FROM keys k JOIN owners o ON o.id = k.owner
         WHERE k.hash = $1 AND k.revoked IS NULL AND NOT o.deleting");
    query.bind(hash).optional(db).await?.map(|row| row.owner()).transpose()
}
