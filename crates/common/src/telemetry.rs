//! Logs, metrics and traces.

use tracing_subscriber::EnvFilter;

/// Logs to stderr. `filter` is in `RUST_LOG`'s syntax.
pub fn init(filter: &str) {
    tracing_subscriber::fmt().with_env_filter(EnvFilter::new(filter)).with_writer(std::io::stderr).init();
}
