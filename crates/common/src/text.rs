//! Shortening and cleaning text without splitting a character.

use std::{borrow::Cow, error::Error};

/// The first `max_chars` characters.
pub fn head(text: &str, max_chars: usize) -> &str {
    if text.len() <= max_chars {
        return text;
    }
    text.char_indices().nth(max_chars).map_or(text, |(end, _)| &text[..end])
}

/// At most `max_chars` characters, ending in an ellipsis if any were left out.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    if head(text, max_chars).len() == text.len() {
        return text.into();
    }
    format!("{}…", head(text, max_chars.saturating_sub(1))).into()
}

/// The start of a long text, with a marker that tells a model what was left out. The marker counts in `max_chars`.
pub fn excerpt(text: &str, max_chars: usize) -> Cow<'_, str> {
    const MARKER_ROOM: usize = 80;
    if head(text, max_chars).len() == text.len() {
        return text.into();
    }
    let shown = max_chars.saturating_sub(MARKER_ROOM);
    let total = text.chars().count();
    format!("{}\n[Excerpt: the last {} of {total} characters were left out.]", head(text, shown), total - shown).into()
}

/// Replaces NUL, which PostgreSQL cannot store, in text from a model or a tool.
pub fn without_nul(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }
}

/// An error with its causes, on one line.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let mut parts: Vec<String> = std::iter::successors(Some(error), |&e| e.source()).map(ToString::to_string).collect();
    parts.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    parts.join(": ")
}
