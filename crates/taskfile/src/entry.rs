//! One `key: value` of the front matter.
//!
//! Quoted values, blocks and `input` are YAML. A bare value means what it says, although YAML would refuse `@daily`,
//! `*/5 * * * *` and `Q3: outlook`.

use serde::de::DeserializeOwned;

use crate::{ParseError, fields, quoted};

/// Aliases of aliases can multiply a few lines into gigabytes.
const MAX_REPEATED_VALUES: usize = 20_000;

pub struct Entry<'a> {
    pub line: usize,
    pub key: &'a str,
    /// What follows the colon.
    pub value: &'a str,
    /// The lines up to the next entry.
    pub more: Vec<&'a str>,
}

impl Entry<'_> {
    /// `problem` continues a sentence that begins with the key.
    pub fn error(&self, problem: impl std::fmt::Display) -> ParseError {
        ParseError::new(self.line, format!("`{}` {problem}", self.key))
    }

    /// Prose, where `#12` is text and only `#` between spaces begins a comment.
    pub fn text(&self) -> Result<String, ParseError> {
        self.scalar(stands_alone)
    }

    /// A name, a number or a schedule. `None` if it is left blank.
    pub fn word(&self) -> Result<Option<String>, ParseError> {
        let word = self.scalar(|_| true)?;
        Ok((!matches!(word.as_str(), "" | "~" | "null")).then_some(word))
    }

    /// The value among `choices` that the word names, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>, ParseError> {
        let Some(word) = self.word()? else { return Ok(None) };
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)) {
            Some(&(_, value)) => Ok(Some(value)),
            None => {
                let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
                Err(self.error(format!("is {}; it must be one of {}", quoted(&word), names.join(", "))))
            }
        }
    }

    /// The entry as YAML, under the key `value`.
    pub fn document(&self) -> String {
        // The closing bracket of pasted JSON stands at the margin, where YAML does not allow it.
        let more: String = self.more.iter().map(|line| format!(" {}\n", spaced(line))).collect();
        format!("value: {}\n{more}", self.value)
    }

    pub fn read<T: DeserializeOwned + Default>(&self, document: &str) -> Result<T, ParseError> {
        #[derive(serde::Deserialize)]
        struct Document<T> {
            value: Option<T>,
        }
        // As in YAML 1.2, `no` stays text, and so does a code such as 007.
        let options = serde_saphyr::options! {
            with_snippet: false, strict_booleans: true, leading_zero_numbers_as_strings: true,
            alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_REPEATED_VALUES },
        };
        match serde_saphyr::from_str_with_options::<Document<T>>(document, options) {
            Ok(document) => Ok(document.value.unwrap_or_default()),
            Err(error) => {
                let below = error.location().map_or(0, |at| (at.line() as usize).saturating_sub(1));
                let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                let cause = message.split(" at line ").next().unwrap_or_default();
                let line = self.line + below.min(self.more.len());
                Err(ParseError { line, ..self.error(format!("is not valid YAML: {cause}")) })
            }
        }
    }

    fn scalar(&self, begins_comment: impl Fn(&str) -> bool) -> Result<String, ParseError> {
        let first = without_comment(self.value, &begins_comment);
        if is_block_header(first) {
            return Ok(self.read::<String>(&self.document())?.trim().to_owned());
        }
        let mut lines = vec![first];
        for (line, text) in (self.line + 1..).zip(&self.more) {
            if let Some((key, _)) = text.split_once(':')
                && fields::is_known(key.trim())
                && !first.starts_with(['"', '\''])
            {
                let problem = format!("`{}` is indented, which makes it part of `{}`", key.trim(), self.key);
                return Err(ParseError::new(line, format!("{problem}; remove the indent")));
            }
            lines.push(without_comment(text.trim(), &begins_comment));
        }
        lines.retain(|line| !line.is_empty());
        let bare = lines.join(" ");
        if let Some(quote) = bare.chars().next().filter(|c| ['"', '\''].contains(c)) {
            // In `"Quiet" week` the quotes are part of the text.
            let quotes_a_part = bare[1..].contains(quote) && !bare.ends_with(quote);
            match self.read::<String>(&self.document()) {
                Ok(text) => return Ok(text.trim().to_owned()),
                Err(_) if quotes_a_part => {}
                Err(error) => return Err(error),
            }
        }
        let curly = [('“', '”'), ('‘', '’')].iter().find_map(|&(open, close)| {
            bare.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(open))
        });
        Ok(curly.unwrap_or(&bare).trim().to_owned())
    }
}

/// A line of prose without its comment.
pub fn prose(line: &str) -> &str {
    without_comment(line, stands_alone)
}

fn stands_alone(after_hash: &str) -> bool {
    after_hash.is_empty() || after_hash.starts_with(char::is_whitespace)
}

/// YAML is indented with plain spaces only, where editors also put tabs and no-break spaces.
fn spaced(line: &str) -> String {
    let text = line.trim_start();
    let indent = line[..line.len() - text.len()].chars().map(|c| if c == '\t' { "    " } else { " " });
    indent.chain([text]).collect()
}

fn is_block_header(value: &str) -> bool {
    value.strip_prefix(['|', '>']).is_some_and(|rest| rest.chars().all(|c| "+-".contains(c) || c.is_ascii_digit()))
}

/// `begins_comment` is given what follows a `#` at the start of a word.
fn without_comment(value: &str, begins_comment: impl Fn(&str) -> bool) -> &str {
    let starts_word = |at: usize| at == 0 || value[..at].ends_with(char::is_whitespace);
    let comment = value.match_indices('#').find(|&(at, _)| starts_word(at) && begins_comment(&value[at + 1..]));
    comment.map_or(value, |(at, _)| value[..at].trim_end())
}
