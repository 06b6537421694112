//! Opening a service's database and bringing its schema up to date.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use legwork_migrations::Schema;
use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    ConnectOptions, Connection, Executor, SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
    postgres::{PgConnectOptions, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{Db, Pools, dialect};

#[derive(Clone, Debug)]
pub enum Location {
    /// SQLite, as `SERVICE.db` in this folder.
    Folder(PathBuf),
    /// A `postgres://` URL.
    Postgres(SecretString),
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "another Legwork process is using {}; stop it, choose another --data-dir, or use PostgreSQL for replicas",
        .0.display()
    )]
    InUse(PathBuf),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

impl Db {
    pub async fn open(location: &Location, schema: &Schema) -> Result<Self, OpenError> {
        match location {
            Location::Folder(folder) => {
                let path = folder.join(format!("{}.db", schema.service));
                let lock = lock(&path)?;
                Ok(open_sqlite(&path, lock, schema).await.with_context(|| format!("cannot open {}", path.display()))?)
            }
            Location::Postgres(url) => Ok(open_postgres(url, schema).await.context("cannot open --database-url")?),
        }
    }
}

fn lock(database: &Path) -> Result<File, OpenError> {
    let path = database.with_extension("lock");
    let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(database.to_owned())),
        Err(TryLockError::Error(error)) => Err(anyhow!("cannot lock {}: {error}", path.display()).into()),
    }
}

async fn open_sqlite(path: &Path, lock: File, schema: &Schema) -> anyhow::Result<Db> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("secure_delete", "ON")
        .pragma("temp_store", "MEMORY")
        .busy_timeout(Duration::from_secs(30))
        .statement_cache_capacity(256)
        .row_buffer_size(512)
        .disable_statement_logging();
    let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
    // A longer log lets a checkpoint write each busy page once for many commits.
    let writing = options.clone().pragma("cache_size", "-8192").pragma("wal_autocheckpoint", "8000");
    let writer = pool(1).connect_with(writing).await?;
    migrator(schema, schema.sqlite).run(&writer).await.map_err(explain)?;
    Ok(Db(Pools::Sqlite { writer, readers: pool(4).connect_lazy_with(options), _lock: Arc::new(lock) }))
}

async fn open_postgres(url: &SecretString, schema: &Schema) -> anyhow::Result<Db> {
    let options: PgConnectOptions = url.expose_secret().parse()?;
    let options = options.application_name(&format!("legwork-{}", schema.service)).disable_statement_logging();
    // Connecting once outside the pool reports the real cause, where the pool would only time out.
    let refused = |error: sqlx::Error| match error.as_database_error() {
        Some(refusal) if refusal.code().as_deref() == Some("3D000") => {
            anyhow!("{}; make it with createdb", refusal.message())
        }
        Some(refusal) => anyhow!("{}", refusal.message()),
        None => error.into(),
    };
    options.connect().await.map_err(refused)?.close().await?;
    let pool = PgPoolOptions::new()
        .max_connections(10)
        .acquire_timeout(Duration::from_secs(5))
        .test_before_acquire(false)
        .before_acquire(|connection, pooled| {
            Box::pin(async move {
                // A plan that suited a tiny table would otherwise stay until the next ANALYZE, a minute into a burst.
                if rand::random_ratio(1, 500) {
                    return Ok(connection.execute("DISCARD PLANS").await.is_ok());
                }
                // A busy connection is known to be alive; one that has been idle may predate a restart.
                Ok(pooled.idle_for < Duration::from_millis(200) || connection.ping().await.is_ok())
            })
        })
        .after_connect(|connection, _| {
            Box::pin(async { connection.execute(dialect::POSTGRES_SESSION).await.map(drop) })
        })
        .connect_with(options)
        .await?;
    migrator(schema, schema.postgres).run(&pool).await.map_err(explain)?;
    Ok(Db(Pools::Postgres(pool)))
}

/// On PostgreSQL it takes an advisory lock, so replicas may start together.
fn migrator(schema: &Schema, scripts: &[&'static str]) -> Migrator {
    let migration = |(version, script): (i64, &&'static str)| {
        Migration::new(version, schema.service.into(), MigrationType::Simple, (*script).into_sql_str(), false)
    };
    let mut migrator = Migrator::with_migrations((1..).zip(scripts).map(migration).collect());
    migrator.dangerous_set_table_name(format!("{}_migrations", schema.service));
    migrator
}

fn explain(error: MigrateError) -> anyhow::Error {
    match error {
        MigrateError::VersionMissing(version) => anyhow!(
            "the database has schema version {version}, from a newer Legwork; run that version, or restore a backup"
        ),
        other => other.into(),
    }
}
