//! All that differs between SQLite and PostgreSQL: the clock, row locks, bulk binding and notification.

use sqlx::{
    Arguments,
    error::DatabaseError,
    postgres::{PgArguments, PgDatabaseError, PgListener},
    sqlite::SqliteArguments,
};

use super::{Db, Group, Pools, Query, Value, group::Step, query::Table, sql};
use crate::{Error, Result};

/// Every query here is meant to follow an index. Left free, the planner picks scans while the tables are empty and
/// keeps those plans as they fill. The timeout frees the locks of a replica that froze inside a transaction.
pub(super) const POSTGRES_SESSION: &str = "SET enable_seqscan = off; SET enable_hashjoin = off; \
    SET enable_mergejoin = off; SET enable_bitmapscan = off; SET jit = off; SET client_min_messages = warning; \
    SET idle_in_transaction_session_timeout = '5s'";

const SQLITE_WORDS: [(&str, &str); 2] =
    [("{now}", "CAST(unixepoch('subsec') * 1000000 AS BIGINT)"), ("{skip_locked}", "")];

const POSTGRES_WORDS: [(&str, &str); 2] = [
    ("{now}", "CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS BIGINT)"),
    ("{skip_locked}", "FOR UPDATE SKIP LOCKED"),
];

const SQLITE_BATCH_ROWS: usize = 64;

fn translate(text: &str, words: [(&str, &str); 2]) -> String {
    if !text.contains('{') {
        return text.to_owned();
    }
    words.iter().fold(text.to_owned(), |text, (word, meaning)| text.replace(word, meaning))
}

macro_rules! add {
    ($arguments:expr, $value:expr) => {
        match $value {
            Value::Text(value) => $arguments.add(value),
            Value::Int(value) => $arguments.add(value),
            Value::Bool(value) => $arguments.add(value),
            Value::Blob(value) => $arguments.add(value),
        }
        .map_err(Error::internal)?
    };
}

pub(super) fn postgres(query: Query) -> Result<(String, PgArguments)> {
    let mut arguments = PgArguments::default();
    Ok((postgres_text(query, &mut arguments)?, arguments))
}

/// A batch is one array for each column.
fn postgres_text(query: Query, arguments: &mut PgArguments) -> Result<String> {
    let mut text = translate(&query.text, POSTGRES_WORDS);
    for value in query.parameters {
        add!(arguments, value);
    }
    if let Some(Table { columns, mut rows }) = query.table {
        let mut arrays = Vec::new();
        for column in 0..rows[0].len() {
            macro_rules! array {
                ($variant:path) => {{
                    let cell =
                        |row: &mut Vec<Value>| if let $variant(value) = &mut row[column] { value.take() } else { None };
                    arguments.add(rows.iter_mut().map(cell).collect::<Vec<_>>())
                }};
            }
            match rows[0][column] {
                Value::Text(_) => array!(Value::Text),
                Value::Int(_) => array!(Value::Int),
                Value::Bool(_) => array!(Value::Bool),
                Value::Blob(_) => array!(Value::Blob),
            }
            .map_err(Error::internal)?;
            arrays.push(format!("${}", arguments.len()));
        }
        text = format!("WITH batch ({columns}) AS (SELECT * FROM unnest({})) {text}", arrays.join(", "));
    }
    Ok(text)
}

/// A group is one statement, or none if it has nothing to do. A step runs when its rows are read, which is in order.
/// `fell_short`, from the task service's schema, raises the error that undoes them all.
pub(super) fn postgres_group(group: Group) -> Result<Option<(String, PgArguments)>> {
    let (mut arguments, mut steps) = (PgArguments::default(), Vec::new());
    // The server gives up on a lock before the caller gives up on the server, so that no statement is left waiting.
    let mut reads =
        vec!["SELECT CAST(NULL AS TEXT) FROM set_config('lock_timeout', '15s', TRUE) HAVING count(*) = 0".to_owned()];
    for (number, Step { query, report }) in group.steps.into_iter().enumerate() {
        if query.batch_rows() == 0 {
            continue;
        }
        let text = postgres_text(query, &mut arguments)?;
        steps.push(format!("step{number} AS ({text} RETURNING {} AS report)", report.unwrap_or("NULL")));
        let column = arguments.len();
        reads.push(format!("SELECT fell_short({number}) FROM step{number} HAVING count(*) <> cardinality(${column})"));
        reads.extend(report.map(|_| format!("SELECT report FROM step{number} WHERE report IS NOT NULL")));
    }
    if let Some((channel, payload)) = group.notification {
        add!(arguments, Value::from(payload));
        steps.push(format!("sent AS (SELECT pg_notify('{channel}', ${}))", arguments.len()));
        reads.push("SELECT NULL FROM sent HAVING count(*) = 0".to_owned());
    }
    Ok((!steps.is_empty()).then(|| (format!("WITH {} {}", steps.join(", "), reads.join(" UNION ALL ")), arguments)))
}

