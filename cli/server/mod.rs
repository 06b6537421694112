//! The services' side of the binary: their settings, their folder, and `legwork serve`.

mod config;
mod flags;
mod folder;
mod port;
mod serve;
mod services;

pub use flags::{Network, Runs, Storage};
pub use folder::Folder;
pub use port::Address;
pub use serve::Serve;
