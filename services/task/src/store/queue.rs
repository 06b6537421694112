//! Workers' leases, and the runs that they claim and lose.

use std::time::Duration;

use legwork_common::{
    Owner, Result,
    db::{Db, sql},
};

use super::runs::Fence;

/// Extends the worker's lease, and returns how many other workers have one.
pub async fn renew(db: &Db, worker_id: &str, lease: Duration) -> Result<i64> {
    sql("INSERT INTO workers (id, expires) VALUES ($1, {now} + $2)
         ON CONFLICT (id) DO UPDATE SET expires = excluded.expires
         RETURNING (SELECT count(*) FROM workers other WHERE other.id <> $1 AND other.expires > {now}) AS peers")
    .bind(worker_id)
    .bind(lease.as_micros() as i64)
    .one(db)
    .await?
    .get("peers")
}

pub async fn resign(db: &Db, worker_id: &str) -> Result<()> {
    sql("DELETE FROM workers WHERE id = $1").bind(worker_id).execute(db).await.map(drop)
}

/// For a database that no other process can be using: whatever is marked as taken was left by a dead one.
pub async fn forget_other_processes(db: &Db) -> Result<()> {
    sql("DELETE FROM workers").execute(db).await?;
    sql("UPDATE tasks SET firing_until = 0 WHERE next_fire IS NOT NULL AND firing_until > 0")
        .execute(db)
        .await
        .map(drop)
}

/// Frees the runs of workers whose lease ran out. The new epoch fences those workers off, should they come back.
pub async fn free_orphans(db: &Db) -> Result<u64> {
    sql("DELETE FROM workers WHERE expires < {now}").execute(db).await?;
    sql("UPDATE runs SET holder = '', epoch = epoch + 1 WHERE (owner, id) IN (
             SELECT owner, id FROM runs WHERE state < 3 AND holder > '' AND holder NOT IN (SELECT id FROM workers)
             {skip_locked})")
    .execute(db)
    .await
}

/// The runs that only one process was to perform, where that process is gone.
pub async fn abandoned(db: &Db) -> Result<Vec<Fence>> {
    let query = sql("SELECT owner, id, epoch, last_sequence, holder, cancel FROM runs
         WHERE pinned <> '' AND pinned > '' AND pinned NOT IN (SELECT id FROM workers)");
    query.all(db).await?.into_iter().map(Fence::read).collect()
}

pub async fn held_by(db: &Db, worker_id: &str) -> Result<Vec<Fence>> {
    let query = sql("SELECT owner, id, epoch, last_sequence, holder, cancel FROM runs WHERE state < 3 AND holder = $1");
    query.bind(worker_id).all(db).await?.into_iter().map(Fence::read).collect()
}

pub async fn free(db: &Db, run: &Fence) -> Result<()> {
    let query = sql("UPDATE runs SET holder = '', epoch = epoch + 1 WHERE owner = $1 AND id = $2 AND epoch = $3");
    query.bind(&run.owner).bind(&run.id).bind(run.epoch).execute(db).await.map(drop)
}

/// The owners that have unclaimed runs, found with one index probe each, however long their queues.
pub async fn owners_waiting(db: &Db, pinned: &str) -> Result<Vec<Owner>> {
    let query = sql("SELECT owner FROM (
         WITH RECURSIVE waiting (owner) AS (
             SELECT min(owner) FROM runs WHERE state < 3 AND holder = '' AND pinned = $1
             UNION ALL
             SELECT (SELECT min(owner) FROM runs WHERE state < 3 AND holder = '' AND pinned = $1 AND owner > waiting.owner)
             FROM waiting WHERE owner IS NOT NULL)
         SELECT owner FROM waiting) AS found WHERE owner IS NOT NULL");
    query.bind(pinned).all(db).await?.iter().map(|row| row.owner()).collect()
}

/// Takes up to `limit` of one owner's runs, by priority and then age. A paused agent's runs stay queued.
pub async fn claim(db: &Db, worker_id: &str, pinned: &str, owner: &Owner, limit: usize) -> Result<Vec<Fence>> {
    // Materialized, or PostgreSQL may pick again for each row of a table that it takes for tiny, and pass the limit.
    let query =
        sql("UPDATE runs SET holder = $1, epoch = epoch + 1 WHERE (owner, id) IN (WITH picked AS MATERIALIZED (
             SELECT owner, id FROM runs free WHERE state < 3 AND holder = '' AND pinned = $2 AND owner = $3
                 AND (state = 2 OR cancel OR agent_id NOT IN (SELECT id FROM agents WHERE owner = $3 AND paused))
             ORDER BY priority DESC, id LIMIT $4 {skip_locked}) SELECT owner, id FROM picked)
         RETURNING owner, id, epoch, last_sequence, holder, cancel");
    query
        .bind(worker_id)
        .bind(pinned)
        .bind(owner)
        .bind(limit as i64)
        .all(db)
        .await?
        .into_iter()
        .map(Fence::read)
        .collect()
}

pub async fn depth(db: &Db) -> Result<i64> {
    sql("SELECT count(*) AS runs FROM runs WHERE state < 3 AND holder = ''").one(db).await?.get("runs")
}
