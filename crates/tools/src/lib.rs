//! The tools that Legwork's agents call: the built-in ones, and those of MCP servers.

mod arguments;
mod builtin;
mod definition;
mod journal;
mod market;
mod mcp;
mod memory;
mod outcome;
mod references;
pub mod review;
mod toolbox;
mod web;

pub use definition::{Definition, Effect, McpTarget};
pub use journal::JournalCall;
pub use market::MarketSettings;
pub use mcp::McpServerSettings;
pub use outcome::Outcome;
pub use references::{citations, urls_in};
pub use toolbox::{Context, Toolbox, WEB_SEARCH};
