//! A PostgreSQL of the bench's own, so that all of its CPU time belongs to the measurement.

use std::{
    env,
    fs::{self, File},
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use anyhow::{Context, Result, ensure};
use legwork_testkit::eventually;
use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User},
};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use crate::helper;

pub const SETTINGS: [&str; 2] = ["shared_buffers=512MB", "max_wal_size=4GB"];

pub struct Postgres {
    pub url: String,
    pub version: String,
    server: Child,
    _folder: TempDir,
}

/// The folder of PostgreSQL's server programs: on the PATH, or where Debian puts them.
pub fn programs() -> Option<PathBuf> {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = debian.map(|entry| entry.path().join("bin")).max();
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(newest).find(|folder| folder.join("initdb").exists())
}

impl Postgres {
    pub async fn start(programs: &Path) -> Result<Self> {
        let folder = TempDir::new()?;
        // PostgreSQL refuses to run as root.
        let user = Uid::effective().is_root().then(|| User::from_name("nobody")?.context("there is no user nobody"));
        let user = user.transpose()?;
        chown(folder.path(), user.as_ref().map(|user| user.uid.as_raw()), None)?;
        let command = |program: &str| {
            let mut command = Command::new(programs.join(program));
            command.current_dir(folder.path()).args(["-D", "data"]);
            if let Some(user) = &user {
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            command
        };

        let mut initdb = tokio::process::Command::from(command("initdb"));
        helper::output(initdb.args(["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale"])).await?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let log = folder.path().join("log");
        let server = command("postgres")
            .args(["-h", "127.0.0.1", "-p", &port, "-k", ""])
            .args(SETTINGS.into_iter().flat_map(|setting| ["-c", setting]))
            .stderr(File::create(&log)?)
            .spawn()?;
        let url = format!("postgres://postgres@127.0.0.1:{port}/postgres");
        let mut postgres = Self { url, version: String::new(), server, _folder: folder };

        let answers_or_ended = async || {
            let ended = !matches!(postgres.server.try_wait(), Ok(None));
            (ended || PgConnection::connect(&postgres.url).await.is_ok()).then_some(!ended)
        };
        ensure!(eventually("PostgreSQL", answers_or_ended).await, "PostgreSQL ended: {}", fs::read_to_string(log)?);
        postgres.version = postgres.value("SELECT split_part(version(), ' ', 2)").await?;
        Ok(postgres)
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// Those of other clients.
    pub async fn connections(&self) -> Result<String> {
        self.value("SELECT (count(*) - 1)::text FROM pg_stat_activity WHERE backend_type = 'client backend'").await
    }

    async fn value(&self, query: &'static str) -> Result<String> {
        let mut connection = PgConnection::connect(&self.url).await?;
        let value = sqlx::query_scalar(query).fetch_one(&mut connection).await?;
        connection.close().await?;
        Ok(value)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // SIGQUIT ends its children too, and skips the checkpoint of data that is about to be deleted.
        if matches!(self.server.try_wait(), Ok(None)) && kill(Pid::from_raw(self.pid() as i32), Signal::SIGQUIT).is_ok()
        {
            let _ = self.server.wait();
        }
    }
}
