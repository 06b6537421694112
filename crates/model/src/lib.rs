//! Legwork's model providers: three streaming dialects, their prices, and the `offline` model.

mod catalog;
mod conversation;
mod dialect;
mod exchange;
mod failure;
mod json;
mod model;
mod offline;
mod price;
mod provider;
mod registry;
mod settings;
mod stream;

pub use conversation::*;
pub use model::Model;
pub use price::Price;
pub use registry::{Endpoint, Models, check_name};
pub use settings::{ModelSettings, ProviderSettings};
