//! Deleting for good: a task, an owner, and runs past their retention.

use legwork_common::{
    Error, Owner, Result,
    db::{Db, Query, sql},
    id,
};
use legwork_proto::task::activity::Kind;

use super::{
    activity,
    outbox::{self, Job},
};

pub(super) fn still_live(kind: &str, id: &str, run_id: &str) -> Error {
    let message =
        format!("{kind} {id:?} has run {run_id}, which has not ended; cancel it with CancelRun or wait for it");
    Error::precondition("RUN_IS_LIVE", message)
}

pub async fn task(db: &Db, owner: &Owner, id: &str, now: i64) -> Result<()> {
    let mut tx = db.begin().await?;
    // Deleting the row first stops a launch that is racing with this.
    let delete = sql("DELETE FROM tasks WHERE owner = $1 AND id = $2 RETURNING spec").bind(owner).bind(id);
    let task: legwork_proto::task::Task =
        delete.optional(&mut tx).await?.ok_or_else(|| Error::not_found("task", id))?.message("spec")?;
    if let Some(run) =
        sql("SELECT id FROM runs WHERE task_id = $1 AND ended IS NULL").bind(id).optional(&mut tx).await?
    {
        return Err(still_live("task", id, run.get("id")?));
    }
    sql("DELETE FROM journal WHERE run_id IN (SELECT id FROM runs WHERE task_id = $1)")
        .bind(id)
        .execute(&mut tx)
        .await?;
    sql("DELETE FROM runs WHERE task_id = $1").bind(id).execute(&mut tx).await?;
    let orphans = sql("UPDATE tasks SET parent_id = NULL, revision = revision + 1 WHERE owner = $1 AND parent_id = $2");
    orphans.bind(owner).bind(id).execute(&mut tx).await?;
    activity::insert(&[(owner, &activity::new(Kind::TaskDeleted, now, id, "", &task.title))]).execute(&mut tx).await?;
    tx.commit().await
}

/// Shuts the owner out and stops its work. The outbox then erases the rest, with [`owner_data`] and [`owner`].
pub async fn begin_owner(db: &Db, owner: &Owner) -> Result<()> {
    let mut tx = db.begin().await?;
    let mark = sql("UPDATE owners SET deleting = TRUE WHERE id = $1 AND NOT deleting");
    if mark.bind(owner).execute(&mut tx).await? == 0 {
        return Err(Error::not_found("owner", owner.as_str()));
    }
    for statement in [
        "DELETE FROM agents WHERE owner = $1",
        "DELETE FROM channels WHERE owner = $1",
        "UPDATE runs SET cancel = TRUE WHERE owner = $1 AND state <> 4 AND state < 4",
    ] {
        sql(statement).bind(owner).execute(&mut tx).await?;
    }
    let job = Job::new(outbox::PURGE, "");
    outbox::insert(&[(owner, &job)]).execute(&mut tx).await?;
    // Calls that were admitted just before this must land before the purge, not after it.
    sql("UPDATE outbox SET due = due + 2000000 WHERE id = $1").bind(&job.id).execute(&mut tx).await?;
    tx.commit().await
}

/// Erases nothing and returns false while a worker still holds one of the owner's runs.
pub async fn owner_data(db: &Db, owner: &Owner) -> Result<bool> {
    let held = sql("SELECT id FROM runs WHERE state < 3 AND holder > '' AND owner = $1 LIMIT 1");
    if held.bind(owner).optional(db).await?.is_some() {
        return Ok(false);
    }
    runs_where(db, || sql("SELECT owner, id FROM runs WHERE owner = $1").bind(owner)).await?;
    for statement in [
        "DELETE FROM tasks WHERE owner = $1 AND id IN (SELECT id FROM tasks WHERE owner = $1 LIMIT 2000)",
        "DELETE FROM activity WHERE owner = $1 AND id IN (SELECT id FROM activity WHERE owner = $1 LIMIT 5000)",
    ] {
        db.drain(|| sql(statement).bind(owner)).await?;
    }
    for table in ["requests", "briefs", "budgets", "daily_totals", "agents", "channels", "keys"] {
        sql("DELETE FROM ").push(table).push_with(" WHERE owner = $?", owner).execute(db).await?;
    }
    Ok(true)
}

/// Frees the id.
pub async fn owner(db: &Db, owner: &Owner) -> Result<()> {
    let mut tx = db.begin().await?;
    sql("DELETE FROM outbox WHERE owner = $1").bind(owner).execute(&mut tx).await?;
    sql("DELETE FROM owners WHERE id = $1 AND deleting").bind(owner).execute(&mut tx).await?;
    tx.commit().await
}

/// Deletes the runs that ended before `cutoff`, and the records of that time. Returns the number of runs.
pub async fn before(db: &Db, cutoff: i64) -> Result<usize> {
    // Ids are in order of time, so that only the old end of each index is read.
    let old = |text, prefix| sql(text).bind(cutoff).bind(id::first_at(prefix, cutoff));
    let ended = "SELECT owner, runs.id AS id FROM owners CROSS JOIN runs WHERE owner = owners.id AND runs.id < $2 AND ended < $1";
    let runs = runs_where(db, || old(ended, "r_")).await?;
    let activity =
        "DELETE FROM activity WHERE (owner, id) IN (SELECT owner, activity.id FROM owners CROSS JOIN activity
        WHERE owner = owners.id AND activity.id < $2 AND time < $1 LIMIT 5000)";
    db.drain(|| old(activity, "e_")).await?;
    let outbox = "DELETE FROM outbox WHERE id IN (
        SELECT id FROM outbox WHERE id < $2 AND state <> 1 AND created < $1 LIMIT 5000)";
    db.drain(|| old(outbox, "msg_")).await?;
    let requests = "DELETE FROM requests WHERE (owner, method, id) IN (
        SELECT owner, method, id FROM requests WHERE created < $1 LIMIT 5000)";
    db.drain(|| sql(requests).bind(cutoff)).await?;
    Ok(runs)
}

/// In small transactions, so that other writers are not held up.
async fn runs_where(db: &Db, select: impl Fn() -> Query) -> Result<usize> {
    let mut deleted = 0;
    loop {
        let found = select().push(" LIMIT 500").all(db).await?;
        if found.is_empty() {
            return Ok(deleted);
        }
        deleted += found.len();
        let key =
            |row: &legwork_common::db::Row| Ok([row.get::<String>("owner")?.into(), row.get::<String>("id")?.into()]);
        let keys = found.iter().map(key).collect::<Result<Vec<_>>>()?;
        let mut tx = db.begin().await?;
        for statement in [
            "DELETE FROM runs WHERE (owner, id) IN (SELECT owner, id FROM batch)",
            "DELETE FROM journal WHERE run_id IN (SELECT id FROM batch)",
        ] {
            sql(statement).batch("owner, id", keys.clone()).execute(&mut tx).await?;
        }
        tx.commit().await?;
    }
}
