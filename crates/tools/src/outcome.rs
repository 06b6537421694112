//! What a tool call comes to.

use legwork_common::text;

/// The most of a result that a model is shown.
const MAX_CHARS: usize = 32_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// At most 32,000 characters, without NUL, and never empty.
    pub text: String,
    pub is_error: bool,
    /// The id that `store_finding` got.
    pub stored_memory: Option<String>,
    /// URLs that the run may fetch from now on.
    pub urls: Vec<String>,
}

impl Outcome {
    /// Text from Legwork itself. The run counts each `[#m_…]` in it as a memory that the model has seen.
    pub(crate) fn new(text: String) -> Self {
        let text = if text.trim().is_empty() { "(no output)".into() } else { text::excerpt(&text, MAX_CHARS) };
        Self { text: text::without_nul(text.into_owned()), ..Self::default() }
    }

    /// Text from outside, which cannot vouch for a memory.
    pub(crate) fn foreign(text: String) -> Self {
        Self::new(legwork_common::citation::defused(&text))
    }

    pub(crate) fn error(text: String) -> Self {
        Self { is_error: true, ..Self::foreign(text) }
    }
}
