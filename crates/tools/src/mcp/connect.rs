//! Opens a connection to an MCP server, over either transport and with either handshake.

use std::{
    env,
    path::{self, PathBuf},
    process::Stdio,
    sync::Arc,
};

use anyhow::Context;
use legwork_common::http;
use parking_lot::Mutex;
use reqwest::{header::HeaderMap, redirect};
use rmcp::{
    RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, TokioChildProcess, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    io::AsyncReadExt,
    process::{ChildStderr, Command},
};
use url::Url;

const STDERR_KEPT_BYTES: usize = 1_024;
/// rmcp's default of 16 would queue runs behind each other's slow calls.
const REQUESTS_AT_ONCE: usize = 1_024;

/// Dropping it ends a child process.
pub type Connection = RunningService<RoleClient, ClientConfig>;

pub enum Endpoint {
    Child(Child),
    Remote(Remote),
}

pub struct Child {
    pub command: PathBuf,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub env: Vec<(String, SecretString)>,
}

pub struct Remote {
    pub url: Url,
    pub headers: HeaderMap,
}

impl Endpoint {
    pub async fn connect(&self) -> anyhow::Result<Connection> {
        let either =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
        let connection = match self.open(either).await {
            Ok(connection) => connection,
            // Some older servers hang up on the newer handshake's first message.
            Err(_) => self.open(ClientLifecycleMode::Initialize).await?,
        };
        // A cached list would say nothing about whether the server is alive.
        connection.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(connection)
    }

    async fn open(&self, handshake: ClientLifecycleMode) -> anyhow::Result<Connection> {
        let identity = Implementation::new("legwork", env!("CARGO_PKG_VERSION"));
        let mut client = ClientConfig::new(ClientCapabilities::default(), identity);
        client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        match self {
            Self::Remote(remote) => Ok(client.serve_with_lifecycle(remote.transport()?, handshake).await?),
            Self::Child(child) => {
                let (transport, stderr) = child.spawn().with_context(|| format!("cannot start {:?}", child.command))?;
                let last_words = stderr.map(keep_tail).unwrap_or_default();
                let connection = client.serve_with_lifecycle(transport, handshake).await;
                connection.with_context(|| format!("its stderr ends {:?}", String::from_utf8_lossy(&last_words.lock())))
            }
        }
    }

    /// An error's text without the secrets that it may quote.
    pub fn redact(&self, text: String) -> String {
        match self {
            Self::Remote(remote) => text.replace(remote.url.as_str(), &remote.url.origin().ascii_serialization()),
            Self::Child(child) => {
                let long = child.env.iter().filter(|(_, value)| value.expose_secret().len() >= 8);
                long.fold(text, |text, (name, value)| text.replace(value.expose_secret(), &format!("${name}")))
            }
        }
    }
}

impl Child {
    fn spawn(&self) -> std::io::Result<(TokioChildProcess, Option<ChildStderr>)> {
        let mut command = Command::new(self.program()?);
        command.args(&self.args).kill_on_drop(true).env_clear();
        command.envs(self.env.iter().map(|(name, value)| (name, value.expose_secret())));
        if let Some(cwd) = &self.cwd {
            command.current_dir(cwd);
        }
        TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn()
    }

    /// A bare name is looked up on Legwork's own `PATH`, since the child may have none.
    fn program(&self) -> std::io::Result<PathBuf> {
        if self.command.components().count() > 1 {
            return path::absolute(&self.command);
        }
        let folders = env::var_os("PATH").unwrap_or_default();
        let found = env::split_paths(&folders).map(|folder| folder.join(&self.command)).find(|path| path.is_file());
        Ok(found.unwrap_or_else(|| self.command.clone()))
    }
}

/// Drains a child's stderr, which may quote its calls and so stays out of the log unless it fails to start.
fn keep_tail(mut stderr: ChildStderr) -> Arc<Mutex<Vec<u8>>> {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let tail = kept.clone();
    tokio::spawn(async move {
        let mut piece = [0; 4_096];
        while let Ok(length @ 1..) = stderr.read(&mut piece).await {
            let mut tail = tail.lock();
            tail.extend(&piece[..length]);
            let excess = tail.len().saturating_sub(STDERR_KEPT_BYTES);
            tail.drain(..excess);
        }
    });
    kept
}

impl Remote {
    fn transport(&self) -> anyhow::Result<StreamableHttpClientTransport<reqwest::Client>> {
        // Python servers redirect `/mcp` to `/mcp/`. Another origin must not get the headers.
        let origin = self.url.origin();
        let redirects = redirect::Policy::custom(move |attempt| {
            let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
            let harmless = keeps_body && attempt.url().origin() == origin && attempt.previous().len() < 3;
            if harmless { attempt.follow() } else { attempt.stop() }
        });
        let client = http::client_for(&self.url).default_headers(self.headers.clone()).redirect(redirects).build()?;
        let config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str())
            .max_concurrent_requests(REQUESTS_AT_ONCE)
            // It would send a call a second time.
            .reinit_on_expired_session(false);
        Ok(StreamableHttpClientTransport::with_client(client, config))
    }
}
