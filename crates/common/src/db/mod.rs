//! One handle for SQLite and PostgreSQL, so that each query is written once.

mod dialect;
mod group;
mod open;
mod query;
mod value;

use std::{fs::File, sync::Arc};

pub use dialect::Listener;
pub use group::{Group, StepId, Verdict};
pub use open::{Location, OpenError};
pub use query::{Executor, Query, Row, sql};
use sqlx::{PgPool, Postgres, Sqlite, SqlitePool, Transaction};
pub use value::{Column, Value};

use crate::{Error, Result};

/// Cheap to clone.
#[derive(Clone)]
pub struct Db(Pools);

#[derive(Clone)]
enum Pools {
    /// SQLite has one writer at a time, so writers queue for one connection instead of polling its lock.
    Sqlite {
        writer: SqlitePool,
        readers: SqlitePool,
        _lock: Arc<File>,
    },
    Postgres(PgPool),
}

/// A writing transaction. Dropping it rolls it back. While it is open, run queries on it and not on the [`Db`].
pub struct Tx(Transactions);

enum Transactions {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

impl Db {
    pub async fn begin(&self) -> Result<Tx> {
        Ok(Tx(match &self.0 {
            // A deferred transaction that reads and then writes fails instead of waiting.
            Pools::Sqlite { writer, .. } => Transactions::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            Pools::Postgres(pool) => Transactions::Postgres(pool.begin().await?),
        }))
    }

    /// Whether other processes may be using the same tables.
    pub fn is_shared(&self) -> bool {
        matches!(self.0, Pools::Postgres(_))
    }

    /// Repeats a delete of a limited number of rows until none is left, so that other writers get their turns.
    pub async fn drain(&self, delete: impl Fn() -> Query) -> Result<()> {
        while delete().execute(self).await? > 0 {}
        Ok(())
    }

    pub async fn ping(&self) -> Result<()> {
        sql("SELECT 1").one(self).await.map(drop)
    }

    pub async fn close(&self) {
        match &self.0 {
            Pools::Sqlite { writer, readers, .. } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres(pool) => pool.close().await,
        }
    }
}

impl Tx {
    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Transactions::Sqlite(tx) => Ok(tx.commit().await?),
            Transactions::Postgres(tx) => Ok(tx.commit().await?),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::*;
        let cause = match &error {
            Database(refusal) if refusal.is_unique_violation() => return Self::Conflict,
            Database(refusal) if dialect::is_full(refusal.as_ref()) => {
                return Self::Unavailable("the database's disk is full; free some space, and try again".into());
            }
            Database(refusal) if dialect::is_passing(refusal.as_ref()) => refusal.message().to_owned(),
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed | BeginFailed => error.to_string(),
            _ => return Self::internal(error),
        };
        Self::Unavailable(format!("the database is not available ({cause}); try again"))
    }
}
