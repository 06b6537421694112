//! Checking what clients send, and filling in its defaults.

mod agent;
mod data;
mod mask;
mod task;

pub use agent::agent;
pub use data::data;
use legwork_common::{Error, Result, check};
pub use mask::masked;
pub use task::task;

/// Only the name's shape: whether its provider is set up is decided at launch.
fn model(field: &str, name: &str) -> Result<()> {
    check::text(field, name, 200)?;
    if name.is_empty() {
        return Ok(());
    }
    legwork_model::check_name(name).map_err(|problem| Error::invalid(field, format!("is not usable: {problem}")))
}
