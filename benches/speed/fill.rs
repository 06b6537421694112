//! Filling a database with copies of one real finished run.

use anyhow::Result;
use legwork_proto::task::Run;
use sqlx::{
    AssertSqlSafe, Column, Connection, PgConnection, Row, SqliteConnection, raw_sql, sqlite::SqliteConnectOptions,
};

use crate::stack::Stack;

const COPIES_PER_STATEMENT: usize = 20_000;

enum Sql {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

macro_rules! either {
    ($sql:expr, $connection:ident => $body:expr) => {
        match $sql {
            Sql::Sqlite($connection) => $body,
            Sql::Postgres($connection) => $body,
        }
    };
}

/// Adds copies of `run`, with its task, journal and activity. Legwork is stopped, and holds no other task.
pub async fn multiply(stack: &Stack, run: &Run, copies: usize) -> Result<()> {
    let mut sql = match stack.legwork.database.url() {
        Some(url) => Sql::Postgres(PgConnection::connect(url).await?),
        None => {
            let file = SqliteConnectOptions::new().filename(stack.legwork.data_dir().join("task.db"));
            Sql::Sqlite(SqliteConnection::connect_with(&file).await?)
        }
    };
    for table in ["tasks", "runs", "journal", "activity"] {
        sql.execute(format!("CREATE TEMP TABLE real_{table} AS SELECT * FROM {table}")).await?;
        let values: Vec<_> = sql.columns(table).await?.iter().map(|column| sql.copy(table, column, run)).collect();
        for first in (1..=copies).step_by(COPIES_PER_STATEMENT) {
            let last = copies.min(first + COPIES_PER_STATEMENT - 1);
            sql.execute(format!(
                "WITH RECURSIVE copies (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM copies WHERE n < {last})
                 INSERT INTO {table} SELECT {} FROM copies CROSS JOIN real_{table} ORDER BY n",
                values.join(", ")
            ))
            .await?;
        }
    }
    sql.execute(format!("UPDATE daily_totals SET succeeded = succeeded + {copies}")).await?;
    if let Sql::Postgres(_) = sql {
        // What the server would have done by itself while the rows came in.
        sql.execute("VACUUM ANALYZE".into()).await?;
        sql.execute("CHECKPOINT".into()).await?;
    }
    Ok(either!(sql, connection => connection.close().await)?)
}

/// As SQL: an id of the usual length for copy `n`. It begins with 10, which dates it to 2005.
fn id(prefix: &str, last_digit: &str) -> String {
    format!("('{prefix}' || CAST(1000000000000000000 + n AS TEXT) || CAST({last_digit} AS TEXT))")
}

impl Sql {
    async fn execute(&mut self, text: String) -> Result<()> {
        Ok(either!(self, connection => raw_sql(AssertSqlSafe(text)).execute(connection).await.map(drop))?)
    }

    async fn columns(&mut self, table: &str) -> Result<Vec<String>> {
        let query = raw_sql(AssertSqlSafe(format!("SELECT * FROM {table}")));
        either!(self, connection => {
            Ok(query.fetch_one(connection).await?.columns().iter().map(|column| column.name().into()).collect())
        })
    }

    /// As SQL: a column's value in copy `n`.
    fn copy(&self, table: &str, column: &str, run: &Run) -> String {
        let (task_id, run_id) = (id("t_", "0"), id("r_", "0"));
        match (table, column) {
            ("tasks", "id") | (_, "task_id") => task_id,
            ("runs", "id") => run_id,
            ("activity", "id") => id("e_", "kind"),
            (_, "run_id" | "latest_run_id") => format!("replace({column}, '{}', {run_id})", run.id),
            // Ids of the same length leave the encoded message valid.
            (_, "spec" | "summary") => self.swap(&self.swap(column, &run.task_id, &task_id), &run.id, &run_id),
            _ => column.to_owned(),
        }
    }

    fn swap(&self, bytes: &str, old: &str, new: &str) -> String {
        match self {
            Self::Sqlite(_) => format!("CAST(replace({bytes}, '{old}', {new}) AS BLOB)"),
            Self::Postgres(_) => {
                format!("overlay({bytes} PLACING {new}::bytea FROM position('{old}'::bytea IN {bytes}))")
            }
        }
    }
}
