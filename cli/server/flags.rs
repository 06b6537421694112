//! The settings of the two services, as flags and variables.

use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};

/// What every command that may start the services needs.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Services")]
pub struct Setup {
    /// Providers, prices and MCP servers, as TOML. No file is read unless it is named
    #[arg(long, env = "LEGWORK_CONFIG", value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// A postgres:// URL, in place of SQLite in the data folder [env: LEGWORK_DATABASE_URL, LEGWORK_DATABASE_URL_FILE]
    #[arg(long, value_name = "URL", global = true)]
    pub database_url: Option<String>,
    /// A model on the Hugging Face hub, a folder, PROVIDER/NAME of a configured provider, or `none`
    #[arg(long, env = "LEGWORK_EMBEDDER", default_value = legwork_memory::DEFAULT_MODEL, global = true)]
    pub embedder: String,
    /// The memory for all owners' search indexes, in MiB
    #[arg(long, env = "LEGWORK_INDEX_MEMORY_MB", value_name = "MIB", default_value_t = 2048, global = true)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub index_memory_mb: u32,
    /// Let webhooks and fetch_url reach this host although its address is not public. Repeatable
    #[arg(long, env = "LEGWORK_ALLOW_PRIVATE_HOST", value_name = "HOST", value_delimiter = ',', global = true)]
    pub allow_private_host: Vec<String>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Runs")]
pub struct Runs {
    /// PROVIDER/NAME or `offline`. Default: a current Anthropic or OpenAI model, by which key is set
    #[arg(long, env = "LEGWORK_MODEL")]
    pub model: Option<String>,
    /// How many runs this process works on at once
    #[arg(long, env = "LEGWORK_MAX_RUNS", value_name = "N", default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    pub max_runs: u32,
    /// How long after a crash another worker takes a run over
    #[arg(long, env = "LEGWORK_LEASE", value_name = "DURATION", default_value = "15s", value_parser = lease)]
    pub lease: Duration,
    /// How long a model call is retried before its run fails
    #[arg(long, env = "LEGWORK_PROVIDER_PATIENCE", value_name = "DURATION", default_value = "30m")]
    #[arg(value_parser = duration)]
    pub provider_patience: Duration,
    /// Delete runs this long after they ended, such as 90d. Default: keep them
    #[arg(long, env = "LEGWORK_RETENTION", value_name = "DURATION", value_parser = retention)]
    pub retention: Option<Duration>,
    /// Calls that one owner may make in a second
    #[arg(long, env = "LEGWORK_MAX_REQUESTS_PER_SECOND", value_name = "N", default_value_t = 20_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub max_requests_per_second: u32,
    /// Runs that one owner may have queued
    #[arg(long, env = "LEGWORK_MAX_QUEUED_RUNS", value_name = "N", default_value_t = 100_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub max_queued_runs: u32,
    /// Streams that one owner may have open
    #[arg(long, env = "LEGWORK_MAX_OPEN_STREAMS", value_name = "N", default_value_t = 20_000)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub max_open_streams: u32,
    /// Sets the calendar that schedules and prompts see, for tests
    #[arg(long, env = "LEGWORK_CLOCK_START", value_name = "TIME", hide = true)]
    pub clock_start: Option<jiff::Timestamp>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Network")]
pub struct Network {
    /// Where the task service listens for gRPC. Port 0 takes a free one
    #[arg(long, env = "LEGWORK_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_LISTEN)]
    pub listen: String,
    /// Where the memory service listens for gRPC
    #[arg(long, env = "LEGWORK_MEMORY_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:50052")]
    pub memory_listen: String,
    /// Where the console listens
    #[arg(long, env = "LEGWORK_HTTP_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    pub http_listen: String,
    /// Where `serve task` finds the memory service
    #[arg(long, env = "LEGWORK_MEMORY_URL", value_name = "URL", default_value = "http://127.0.0.1:50052")]
    pub memory_url: String,
    /// Serve all ports over TLS, with this PEM certificate chain
    #[arg(long, env = "LEGWORK_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, env = "LEGWORK_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
}

pub const DEFAULT_LISTEN: &str = "127.0.0.1:50051";

impl Runs {
    /// For services that are started only to answer a call, and run nothing.
    pub fn idle() -> Self {
        Self {
            model: None,
            max_runs: 1,
            lease: Duration::from_secs(15),
            provider_patience: Duration::ZERO,
            retention: None,
            max_requests_per_second: u32::MAX,
            max_queued_runs: u32::MAX,
            max_open_streams: u32::MAX,
            clock_start: None,
        }
    }
}

/// At most a century, so that adding it to a time cannot overflow.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration =
        humantime::parse_duration(text.trim()).map_err(|error| format!("{error}; write it as 30s, 5m or 7d"))?;
    if duration > Duration::from_hours(100 * 366 * 24) {
        return Err("it must be at most 100 years".into());
    }
    Ok(duration)
}

fn at_least(text: &str, least: Duration) -> Result<Duration, String> {
    let duration = duration(text)?;
    if duration < least {
        return Err(format!("it must be at least {}", humantime::format_duration(least)));
    }
    Ok(duration)
}

fn lease(text: &str) -> Result<Duration, String> {
    at_least(text, Duration::from_millis(100))
}

/// Refuses 0, which many programs read as "keep for ever" and which here would delete every run.
fn retention(text: &str) -> Result<Duration, String> {
    at_least(text, Duration::from_secs(1)).map_err(|problem| format!("{problem}; leave it out to keep all runs"))
}
