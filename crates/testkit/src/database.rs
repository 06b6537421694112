//! A fresh database for one test.

use std::env;

use legwork_common::{db::Location, id, secret::ExposeSecret};
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;
use url::Url;

/// An empty PostgreSQL database if `LEGWORK_TEST_POSTGRES` names a server, else a folder for SQLite. Dropping it
/// deletes it.
pub struct Database(Kind);

enum Kind {
    Sqlite(TempDir),
    Postgres { server: String, name: String, url: String },
}

/// The PostgreSQL server that the tests were given.
pub fn postgres_server() -> Option<String> {
    env::var("LEGWORK_TEST_POSTGRES").ok().filter(|url| !url.is_empty())
}

impl Database {
    pub async fn new() -> Self {
        match postgres_server() {
            Some(server) => Self::postgres(&server).await,
            None => Self::sqlite(),
        }
    }

    pub fn sqlite() -> Self {
        Self(Kind::Sqlite(TempDir::new().expect("a temporary folder")))
    }

    pub async fn postgres(server: &str) -> Self {
        let name = id::random("legwork_test_", 16);
        execute(server, format!("CREATE DATABASE {name}")).await.expect("a new database on the test server");
        let mut url = Url::parse(server).expect("a postgres:// URL");
        url.set_path(&name);
        Self(Kind::Postgres { server: server.to_owned(), name, url: url.into() })
    }

    pub fn location(&self) -> Location {
        match &self.0 {
            Kind::Sqlite(folder) => Location::Folder(folder.path().to_owned()),
            Kind::Postgres { url, .. } => Location::Postgres(url.as_str().into()),
        }
    }

    /// `None` on SQLite.
    pub fn url(&self) -> Option<&str> {
        match &self.0 {
            Kind::Sqlite(_) => None,
            Kind::Postgres { url, .. } => Some(url),
        }
    }

    /// Ends every connection to this database, as a restart of PostgreSQL would. SQLite has none.
    pub async fn cut_connections(&self) {
        if let Kind::Postgres { server, name, .. } = &self.0 {
            let statement = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'");
            execute(server, statement).await.expect("the test server");
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Kind::Postgres { server, name, .. } = &self.0 else { return };
        let remove = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(execute(server, format!("DROP DATABASE {name} WITH (FORCE)")))
        };
        // The test's own runtime cannot be blocked on from inside.
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(remove).join()) {
            eprintln!("cannot drop the test database {name}: {error}");
        }
    }
}

async fn execute(server: &str, statement: String) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(server).await?;
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
    connection.close().await
}

/// Does `work` while a transaction of the test's own holds the locks that `update` takes in a service's database.
pub async fn while_locked<T>(database: Location, service: &str, update: &str, work: impl Future<Output = T>) -> T {
    let lock = sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {update}")));
    match database {
        Location::Folder(folder) => {
            let file = SqliteConnectOptions::new().filename(folder.join(format!("{service}.db")));
            let mut connection = SqliteConnection::connect_with(&file).await.expect("the service's file");
            lock.execute(&mut connection).await.expect("the lock");
            work.await
        }
        Location::Postgres(url) => {
            let mut connection = PgConnection::connect(url.expose_secret()).await.expect("the test server");
            lock.execute(&mut connection).await.expect("the lock");
            work.await
        }
    }
}

/// Changes a service's rows as another replica would, with no notice of it.
pub async fn change_rows(database: Location, service: &str, update: &str) {
    while_locked(database, service, &format!("{update}; COMMIT"), async {}).await;
}
