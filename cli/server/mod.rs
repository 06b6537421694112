//! The services' side of the binary: their settings, their folder, and `legwork serve`.

mod config;
mod flags;
mod folder;
mod local;
mod plan;
mod port;
mod serve;
mod services;

pub use flags::{DEFAULT_LISTEN, Network, Runs, Setup, duration};
pub use folder::{ADMIN_KEY_VARIABLE, Folder};
pub use local::Local;
pub use port::Address;
pub use serve::Serve;
