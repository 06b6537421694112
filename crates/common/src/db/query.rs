//! Building and running a query.

use std::borrow::Cow;

use sqlx::{AssertSqlSafe, Row as _, postgres::PgRow, sqlite::SqliteRow};

use super::{Column, Db, Pools, Transactions, Tx, Value, dialect};
use crate::{Error, Result};

/// A query with `$1`-style parameters. Its text is static, so nothing from outside can become SQL.
///
/// The text may hold `{now}` (the database's clock, in microseconds) and `{skip_locked}`.
pub fn sql(text: &'static str) -> Query {
    Query { text: text.into(), parameters: Vec::new(), table: None }
}

#[must_use]
pub struct Query {
    pub(super) text: Cow<'static, str>,
    pub(super) parameters: Vec<Value>,
    pub(super) table: Option<Table>,
}

pub(super) struct Table {
    pub columns: &'static str,
    pub rows: Vec<Vec<Value>>,
}

/// Where a query runs: `&Db` or `&mut Tx`.
pub enum Executor<'a> {
    Db(&'a Db),
    Tx(&'a mut Tx),
}

impl<'a> From<&'a Db> for Executor<'a> {
    fn from(db: &'a Db) -> Self {
        Self::Db(db)
    }
}

impl<'a> From<&'a mut Tx> for Executor<'a> {
    fn from(tx: &'a mut Tx) -> Self {
        Self::Tx(tx)
    }
}

impl Query {
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.parameters.push(value.into());
        self
    }

    /// Appends text.
    pub fn push(mut self, text: &'static str) -> Self {
        self.text.to_mut().push_str(text);
        self
    }

    /// Appends text in which `$?` stands for `value`.
    pub fn push_with(mut self, text: &'static str, value: impl Into<Value>) -> Self {
        self.parameters.push(value.into());
        self.text.to_mut().push_str(&text.replace("$?", &format!("${}", self.parameters.len())));
        self
    }

    /// Appends a condition as [`Self::push_with`] does, if there is a value for it.
    pub fn filter(self, text: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.push_with(text, value),
            None => self,
        }
    }

    /// Gives the query a table named `batch` of these rows, so that one statement does the work of many.
    ///
    /// `columns` is a list such as `"id, name"`, and the first is never NULL. With no rows, nothing is run. On SQLite a
    /// large batch runs in several statements, and an `INSERT … SELECT … ON CONFLICT` needs a `WHERE` clause.
    pub fn batch<const N: usize>(mut self, columns: &'static str, rows: impl IntoIterator<Item = [Value; N]>) -> Self {
        self.table = Some(Table { columns, rows: rows.into_iter().map(Vec::from).collect() });
        self
    }

    pub(super) fn batch_rows(&self) -> usize {
        self.table.as_ref().map_or(0, |table| table.rows.len())
    }

    pub async fn all<'a>(self, on: impl Into<Executor<'a>>) -> Result<Vec<Row>> {
        Ok(self.run(on.into(), true).await?.rows)
    }

    pub async fn optional<'a>(self, on: impl Into<Executor<'a>>) -> Result<Option<Row>> {
        Ok(self.all(on).await?.into_iter().next())
    }

    pub async fn one<'a>(self, on: impl Into<Executor<'a>>) -> Result<Row> {
        self.optional(on).await?.ok_or_else(|| Error::internal("a query that must return a row returned none"))
    }

    /// Returns the number of rows changed.
    pub async fn execute<'a>(self, on: impl Into<Executor<'a>>) -> Result<u64> {
        Ok(self.run(on.into(), false).await?.changed)
    }

    async fn run(self, on: Executor<'_>, fetch: bool) -> Result<Output> {
        let mut output = Output { rows: Vec::new(), changed: 0 };
        if self.table.as_ref().is_some_and(|table| table.rows.is_empty()) {
            return Ok(output);
        }
        macro_rules! run {
            ($statements:expr, $executor:expr, $row:path) => {
                for (text, arguments) in $statements {
                    let query = sqlx::query_with(AssertSqlSafe(text), arguments);
                    if fetch {
                        output.rows.extend(query.fetch_all($executor).await?.into_iter().map(|row| Row($row(row))));
                    } else {
                        output.changed += query.execute($executor).await?.rows_affected();
                    }
                }
            };
        }
        match on {
            Executor::Db(Db(Pools::Sqlite { writer, readers, .. })) => {
                let pool = if self.text.starts_with("SELECT") { readers } else { writer };
                run!(dialect::sqlite(self)?, pool, Rows::Sqlite);
            }
            Executor::Tx(Tx(Transactions::Sqlite(tx))) => run!(dialect::sqlite(self)?, &mut **tx, Rows::Sqlite),
            Executor::Db(Db(Pools::Postgres(pool))) => run!([dialect::postgres(self)?], pool, Rows::Postgres),
            Executor::Tx(Tx(Transactions::Postgres(tx))) => run!([dialect::postgres(self)?], &mut **tx, Rows::Postgres),
        }
        Ok(output)
    }
}

struct Output {
    rows: Vec<Row>,
    changed: u64,
}

pub struct Row(Rows);

enum Rows {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn get<'r, T: Column<'r>>(&'r self, column: &str) -> Result<T> {
        match &self.0 {
            Rows::Sqlite(row) => Ok(row.try_get(column)?),
            Rows::Postgres(row) => Ok(row.try_get(column)?),
        }
    }

    /// A column that holds an encoded message.
    pub fn message<M: prost::Message + Default>(&self, column: &str) -> Result<M> {
        Ok(M::decode(self.get::<&[u8]>(column)?)?)
    }

    pub fn owner(&self) -> Result<crate::Owner> {
        crate::Owner::parse("owner", self.get("owner")?)
    }

    /// A column of microseconds that may be NULL.
    pub fn time(&self, column: &str) -> Result<Option<prost_types::Timestamp>> {
        Ok(self.get::<Option<i64>>(column)?.map(legwork_proto::time::from_micros))
    }
}
