//! The tenant that a call acts for.

use std::{fmt, sync::Arc};

use crate::{Result, check};

/// Made only from a credential or a stored row, never from a request's fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner(Arc<str>);

impl Owner {
    /// The owner that the admin key acts as.
    pub const DEFAULT: &str = "default";

    pub fn parse(field: &str, id: &str) -> Result<Self> {
        check::name(field, id)?;
        Ok(Self(id.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
