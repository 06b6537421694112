//! The record of what happened to an owner's tasks.

use legwork_common::{
    Owner, Result,
    db::{Db, Query, sql},
    id,
    page::Page,
    text,
};
use legwork_proto::{
    task::{Activity, activity::Kind},
    time,
};

pub fn new(kind: Kind, now: i64, task_id: &str, run_id: &str, detail: &str) -> Activity {
    Activity {
        id: id::ordered("e_"),
        time: Some(time::from_micros(now)),
        kind: kind.into(),
        task_id: task_id.into(),
        run_id: run_id.into(),
        detail: text::shorten(detail, 500).into(),
    }
}

pub(super) fn insert(activity: &[(&Owner, &Activity)]) -> Query {
    let rows = activity.iter().map(|&(owner, Activity { id, time, kind, task_id, run_id, detail })| {
        [
            owner.into(),
            id.into(),
            time.map(time::to_micros).into(),
            (*kind).into(),
            task_id.into(),
            run_id.into(),
            detail.into(),
        ]
    });
    sql("INSERT INTO activity (owner, id, time, kind, task_id, run_id, detail) SELECT * FROM batch")
        .batch("owner, id, time, kind, task_id, run_id, detail", rows)
}

pub async fn list(db: &Db, owner: &Owner, task_id: &str, page: &Page) -> Result<Vec<Activity>> {
    // `owner || ''` keeps the planner from walking all of the owner's rows to find one task's.
    let query = match task_id {
        "" => sql("SELECT * FROM activity WHERE owner = $1").bind(owner),
        _ => sql("SELECT * FROM activity WHERE owner || '' = $1 AND task_id = $2").bind(owner).bind(task_id),
    };
    let rows = query.push_with(" AND id < $?", page.below()).push_with(" ORDER BY id DESC LIMIT $?", page.limit());
    let activity = |row: legwork_common::db::Row| {
        Ok(Activity {
            id: row.get("id")?,
            time: row.time("time")?,
            kind: row.get::<i64>("kind")? as i32,
            task_id: row.get("task_id")?,
            run_id: row.get("run_id")?,
            detail: row.get("detail")?,
        })
    };
    rows.all(db).await?.into_iter().map(activity).collect()
}
