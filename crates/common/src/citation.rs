//! `[#m_…]`, the form in which a memory is shown to a model and cited by it.

use std::ops::Range;

/// Each citation's place in the text, and the id in it.
pub fn find(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices("[#m_").filter_map(|(start, _)| {
        let rest = &text[start + "[#".len()..];
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))?;
        let closed = length > "m_".len() && rest[length..].starts_with(']');
        closed.then(|| (start..start + length + "[#]".len(), &rest[..length]))
    })
}

/// For text that a model is shown but may have written itself, which must not vouch for an id.
pub fn defused(text: &str) -> String {
    text.replace("[#m_", "[m_")
}
