//! Shortening and cleaning text without splitting a character.

use std::{borrow::Cow, error::Error, fmt::Write};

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

/// With each run of white space as one space, and none at the ends.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Spells out the chosen characters as `\u001b`. That is JSON's own form, so JSON stays valid and equal.
pub fn escape(text: &str, chosen: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if chosen(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Whether a character changes the order in which the text around it is shown.
pub fn reorders(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a reader could miss a character, or be misled by it.
pub fn is_hidden(character: char) -> bool {
    reorders(character)
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2065}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// Replaces NUL, which PostgreSQL cannot store, in text from a model or a tool.
pub fn without_nul(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }
}

/// JSON text with U+FFFD for each NUL, escaped or not, and for each escape of half a surrogate pair, which is no text.
pub fn mend_json(json: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(json);
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    };
    let mut from = if json.contains("\\u") { 0 } else { json.len() };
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
    if json.contains('\0') { without_nul(mended.into_owned()).into() } else { mended }
}

/// An error with its causes, on one line.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let mut parts: Vec<String> = std::iter::successors(Some(error), |&e| e.source()).map(ToString::to_string).collect();
    parts.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    parts.join(": ")
}
