//! Legwork's model providers.

mod conversation;

pub use conversation::*;
