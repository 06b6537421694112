//! JSON text, written from borrowed parts.

use serde::{Serialize, de::IgnoredAny};

/// A JSON document in the making. Stored blocks and schemas are spliced in without being parsed again.
pub(crate) struct Writer(Vec<u8>);

impl Writer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Appends JSON text as it is.
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("strings, numbers and JSON values serialise");
        self
    }

    /// Begins an array's next element.
    pub fn next(&mut self) -> &mut Self {
        if self.0.last() == Some(&b'[') { self } else { self.raw(",") }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }
}

/// What stands between an array's brackets, if anything does.
pub(crate) fn elements(array: &str) -> Option<&str> {
    Some(array.trim().strip_prefix('[')?.strip_suffix(']')?.trim()).filter(|inner| !inner.is_empty())
}

/// `arguments` if they are a whole JSON object, else an empty one, since providers refuse anything else in a history.
pub(crate) fn object_or_empty(arguments: &str) -> &str {
    let whole = arguments.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(arguments).is_ok();
    if whole { arguments } else { "{}" }
}
