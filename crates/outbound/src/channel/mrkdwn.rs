//! Markdown as Slack's own markup, which has other marks for emphasis and none for headings.

use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

/// Replaces only the marks, so that lists, tables and code stay as they were written.
pub fn from_markdown(markdown: &str) -> String {
    let events: Vec<_> = Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH).into_offset_iter().collect();
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut open = Vec::new();
    for (index, (event, whole)) in events.iter().enumerate() {
        let (start, tag) = match event {
            Event::Start(tag) => {
                open.push((index, tag));
                continue;
            }
            Event::End(_) => open.pop().expect("the parser balances its events"),
            _ => continue,
        };
        let in_heading = matches!(open.last(), Some((_, Tag::Heading { .. })));
        let (before, after) = match tag {
            _ if index == start + 1 => continue,
            Tag::Heading { .. } => {
                ("*", format!("*{}", if markdown[whole.clone()].ends_with('\n') { "\n" } else { "" }))
            }
            Tag::Strong if in_heading => ("", String::new()),
            Tag::Strong => ("*", "*".into()),
            Tag::Emphasis => ("_", "_".into()),
            Tag::Strikethrough => ("~", "~".into()),
            // The address stays in sight, so that no link poses as another.
            Tag::Link { link_type: LinkType::Inline, dest_url, .. } => ("", format!(" ({dest_url})")),
            _ => continue,
        };
        edits.push((whole.start..events[start + 1].1.start, before.to_owned()));
        edits.push((events[index - 1].1.end..whole.end, after));
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut mrkdwn, mut done) = (String::new(), 0);
    for (range, mark) in edits {
        mrkdwn.extend([markdown.get(done..range.start).unwrap_or_default(), &mark]);
        done = done.max(range.end);
    }
    mrkdwn + &markdown[done..]
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn marks_change_and_the_rest_stays() {
        let markdown =
            "## **Top** news\n\n- **Up** *3%* ~~4%~~ [#m_1], see [a `b`](https://example.com)\n\n`**x**` 2*3";
        let expected = "*Top news*\n\n- *Up* _3%_ ~4%~ [#m_1], see a `b` (https://example.com)\n\n`**x**` 2*3";
        assert_eq!(from_markdown(markdown), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_word_is_lost_or_repeated(markdown in r"(固|固|\*|_|~~|# |\n|> |\[|\]\(u\)| |`|\\|=){0,40}") {
            prop_assert_eq!(from_markdown(&markdown).matches('固').count(), markdown.matches('固').count());
        }
    }
}
