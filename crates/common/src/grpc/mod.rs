//! Serving and reaching a gRPC port: health, reflection, credentials and TLS.

mod connect;
mod gate;
mod pinned;
mod server;

pub use connect::channel;
pub use gate::{Gate, admitted, bearer};
pub use pinned::pinned_channel;
pub use server::{Port, Tls, serve};
