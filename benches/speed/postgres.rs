//! A PostgreSQL of the bench's own, so that all of its CPU time belongs to the measurement.

use std::fs;

use anyhow::{Context, Result};
use legwork_testkit::Cluster;
use sqlx::{Connection, PgConnection};

pub const SETTINGS: [&str; 2] = ["shared_buffers=512MB", "max_wal_size=4GB"];

pub struct Postgres {
    pub url: String,
    pub version: String,
    pid: u32,
    _cluster: Cluster,
}

impl Postgres {
    pub async fn start() -> Result<Self> {
        let cluster = Cluster::start(&SETTINGS);
        let url = cluster.url();
        let pid_file = fs::read_to_string(cluster.data().join("postmaster.pid"))?;
        let pid = pid_file.lines().next().context("postmaster.pid is empty")?.parse()?;
        let version = value(&url, "SELECT split_part(version(), ' ', 2)").await?;
        Ok(Self { url, version, pid, _cluster: cluster })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Those of other clients.
    pub async fn connections(&self) -> Result<String> {
        value(&self.url, "SELECT (count(*) - 1)::text FROM pg_stat_activity WHERE backend_type = 'client backend'")
            .await
    }
}

async fn value(url: &str, query: &'static str) -> Result<String> {
    let mut connection = PgConnection::connect(url).await?;
    let value = sqlx::query_scalar(query).fetch_one(&mut connection).await?;
    connection.close().await?;
    Ok(value)
}
