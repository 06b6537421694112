//! JSON text: writing it from borrowed parts, and mending what no database or provider would take back.

use std::borrow::Cow;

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

/// Replaces each escape that stands for NUL or half a surrogate pair with that of U+FFFD.
pub(crate) fn mend(json: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(json);
    if !json.contains("\\u") {
        return mended;
    }
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    };
    let mut from = 0;
    while let Some(at) = json.as_bytes().iter().skip(from).position(|&byte| byte == b'\\').map(|gap| from + gap) {
        from = match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => at + 12,
            Some(0 | 0xD800..=0xDFFF) => {
                mended.to_mut().replace_range(at + 2..at + 6, "fffd");
                at + 6
            }
            _ => at + 2,
        };
    }
    mended
}