/// The step for which `fell_short` raised this error, if it did.
pub(super) fn short_step(error: &sqlx::Error) -> Option<usize> {
    let refusal = error.as_database_error()?.try_downcast_ref::<PgDatabaseError>()?;
    refusal.detail().filter(|_| refusal.code() == "LW001")?.parse().ok()
}

/// A batch is a VALUES list, padded with NULL rows to a power of two so that few statements need preparing.
pub(super) fn sqlite(query: Query) -> Result<Vec<(String, SqliteArguments)>> {
    let text = translate(&query.text, SQLITE_WORDS);
    let statement = |text: String, cells: &mut dyn Iterator<Item = Value>| -> Result<_> {
        let mut arguments = SqliteArguments::default();
        for value in cells {
            add!(arguments, value);
        }
        Ok((text, arguments))
    };
    let Some(Table { columns, rows }) = query.table else {
        return Ok(vec![statement(text, &mut query.parameters.into_iter())?]);
    };
    let (width, mut left) = (rows[0].len(), rows.len());
    let mut cells = rows.into_iter().flatten();
    let row = format!("({})", vec!["?"; width].join(","));
    let mut statements = Vec::new();
    while left > 0 {
        let count = left.min(SQLITE_BATCH_ROWS);
        let padded = count.next_power_of_two();
        left -= count;
        // The batch's anonymous parameters come first, so the query's own numbers move up.
        let mut body = text.clone();
        for number in (1..=query.parameters.len()).rev() {
            body = body.replace(&format!("${number}"), &format!("?{}", padded * width + number));
        }
        let values = vec![row.as_str(); padded].join(",");
        let padding = std::iter::repeat_n(Value::Int(None), (padded - count) * width);
        statements.push(statement(
            format!("WITH batch ({columns}) AS (SELECT * FROM (VALUES {values}) WHERE column1 IS NOT NULL) {body}"),
            &mut cells.by_ref().take(count * width).chain(padding).chain(query.parameters.iter().cloned()),
        )?);
    }
    Ok(statements)
}

pub(super) fn is_full(refusal: &dyn DatabaseError) -> bool {
    matches!(refusal.code().as_deref(), Some("13" | "53100"))
}

/// Whether a refusal is about the database's condition and not about the statement.
pub(super) fn is_passing(refusal: &dyn DatabaseError) -> bool {
    let code = refusal.code().unwrap_or_default();
    if refusal.try_downcast_ref::<PgDatabaseError>().is_some() {
        // Connection, transaction state, rollback, resources, locks, shutdown and system errors.
        return ["08", "25", "40", "53", "55P03", "57", "58"].iter().any(|class| code.starts_with(class));
    }
    // BUSY, LOCKED, NOMEM, IOERR, FULL and CANTOPEN.
    code.parse::<u32>().is_ok_and(|code| [5, 6, 7, 10, 13, 14].contains(&(code & 0xff)))
}

pub struct Listener(Option<PgListener>);

impl Db {
    /// Clears deleted content out of SQLite's write-ahead log. On PostgreSQL that is left to its vacuum.
    pub async fn scrub(&self) -> Result<()> {
        if !self.is_shared() {
            sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(self).await?;
        }
        Ok(())
    }

    /// Tells every listener. The payload is under 8,000 bytes. SQLite has nobody else to tell.
    pub async fn notify(&self, channel: &'static str, payload: String) -> Result<()> {
        if self.is_shared() {
            sql("SELECT pg_notify($1, $2)").bind(channel).bind(payload).execute(self).await?;
        }
        Ok(())
    }

    pub async fn listen(&self, channel: &str) -> Result<Listener> {
        let Pools::Postgres(pool) = &self.0 else { return Ok(Listener(None)) };
        let mut listener = PgListener::connect_with(pool).await?;
        listener.listen(channel).await?;
        Ok(Listener(Some(listener)))
    }
}

impl Listener {
    /// The next payload. After an error, notifications may have been missed: listen again, then look.
    pub async fn next(&mut self) -> Result<String> {
        let Some(listener) = &mut self.0 else { return std::future::pending().await };
        let lost = || Error::Unavailable("the connection to the database was lost".into());
        Ok(listener.try_recv().await?.ok_or_else(lost)?.payload().to_owned())
    }
}
