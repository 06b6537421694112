//! Cutting Markdown into sentences, and choosing those that share most words with a question.

use std::collections::BTreeSet;

use legwork_common::text;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

const MAX_SENTENCE_CHARS: usize = 400;
/// A memory this short is quoted whole.
const SHORT_CHARS: usize = 420;
const SENTENCES_QUOTED: usize = 3;

const COMMON_WORDS: &str = "a about after all also an and any are as at be been but by can could did do does each for \
from had has have how i if in into is it its know many me most much my no not of on one or our out say should so \
than that the their them there these they this those to up us was we were what when where which who why will with \
would you your";

pub(super) enum Block {
    Heading(String),
    /// Of a list, or a table's row with its columns named.
    Item(String),
    Paragraph(String),
}

/// Each block on one line. Code is left out.
pub(super) fn blocks(markdown: &str) -> Vec<Block> {
    let (mut blocks, mut columns) = (Vec::new(), Vec::new());
    let (mut in_code, mut is_open) = (false, false);
    for line in markdown.lines().map(|line| line.trim_start_matches(['>', ' ', '\t']).trim_end()) {
        let continues = std::mem::take(&mut is_open);
        if !line.starts_with('|') {
            columns.clear();
        }
        if line.starts_with("```") {
            in_code = !in_code;
        } else if in_code || !line.contains(char::is_alphanumeric) {
            continue;
        } else if let Some(heading) =
            line.strip_prefix('#').and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '))
        {
            blocks.push(Block::Heading(heading.to_owned()));
        } else if line.starts_with('|') {
            let cells = line.trim_matches('|').split('|').map(str::trim);
            if columns.is_empty() {
                columns.extend(cells);
            } else {
                let named: Vec<_> = columns.iter().zip(cells).map(|(name, cell)| format!("{name}: {cell}")).collect();
                blocks.push(Block::Item(named.join("; ") + "."));
            }
        } else {
            match (list_item(line), blocks.last_mut()) {
                (Some(item), _) => blocks.push(Block::Item(item.to_owned())),
                (None, Some(Block::Item(text) | Block::Paragraph(text))) if continues => text.extend([" ", line]),
                (None, _) => blocks.push(Block::Paragraph(line.to_owned())),
            }
            is_open = true;
        }
    }
    blocks
}

fn list_item(line: &str) -> Option<&str> {
    let (marker, item) = line.split_once(' ')?;
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok());
    (is_number || ["-", "*", "+"].contains(&marker)).then(|| item.trim())
}

pub(super) fn sentences(prose: &str) -> impl Iterator<Item = &str> {
    prose.unicode_sentences().map(str::trim)
}

/// The stems of the words that carry meaning. In scripts without spaces each character counts as a word.
pub(super) fn terms(text: &str) -> BTreeSet<String> {
    let (stemmer, text) = (Stemmer::create(Algorithm::English), text.to_lowercase().replace('’', "'"));
    let words = text.unicode_words().filter(|word| !COMMON_WORDS.split(' ').any(|common| common == *word));
    words.map(|word| stemmer.stem(word).into_owned()).collect()
}

/// The sentences of a memory that `weigh` finds best, in their own order.
pub(super) fn quote(memory: &str, weigh: impl Fn(&str) -> f64) -> String {
    // An imported note begins with the headings that it stood under, as `Outer › Inner:`.
    let (heading, body) = match memory.split_once('\n') {
        Some((first, body)) if first.ends_with(':') => (first.rsplit(" › ").next(), body),
        _ => (None, memory),
    };
    let blocks = blocks(body);
    let mut all: Vec<&str> = Vec::new();
    for block in &blocks {
        if let Block::Item(prose) | Block::Paragraph(prose) = block {
            all.extend(sentences(prose));
        }
    }
    if all.is_empty() {
        let words: Vec<_> = memory.trim_start_matches('#').split_whitespace().collect();
        return text::shorten(&words.join(" "), MAX_SENTENCE_CHARS).into_owned();
    }
    let mut chosen: Vec<_> = all.iter().map(|sentence| weigh(sentence)).enumerate().collect();
    if all.iter().map(|sentence| sentence.chars().count()).sum::<usize>() > SHORT_CHARS {
        // What follows a match often holds its answer, so it gets a share of the weight.
        for at in (1..chosen.len()).rev() {
            chosen[at].1 += chosen[at - 1].1 / 3.0;
        }
        chosen.sort_by(|one, other| other.1.total_cmp(&one.1));
        let matched = chosen.iter().filter(|(_, weight)| *weight > 0.0).count();
        chosen.truncate(if matched == 0 { SENTENCES_QUOTED } else { matched.min(SENTENCES_QUOTED) });
        chosen.sort_by_key(|&(at, _)| at);
    }
    let (mut quote, mut next) = (heading.map_or_else(String::new, |heading| format!("**{heading}** ")), None);
    for (at, _) in chosen {
        if let Some(next) = next {
            let is_open = quote.ends_with(char::is_alphanumeric);
            quote.push_str(if at != next {
                " … "
            } else if is_open {
                "; "
            } else {
                " "
            });
        }
        quote.push_str(&text::shorten(all[at], MAX_SENTENCE_CHARS));
        next = Some(at + 1);
    }
    quote
}
