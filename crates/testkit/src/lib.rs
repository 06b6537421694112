//! Scripted servers and process helpers for testing Legwork.
//!
//! ```text
//! let legwork = legwork!()
//!     .script(|request| match request.step() {
//!         0 => Reply::tool("log_progress", json!({"message": "Looking"})),
//!         _ => Reply::complete("The answer"),
//!     })
//!     .start()
//!     .await;
//! let run = legwork.run(task("A question")).await;
//! assert_eq!(run.output, "The answer");
//! assert_eq!(legwork.model.requests().len(), 2);
//! ```
//!
//! Every helper panics on failure, and every wait gives up after [`PATIENCE`].

mod cluster;
mod database;
mod harness;
mod listener;
pub mod mcp;
pub mod model;
mod wait;
mod webhook;

pub use cluster::Cluster;
pub use database::{Database, change_rows, postgres_server, while_locked};
pub use harness::{Builder, ClientExt, Launcher, Legwork, Output, Process, connect, task};
pub use model::{Dialect, ModelRequest, ModelServer, Reply, Stop, by_step, in_order};
pub use nix::sys::signal::Signal;
pub use serde_json::json;
pub use wait::{Gate, PATIENCE, eventually, within};
pub use webhook::{Delivery, WebhookServer};

/// A [`Builder`] for the binary that cargo built for this test.
#[macro_export]
macro_rules! legwork {
    () => {
        $crate::Builder::new(env!("CARGO_BIN_EXE_legwork"))
    };
}
