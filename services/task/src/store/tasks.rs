//! Tasks. A task's state is not stored: it is its latest run's.

use std::time::Duration;

use legwork_common::{
    Error, Owner, Result,
    db::{Db, Group, Query, Row, Value, sql},
    page::Page,
};
use legwork_proto::{
    task::{ListTasksRequest, Task, run::State},
    time,
};
use prost::Message;

use super::{fill_page, given};

#[derive(Clone)]
pub struct Stored {
    pub task: Task,
    /// 0 until it is first written. Each write raises it.
    pub revision: i64,
    /// The title that a task file was applied under.
    pub file_title: Option<String>,
    pub file_keys: FileKeys,
}

/// Which of the settings that may also be changed by hand its file had.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FileKeys {
    pub status: bool,
    pub model: bool,
}

/// A task's row, which is written only if nobody has written it since it was read.
#[derive(Clone)]
pub struct TaskWrite {
    id: String,
    columns: [Value; 10],
    is_new: bool,
}

impl Stored {
    pub fn next_fire(&self) -> Option<i64> {
        self.task.schedule.as_ref()?.next_fire_time.map(time::to_micros)
    }

    pub fn to_write(&self) -> TaskWrite {
        let task = &self.task;
        let columns = [
            (self.revision + 1).into(),
            task.priority.into(),
            self.next_fire().into(),
            (&task.agent_id).into(),
            task.title.to_lowercase().into(),
            given(&task.parent_task_id).into(),
            self.file_title.as_deref().into(),
            (i64::from(self.file_keys.status) | i64::from(self.file_keys.model) << 1).into(),
            given(&task.latest_run_id).into(),
            task.encode_to_vec().into(),
        ];
        TaskWrite { id: task.id.clone(), columns, is_new: self.revision == 0 }
    }
}

