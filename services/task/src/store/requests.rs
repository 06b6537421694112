//! What each `request_id` made, so that repeating a call returns the same thing.

use legwork_common::{
    Error, Owner, Result,
    db::{Db, Query, sql},
};

#[derive(Clone)]
pub struct RequestKey {
    pub method: &'static str,
    pub id: String,
    pub hash: Vec<u8>,
}

#[derive(Clone)]
pub struct Receipt {
    pub key: RequestKey,
    pub resource_id: String,
    pub created: i64,
}

/// The id of what an earlier call with this key made.
pub async fn find(db: &Db, owner: &Owner, key: &RequestKey) -> Result<Option<String>> {
    let query = sql("SELECT hash, resource_id FROM requests WHERE owner = $1 AND method = $2 AND id = $3");
    let Some(row) = query.bind(owner).bind(key.method).bind(&key.id).optional(db).await? else { return Ok(None) };
    if row.get::<&[u8]>("hash")? != key.hash {
        return Err(Error::invalid(
            "request_id",
            "was already used for a request with other content; choose a new one",
        ));
    }
    row.get("resource_id")
}

pub(super) fn insert(mut receipts: Vec<(&Owner, &Receipt)>) -> Query {
    receipts.sort_unstable_by_key(|&(owner, Receipt { key, .. })| (owner, key.method, &key.id));
    let rows = receipts.iter().map(|&(owner, Receipt { key, resource_id, created })| {
        [
            owner.into(),
            key.method.into(),
            (&key.id).into(),
            key.hash.clone().into(),
            resource_id.into(),
            (*created).into(),
        ]
    });
    sql("INSERT INTO requests (owner, method, id, hash, resource_id, created) SELECT * FROM batch")
        .batch("owner, method, id, hash, resource_id, created", rows)
}
