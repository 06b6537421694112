//! Work that must follow a commit: deliveries to channels, and retractions and purges for the memory service.

use std::{collections::HashSet, time::Duration};

use legwork_common::{
    Owner, Result,
    db::{Db, Query, Row, sql},
    id,
    page::Page,
    text,
};
use legwork_proto::task::{Delivery, ListDeliveriesRequest, delivery::State};

use super::given;

pub const RETRACT: &str = "retract";
pub const PURGE: &str = "purge";

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub id: String,
    /// A delivery's type, [`RETRACT`] or [`PURGE`].
    pub kind: String,
    pub channel_id: String,
    pub run_id: String,
    pub payload: String,
    pub attempts: i64,
}

impl Job {
    pub fn new(kind: &str, run_id: &str) -> Self {
        Self { id: id::ordered("msg_"), kind: kind.into(), run_id: run_id.into(), ..Self::default() }
    }
}

pub(super) fn insert(jobs: &[(&Owner, &Job)]) -> Query {
    let rows = jobs.iter().map(|&(owner, Job { id, kind, channel_id, run_id, payload, .. })| {
        [id.into(), owner.into(), kind.into(), channel_id.into(), run_id.into(), payload.into()]
    });
    sql("INSERT INTO outbox (id, owner, kind, channel_id, run_id, payload, created, due) SELECT batch.*, {now}, {now} FROM batch")
        .batch("id, owner, kind, channel_id, run_id, payload", rows)
}

/// Takes jobs that are due, hiding them for `lease`. A run's messages go out in order. Deliveries with an id below
/// `from_id` are left alone, and so are those for the `stalled` channels.
pub async fn claim(
    db: &Db,
    from_id: &str,
    stalled: &HashSet<&(Owner, String)>,
    lease: Duration,
    limit: usize,
) -> Result<Vec<(Owner, Job)>> {
    // Materialized for the same reason as the claim of runs.
    let query = sql("UPDATE outbox SET due = {now} + $2, attempts = attempts + 1 WHERE id IN (WITH picked AS MATERIALIZED (
             SELECT id FROM outbox job WHERE state = 1 AND due <= {now} AND (channel_id = '' OR id >= $1 AND NOT EXISTS (
                 SELECT 1 FROM outbox WHERE run_id = NULLIF(job.run_id, '') AND id < job.id
                     AND state + 0 = 1 AND channel_id <> ''))
                 AND replace($4, ' ' || owner || '/' || channel_id || ' ', '') = $4
             ORDER BY due LIMIT $3 {skip_locked}) SELECT id FROM picked)
         RETURNING id, owner, kind, channel_id, run_id, payload, attempts");
    // One text and no batch, which SQLite would split into statements that each take `limit` jobs.
    let stalled: Vec<_> = stalled.iter().map(|(owner, channel_id)| format!("{owner}/{channel_id}")).collect();
    let stalled = format!(" {} ", stalled.join(" "));
    let query = query.bind(from_id).bind(lease.as_micros() as i64).bind(limit as i64).bind(stalled);
    let job = |row: Row| {
        let job = Job {
            id: row.get("id")?,
            kind: row.get("kind")?,
            channel_id: row.get("channel_id")?,
            run_id: row.get("run_id")?,
            payload: row.get("payload")?,
            attempts: row.get("attempts")?,
        };
        Ok((row.owner()?, job))
    };
    query.all(db).await?.into_iter().map(job).collect()
}

/// The time until the next job that is not yet due.
pub async fn next_due(db: &Db) -> Result<Option<Duration>> {
    let row = sql("SELECT min(due) - {now} AS wait FROM outbox WHERE state = 1 AND due > {now}").one(db).await?;
    Ok(row.get::<Option<i64>>("wait")?.map(|micros| Duration::from_micros(micros.max(0) as u64)))
}

pub async fn postpone(db: &Db, job: &Job, delay: Duration, error: &str) -> Result<()> {
    let query = sql("UPDATE outbox SET due = {now} + $2, last_error = $3 WHERE id = $1 AND state = 1");
    query.bind(&job.id).bind(delay.as_micros() as i64).bind(storable(error)).execute(db).await.map(drop)
}

/// Keeps the record and drops the text, which the journal has.
pub async fn finish(db: &Db, job: &Job, state: State, error: &str) -> Result<()> {
    let query = sql("UPDATE outbox SET state = $2, last_error = $3, payload = '' WHERE id = $1");
    query.bind(&job.id).bind(state as i32).bind(storable(error)).execute(db).await.map(drop)
}

fn storable(error: &str) -> String {
    text::without_nul(text::shorten(error, 1_000).into())
}

pub async fn deliveries(db: &Db, owner: &Owner, filter: &ListDeliveriesRequest, page: &Page) -> Result<Vec<Delivery>> {
    let query =
        sql("SELECT id, kind, channel_id, run_id, state, attempts, last_error, created, due FROM outbox WHERE ");
    let query = match filter.run_id.as_str() {
        "" => query.push_with("owner = $?", owner),
        run_id => query.push_with("owner || '' = $?", owner).push_with(" AND run_id = $?", run_id),
    };
    let query = query
        .filter(" AND channel_id = $?", given(&filter.channel_id))
        .push_with(" AND channel_id <> '' AND id < $?", page.below())
        .push_with(" ORDER BY id DESC LIMIT $?", page.limit());
    let delivery = |row: Row| {
        let state = row.get::<i64>("state")? as i32;
        Ok(Delivery {
            id: row.get("id")?,
            channel_id: row.get("channel_id")?,
            run_id: row.get("run_id")?,
            r#type: row.get("kind")?,
            state,
            attempts: row.get::<i64>("attempts")? as i32,
            last_error: row.get("last_error")?,
            create_time: row.time("created")?,
            next_attempt_time: row.time("due")?.filter(|_| state == State::Pending as i32),
        })
    };
    query.all(db).await?.into_iter().map(delivery).collect()
}
