//! The memory service in a process of its own, so that its memory and its start can be measured.

use std::{env, fs, path::Path, process::Stdio};

use anyhow::{Context, Result};
use legwork_common::{db::Location, grpc};
use legwork_memory::{Embedder, Service, Settings};
use legwork_proto::client::Client;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::TcpListener,
    process::{Child, Command},
};
use tokio_util::sync::CancellationToken;

const TOKEN: &str = "the-token-of-a-benchmark-on-loopback";

pub struct Server {
    pub client: Client,
    process: Child,
}

impl Server {
    pub async fn start(folder: &Path, embedder: &str) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let mut command = Command::new(env::current_exe()?);
        command.arg("serve").arg(folder).arg(embedder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn()?;
        let url = BufReader::new(process.stdout.take().context("no stdout")?).lines().next_line().await?;
        let channel = grpc::channel(&url.context("the service did not start")?, None)?;
        Ok(Self { client: Client::new(channel, TOKEN)?, process })
    }

    /// As Linux reports it.
    pub fn resident_memory(&self) -> Option<String> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()?)).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
        Some(format!("{} MiB", kib.trim().parse::<u64>().ok()? / 1_024))
    }

    /// Waiting closes its stdin.
    pub async fn stop(mut self) -> Result<()> {
        Ok(self.process.wait().await.map(drop)?)
    }
}

/// Prints its address, and serves until stdin closes.
pub async fn serve(folder: &str, embedder: &str) -> Result<()> {
    let settings = Settings {
        database: Location::Folder(folder.into()),
        service_token: TOKEN.into(),
        embedder: if embedder == "none" { Embedder::None } else { Embedder::Model(embedder.into()) },
        index_memory_bytes: 2 << 30,
    };
    let service = Service::open(settings).await?;
    let (listener, shutdown) = (TcpListener::bind("127.0.0.1:0").await?, CancellationToken::new());
    println!("http://{}", listener.local_addr()?);
    let guard = shutdown.clone().drop_guard();
    tokio::spawn(async move { (tokio::io::stdin().read_u8().await, drop(guard)).0 });
    service.serve(grpc::Port { listener, tls: None, shutdown }).await
}
