//! Cuts Markdown or plain text into passages: a paragraph each, under the headings that it stands below.

use legwork_common::text::head;
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

/// Well under a memory's limit: a shorter passage makes a sharper hit.
const MAX_CHARS: usize = 2_000;
const MAX_HEADING_CHARS: usize = 200;

struct Block<'a> {
    text: &'a str,
    /// A heading's level and words.
    heading: Option<(HeadingLevel, String)>,
}

pub fn passages(text: &str) -> Vec<String> {
    // What an editor or a paste adds unseen must not make a passage another one.
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim_end);
    let text = lines.collect::<Vec<_>>().join("\n").replace('\u{a0}', " ");
    let mut passages = Vec::new();
    let mut trail: Vec<(HeadingLevel, String)> = Vec::new();
    let mut blocks = blocks(&text).into_iter().peekable();
    while let Some(block) = blocks.next() {
        if let Some((level, words)) = block.heading {
            trail.retain(|(above, _)| *above < level);
            trail.push((level, words));
            // A heading with nothing below it is a note by itself.
            if blocks.peek().is_none_or(|next| next.heading.as_ref().is_some_and(|(next, _)| *next <= level)) {
                passages.push(joined(&trail));
            }
            continue;
        }
        let mut paragraph = block.text.to_owned();
        // "The risks are:" says nothing without the list that follows.
        if paragraph.ends_with([':', '：'])
            && let Some(next) = blocks.next_if(|next| next.heading.is_none())
        {
            paragraph = format!("{paragraph}\n{}", next.text);
        }
        let context = if trail.is_empty() { String::new() } else { joined(&trail) + ":\n" };
        passages.extend(pieces(&paragraph).map(|piece| format!("{context}{piece}")));
    }
    passages
}

fn joined(trail: &[(HeadingLevel, String)]) -> String {
    trail.iter().map(|(_, words)| words.as_str()).collect::<Vec<_>>().join(" › ")
}

/// The top-level blocks, and the text between them that the parser keeps to itself, such as link definitions.
fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let (mut depth, mut end) = (0, 0);
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        if depth == 0 {
            blocks.push(Block { text: text.get(end..range.start).unwrap_or_default().trim(), heading: None });
            end = range.end;
            blocks.push(block(&event, text[range].trim()));
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    blocks.push(Block { text: text[end..].trim(), heading: None });
    blocks.retain(|block| block.text.contains(char::is_alphanumeric));
    blocks
}

fn block<'a>(start: &Event, text: &'a str) -> Block<'a> {
    match start {
        Event::Start(Tag::Heading { level, .. }) if head(text, MAX_HEADING_CHARS) == text => {
            let words = match text.rsplit_once('\n') {
                Some((words, _underline)) => words,
                None => text.trim_start_matches('#'),
            };
            // Closing hashes stand apart, unlike the one in "C#".
            let words = words.split_whitespace().filter(|word| word.contains(|c| c != '#'));
            Block { text, heading: Some((*level, words.collect::<Vec<_>>().join(" "))) }
        }
        Event::Start(Tag::MetadataBlock(_)) => Block { text: text.trim_matches('-').trim(), heading: None },
        _ => Block { text, heading: None },
    }
}

/// Cuts a long paragraph after a line, a sentence or a word, whichever is the first to be found in its second half.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let window = head(rest, MAX_CHARS);
        let after = |mark: &str| window.rfind(mark).filter(|&at| at >= window.len() / 2).map(|at| at + mark.len());
        let cut = ["\n", ". ", "。", " "].into_iter().find_map(after).filter(|_| window.len() < rest.len());
        let (piece, tail) = rest.split_at(cut.unwrap_or(window.len()));
        rest = tail.trim_start();
        (!piece.is_empty()).then(|| piece.trim_end())
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn passages_carry_their_headings_and_keep_their_order() {
        let note = "Intro.\n\n# Market\n\n## Risks ##\n\nThey are:\n\n- tariffs\n- rain\n\n---\n\n\
                    ```sh\n# not a heading\n\nls\n```\n\nC#\n--\n\nFine.\n\n# Call the port\n";
        let expected = [
            "Intro.",
            "Market › Risks:\nThey are:\n- tariffs\n- rain",
            "Market › Risks:\n```sh\n# not a heading\n\nls\n```",
            "Market › C#:\nFine.",
            "Call the port",
        ];
        assert_eq!(passages(note), expected);
        assert_eq!(passages(&note.replace('\n', " \r\n").replace(' ', "\u{a0}")), expected);
    }

    #[test]
    fn a_long_paragraph_is_cut_between_sentences_or_characters() {
        assert!(passages(&"Cells got cheaper. ".repeat(300)).iter().all(|passage| passage.ends_with("cheaper.")));
        assert_eq!(passages(&"固".repeat(4_500)).concat(), "固".repeat(4_500));
    }

    fn marks() -> Vec<String> {
        let markdown =
            ["\n", "\n\n", " ", ":\n", "\n# ", "\n### ", "\n- ", "\n```\n", "\n---\n", "\n    ", "\n> ", "|", "\n[x]:"];
        markdown.map(String::from).into_iter().chain(["é".repeat(900)]).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_word_is_lost_and_no_passage_is_too_long(
            marks in prop::collection::vec(prop::sample::select(marks()), 0..30),
        ) {
            let note: String = marks.iter().enumerate().map(|(n, mark)| format!("{mark} w{n}w")).collect();
            let passages = passages(&note);
            prop_assert!(passages.iter().all(|passage| !passage.trim().is_empty() && passage.chars().count() < 8_000));
            let all = passages.join("\n");
            for word in (0..marks.len()).map(|n| format!("w{n}w")) {
                prop_assert!(all.contains(&word), "{word} is missing from {passages:?}");
            }
        }
    }
}