pub(super) fn write(group: &mut Group, mut tasks: Vec<(&Owner, &TaskWrite)>) {
    const COLUMNS: &str = "owner, id, revision, priority, next_fire, agent_id, lower_title, parent_id, file_title, \
         file_keys, latest_run_id, spec";
    tasks.sort_unstable_by_key(|(_, task)| &task.id);
    let rows = |new: bool| {
        tasks.iter().filter(move |(_, task)| task.is_new == new).map(|&(owner, task)| {
            std::array::from_fn::<_, 12, _>(|column| match column {
                0 => owner.into(),
                1 => (&task.id).into(),
                _ => task.columns[column - 2].clone(),
            })
        })
    };
    let insert = sql("INSERT INTO tasks (").push(COLUMNS).push(") SELECT * FROM batch").batch(COLUMNS, rows(true));
    let update = sql("UPDATE tasks
         SET revision = batch.revision, priority = batch.priority, next_fire = batch.next_fire, firing_until = 0,
             agent_id = batch.agent_id, lower_title = batch.lower_title, parent_id = batch.parent_id,
             file_title = batch.file_title, file_keys = batch.file_keys,
             latest_run_id = batch.latest_run_id, spec = batch.spec
         FROM batch WHERE tasks.owner = batch.owner AND tasks.id = batch.id AND tasks.revision = batch.revision - 1")
    .batch(COLUMNS, rows(false));
    group.add(insert);
    group.add(update);
}

fn select(owner: &Owner) -> Query {
    sql("SELECT t.spec, t.revision, t.file_title, t.file_keys, t.parent_id, r.state
         FROM tasks t LEFT JOIN runs r ON r.owner = t.owner AND r.id = t.latest_run_id WHERE t.owner = $1")
    .bind(owner)
}

fn task(row: &Row) -> Result<Task> {
    let mut task: Task = row.message("spec")?;
    // Deleting a run or a parent does not rewrite the spec.
    task.parent_task_id = row.get::<Option<String>>("parent_id")?.unwrap_or_default();
    task.state = row.get::<Option<i64>>("state")?.unwrap_or(0) as i32;
    if task.state() == State::Unspecified {
        task.latest_run_id.clear();
    }
    Ok(task)
}

fn stored(row: Row) -> Result<Stored> {
    let keys: i64 = row.get("file_keys")?;
    Ok(Stored {
        task: task(&row)?,
        revision: row.get("revision")?,
        file_title: row.get("file_title")?,
        file_keys: FileKeys { status: keys & 1 != 0, model: keys & 2 != 0 },
    })
}

pub async fn find(db: &Db, owner: &Owner, id: &str) -> Result<Option<Stored>> {
    select(owner).push_with(" AND t.id = $?", id).optional(db).await?.map(stored).transpose()
}

pub async fn get(db: &Db, owner: &Owner, id: &str) -> Result<Stored> {
    find(db, owner, id).await?.ok_or_else(|| Error::not_found("task", id))
}

pub async fn applied_as(db: &Db, owner: &Owner, title: &str) -> Result<Option<Stored>> {
    select(owner).push_with(" AND t.file_title = $?", title).optional(db).await?.map(stored).transpose()
}

/// Whether `ancestor` is the task itself or above it.
pub async fn descends_from(db: &Db, owner: &Owner, id: &str, ancestor: &str) -> Result<bool> {
    let query = sql("SELECT id FROM (
         WITH RECURSIVE line (id, parent_id) AS (
             SELECT id, parent_id FROM tasks WHERE owner = $1 AND id = $2
             UNION SELECT t.id, t.parent_id FROM line JOIN tasks t ON t.owner = $1 AND t.id = line.parent_id)
         SELECT id FROM line) AS found WHERE id = $3");
    Ok(query.bind(owner).bind(id).bind(ancestor).optional(db).await?.is_some())
}

/// Where a task stands in the list that `filter` asks for.
pub fn position(filter: &ListTasksRequest, task: &Task) -> String {
    match task.schedule.as_ref().and_then(|schedule| schedule.next_fire_time) {
        Some(next) if filter.scheduled => format!("{} {}", time::to_micros(next), task.id),
        _ => task.id.clone(),
    }
}

pub async fn list(db: &Db, owner: &Owner, filter: &ListTasksRequest, page: &Page) -> Result<Vec<Task>> {
    let query =
        sql("SELECT t.id, CASE WHEN length(t.spec) < 16384 THEN t.spec END AS spec, t.parent_id, r.state FROM ");
    let query = match filter.state() {
        State::Unspecified => {
            query.push("tasks t LEFT JOIN runs r ON r.owner = t.owner AND r.id = t.latest_run_id WHERE t.owner = $1")
        }
        State::Succeeded => query
            .push("tasks t CROSS JOIN runs r WHERE t.owner = $1 AND r.owner = $1 AND r.id = t.latest_run_id AND r.state + 0 = 4"),
        // Few runs are in any other state, so those are looked at first.
        _ => query.push(
            "runs r CROSS JOIN tasks t WHERE r.owner = $1 AND r.state <> 4 AND r.state = $2
             AND t.owner = $1 AND t.id = r.task_id || '' AND t.latest_run_id = r.id || ''",
        ),
    };
    let rare_state = !matches!(filter.state(), State::Unspecified | State::Succeeded);
    let query = if rare_state { query.bind(owner).bind(filter.state) } else { query.bind(owner) };
    let title = given(&filter.title_contains)
        .map(|text| format!("%{}%", text.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_")));
    let query = query
        .filter(" AND t.agent_id = $?", given(&filter.agent_id))
        .filter(" AND t.priority = $?", (filter.priority != 0).then_some(filter.priority))
        .filter(" AND t.parent_id = $?", given(&filter.parent_task_id))
        .filter(" AND t.lower_title LIKE $? ESCAPE '!'", title);
    let query = if filter.scheduled {
        let (next_fire, id) = page.after.as_deref().unwrap_or("0 ").split_once(' ').ok_or_else(Page::bad_token)?;
        query
            .push_with(
                " AND t.next_fire IS NOT NULL AND (t.next_fire, t.id) > ($?",
                next_fire.parse::<i64>().map_err(|_| Page::bad_token())?,
            )
            .push_with(", $?) ORDER BY t.next_fire, t.id", id)
    } else {
        query.push_with(" AND t.id < $? ORDER BY t.id DESC", page.below())
    };
    let small = |row: Row| Ok((row.get("id")?, row.get::<Option<&[u8]>>("spec")?.map(|_| task(&row)).transpose()?));
    let rows =
        query.push_with(" LIMIT $?", page.limit()).all(db).await?.into_iter().map(small).collect::<Result<_>>()?;
    fill_page(rows, |id| async move { Ok(find(db, owner, &id).await?.map(|stored| stored.task)) }).await
}

pub async fn count(db: &Db, owner: &Owner) -> Result<i64> {
    sql("SELECT count(*) AS tasks FROM tasks WHERE owner = $1").bind(owner).one(db).await?.get("tasks")
}

/// Takes tasks whose time has come, so that other replicas leave them alone for `lease`.
pub async fn claim_due(db: &Db, now: i64, lease: Duration, limit: usize) -> Result<Vec<(Owner, String)>> {
    let query = sql("UPDATE tasks SET firing_until = {now} + $2 WHERE (owner, id) IN (WITH picked AS MATERIALIZED (
             SELECT owner, id FROM tasks WHERE next_fire <= $1 AND firing_until < {now}
             ORDER BY next_fire LIMIT $3 {skip_locked}) SELECT owner, id FROM picked)
         RETURNING owner, id");
    let rows = query.bind(now).bind(lease.as_micros() as i64).bind(limit as i64).all(db).await?;
    rows.iter().map(|row| Ok((row.owner()?, row.get("id")?))).collect()
}

pub async fn earliest_fire(db: &Db) -> Result<Option<i64>> {
    sql("SELECT min(next_fire) AS earliest FROM tasks WHERE next_fire IS NOT NULL").one(db).await?.get("earliest")
}
