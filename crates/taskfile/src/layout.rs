//! Splits a task file into the entries of its front matter and its body.

use crate::{ParseError, entry::Entry, fields, quoted};

pub struct Layout<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The number of the body's first line.
    pub body_line: usize,
    pub body: &'a [&'a str],
}

pub fn lines(content: &str) -> Vec<&str> {
    content.trim_start_matches('\u{feff}').split("\r\n").flat_map(|line| line.split(['\n', '\r'])).collect()
}

/// Whether the file has front matter, even a faulty one, and so is meant as a task and not as a plain document.
pub fn has_front_matter(content: &str) -> bool {
    let lines = lines(content);
    let first = lines.iter().position(|line| !line.trim().is_empty());
    first.is_some_and(|first| is_fence(lines[first]) || refuse_stray_front_matter(&lines, first).is_err())
}

pub fn split<'a>(lines: &'a [&'a str]) -> Result<Layout<'a>, ParseError> {
    let first = lines.iter().position(|line| !line.trim().is_empty());
    let first = first.ok_or_else(|| ParseError::new(1, "the file is empty; a task needs a title and a body"))?;
    if !is_fence(lines[first]) {
        refuse_stray_front_matter(lines, first)?;
        return Ok(Layout { entries: Vec::new(), body_line: 1, body: lines });
    }
    // A fence that is indented further belongs to a block of text.
    let closes = |line: &&str| (is_fence(line) || line.trim() == "...") && indent(line) <= indent(lines[first]);
    let start = first + 1;
    let length = lines[start..].iter().position(closes).ok_or_else(|| {
        ParseError::new(start, "the front matter that begins here does not end; put a line `---` before the body")
    })?;
    let end = start + length;
    Ok(Layout { entries: entries(&lines[start..end], start + 1)?, body_line: end + 2, body: &lines[end + 1..] })
}

fn is_fence(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && line.bytes().all(|byte| byte == b'-')
}

fn indent(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).count()
}

fn key_and_value(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once([':', '：'])?;
    Some((key.trim().trim_matches(['"', '\'']), value.trim()))
}

/// Settings that would otherwise pass as body text, so that a schedule or a review would be lost without a word.
fn refuse_stray_front_matter(lines: &[&str], first: usize) -> Result<(), ParseError> {
    let is_setting = |line: &str| key_and_value(line).is_some_and(|(key, _)| fields::is_known(key));
    if is_setting(lines[first]) {
        return Err(ParseError::new(first + 1, "front matter stands between two lines `---`; put one above this line"));
    }
    // An example in a code block is not front matter.
    let mut prose = lines.windows(2).take_while(|pair| !pair[0].trim_start().starts_with("```"));
    match prose.position(|pair| is_fence(pair[0]) && is_setting(pair[1])) {
        Some(fence) => Err(ParseError::new(
            first + 1,
            format!("this text stands above the front matter of line {}, which must come first; move it", fence + 1),
        )),
        None => Ok(()),
    }
}

fn entries<'a>(lines: &[&'a str], first_line: usize) -> Result<Vec<Entry<'a>>, ParseError> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut margin = None;
    for (line, &text) in (first_line..).zip(lines) {
        let idle = text.trim().is_empty() || text.trim_start().starts_with('#');
        let nested = margin.is_some_and(|margin| indent(text) > margin);
        if let Some(entry) = entries.last_mut()
            && (idle || nested || text.trim_start().starts_with(['}', ']']))
        {
            // Keeps the line numbers of the entry, without a comment that would pass as its text.
            entry.more.push(if idle && !nested { "" } else { text });
        } else if !idle {
            let (key, value) = key_and_value(text).ok_or_else(|| {
                let problem = format!("{} is not of the form `key: value`", quoted(text.trim()));
                ParseError::new(line, format!("{problem}; if the body begins here, put a line `---` above it"))
            })?;
            margin = Some(indent(text));
            entries.push(Entry { line, key, value, more: Vec::new() });
        }
    }
    Ok(entries)
}
