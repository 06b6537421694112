//! Agents, as their owners set them: what is unset here follows the preset.

use legwork_common::{
    Error, Owner, Result,
    db::{Db, Executor, Query, Row, sql},
    page::Page,
};
use legwork_proto::task::Agent;
use prost::Message;

use crate::money;

pub struct Stored {
    pub agent: Agent,
    pub revision: i64,
}

pub async fn insert<'a>(on: impl Into<Executor<'a>>, owner: &Owner, agents: &[Agent]) -> Result<()> {
    let row =
        |agent: &Agent| [owner.into(), (&agent.id).into(), rand::random::<i64>().into(), agent.encode_to_vec().into()];
    sql("INSERT INTO agents (owner, id, revision, spec, paused) SELECT batch.*, FALSE FROM batch")
        .batch("owner, id, revision, spec", agents.iter().map(row))
        .execute(on)
        .await
        .map(drop)
}

/// `Conflict` if it was changed since it was read.
pub async fn update(db: &Db, owner: &Owner, Stored { agent, revision }: &Stored) -> Result<()> {
    let query =
        sql("UPDATE agents SET revision = $4, paused = $5, spec = $6 WHERE owner = $1 AND id = $2 AND revision = $3");
    let query = query.bind(owner).bind(&agent.id).bind(*revision).bind(rand::random::<i64>());
    match query.bind(agent.paused).bind(agent.encode_to_vec()).execute(db).await? {
        0 => Err(Error::Conflict),
        _ => Ok(()),
    }
}

fn select(owner: &Owner, month: i64) -> Query {
    sql("SELECT a.spec, a.revision, b.spent FROM agents a
         LEFT JOIN budgets b ON b.owner = a.owner AND b.agent_id = a.id AND b.month = $2 WHERE a.owner = $1")
    .bind(owner)
    .bind(month)
}

fn stored(row: Row) -> Result<Stored> {
    let month_spent_usd = money::to_usd(row.get::<Option<i64>>("spent")?.unwrap_or(0));
    Ok(Stored { agent: Agent { month_spent_usd, ..row.message("spec")? }, revision: row.get("revision")? })
}

pub async fn get(db: &Db, owner: &Owner, id: &str, month: i64) -> Result<Stored> {
    stored(
        select(owner, month)
            .push_with(" AND a.id = $?", id)
            .optional(db)
            .await?
            .ok_or_else(|| Error::not_found("agent", id))?,
    )
}

pub async fn list(db: &Db, owner: &Owner, month: i64, page: &Page) -> Result<Vec<Agent>> {
    let query = select(owner, month)
        .push_with(" AND a.id > $?", page.above())
        .push_with(" ORDER BY a.id LIMIT $?", page.limit());
    query.all(db).await?.into_iter().map(|row| Ok(stored(row)?.agent)).collect()
}

pub async fn delete(db: &Db, owner: &Owner, id: &str) -> Result<()> {
    let mut tx = db.begin().await?;
    if sql("DELETE FROM agents WHERE owner = $1 AND id = $2").bind(owner).bind(id).execute(&mut tx).await? == 0 {
        return Err(Error::not_found("agent", id));
    }
    let live = sql("SELECT id FROM runs WHERE owner = $1 AND state <> 4 AND state < 4 AND agent_id = $2 LIMIT 1");
    match live.bind(owner).bind(id).optional(&mut tx).await? {
        Some(run) => Err(super::erase::still_live("agent", id, run.get("id")?)),
        None => tx.commit().await,
    }
}
