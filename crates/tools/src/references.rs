//! Finds the two things that a text can refer to: URLs and memories.

use std::{borrow::Cow, collections::HashSet};

use legwork_common::citation;
use url::Url;

/// The ids in `[#m_…]`, in order, each once.
pub fn citations(text: &str) -> Vec<&str> {
    let mut seen = HashSet::new();
    citation::find(text).map(|(_, id)| id).filter(|id| seen.insert(*id)).collect()
}

/// The HTTP URLs in prose, Markdown or JSON, normalised and without fragments, in order, each once.
pub fn urls_in(text: &str) -> Vec<String> {
    let text = unescaped(text);
    let (mut urls, mut seen, mut done) = (Vec::new(), HashSet::new(), 0);
    for (colon, _) in text.match_indices("://") {
        let scheme_start = |scheme: &str| {
            let start = colon.checked_sub(scheme.len()).filter(|&start| start >= done)?;
            text.get(start..colon)?.eq_ignore_ascii_case(scheme).then_some(start)
        };
        let Some(start) = scheme_start("https").or_else(|| scheme_start("http")) else { continue };
        done = start + url_length(&text[start..]);
        let url = normalise(text[start..done].trim_end_matches(['.', ',', ';', ':', '!', '?', '*', '\'']));
        urls.extend(url.map(String::from).filter(|url| seen.insert(url.clone())));
    }
    urls
}

pub(crate) fn normalise(url: &str) -> Option<Url> {
    let mut url = Url::parse(url).ok()?;
    url.set_fragment(None);
    Some(url)
}

/// Undoes the escapes that JSON and Markdown writers put into URLs.
fn unescaped(text: &str) -> Cow<'_, str> {
    const ESCAPES: [(&str, &str); 6] =
        [("\\/", "/"), ("\\u0026", "&"), ("\\u003d", "="), ("\\(", "("), ("\\)", ")"), ("\\_", "_")];
    if !text.contains('\\') {
        return text.into();
    }
    ESCAPES.iter().fold(text.to_owned(), |text, (escape, plain)| text.replace(escape, plain)).into()
}

/// A URL ends at a character that none holds, or at a bracket that it did not open.
fn url_length(text: &str) -> usize {
    let mut open = 0_usize;
    let ends = |c: char| match c {
        '(' | '[' => {
            open += 1;
            false
        }
        ')' | ']' => open.checked_sub(1).map(|left| open = left).is_none(),
        _ => c.is_whitespace() || c.is_control() || "<>\"`\\|“”‘’«»…—，。、；：！？（）「」【】".contains(c),
    };
    text.find(ends).unwrap_or(text.len())
}
