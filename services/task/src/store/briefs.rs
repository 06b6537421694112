//! What runs froze at launch, as JSON under its hash.

use legwork_common::{
    Owner, Result,
    db::{Db, sql},
};

pub async fn save(db: &Db, owner: &Owner, id: &str, json: &str) -> Result<()> {
    let query = sql("INSERT INTO briefs (owner, id, json) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    query.bind(owner).bind(id).bind(json).execute(db).await.map(drop)
}

pub async fn get(db: &Db, owner: &Owner, id: &str) -> Result<String> {
    sql("SELECT json FROM briefs WHERE owner = $1 AND id = $2").bind(owner).bind(id).one(db).await?.get("json")
}
