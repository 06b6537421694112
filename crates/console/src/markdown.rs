//! Markdown from users and models as HTML that can run nothing and load nothing.

use askama::filters::Safe;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

pub fn render(markdown: &str) -> Safe<String> {
    let mut events = Vec::new();
    // For each open link or image, whether it became a link.
    let mut links = Vec::new();
    let mut in_code = false;
    for event in TextMergeStream::new(Parser::new_ext(markdown, OPTIONS)) {
        match event {
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let kept = !links.contains(&true) && (link_type == LinkType::Email || is_safe_link(&dest_url));
                links.push(kept);
                events.extend(kept.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id })));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                events.extend((links.pop() == Some(true)).then_some(Event::End(TagEnd::Link)));
            }
            // A fence's language would become a class.
            Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) => {
                in_code = true;
                events.push(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)));
            }
            Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock) => {
                in_code = false;
                events.push(Event::End(TagEnd::CodeBlock));
            }
            Event::Start(Tag::Heading { level, id, classes, attrs }) => {
                events.push(Event::Start(Tag::Heading { level: demoted(level), id, classes, attrs }));
            }
            Event::End(TagEnd::Heading(level)) => events.push(Event::End(TagEnd::Heading(demoted(level)))),
            Event::Html(html) | Event::InlineHtml(html) => events.push(Event::Text(html)),
            Event::Text(text) if !in_code && !links.contains(&true) => link_citations(&text, &mut events),
            other => events.push(other),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    // The content policy allows no inline style.
    for cell in ["th", "td"] {
        html = html.replace(&format!("<{cell} style=\"text-align: "), &format!("<{cell} class=\"align-"));
    }
    Safe(html)
}

pub fn is_safe_link(url: &str) -> bool {
    let begins = |start: &str| url.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start));
    ["http://", "https://", "mailto:"].into_iter().any(begins)
}

/// The page's own headings take the first two levels.
fn demoted(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

fn link_citations(text: &str, events: &mut Vec<Event<'_>>) {
    let mut shown = 0;
    for (place, id) in legwork_common::citation::find(text) {
        events.push(Event::Text(text[shown..place.start].to_owned().into()));
        events.push(Event::InlineHtml(format!(r#"<a class="citation" href="/memory/{id}">{id}</a>"#).into()));
        shown = place.end;
    }
    events.push(Event::Text(text[shown..].to_owned().into()));
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    #[test]
    fn markup_links_and_citations_render_as_intended() {
        for (markdown, html) in [
            ("a <b>c</b>", "<p>a &lt;b&gt;c&lt;/b&gt;</p>"),
            ("<script>x</script>", "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>"),
            ("[a](javascript:x) [b](/sign-out) [c](//d.example)", "<p>a b c</p>"),
            ("![chart](https://a.example/c.png)", r#"<p><a href="https://a.example/c.png">chart</a></p>"#),
            ("<ann@a.example>", r#"<p><a href="mailto:ann@a.example">ann@a.example</a></p>"#),
            ("é[#m_a1].", r#"<p>é<a class="citation" href="/memory/m_a1">m_a1</a>.</p>"#),
            ("`[#m_a1]` [#m_] [#m_a/b]", "<p><code>[#m_a1]</code> [#m_] [#m_a/b]</p>"),
            ("# Title", "<h3>Title</h3>"),
        ] {
            assert_eq!(render(markdown).0.trim(), html);
        }
    }

    const PIECES: &[&str] = &[
        "<script>",
        "<img src=x>",
        "<",
        ">",
        "\"",
        "[",
        "]",
        "(",
        ")",
        "!",
        "[#m_a]",
        "\n",
        "\n\n",
        "```",
        "`",
        " ",
        "\t",
        "javascript:x",
        "https://a.example",
        "[a]: ",
        "[a]",
        "|a|\n|-:|\n",
        "&#x3c;",
        "# ",
        "- [x] ",
        "*",
        "固",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2_000, ..ProptestConfig::default() })]

        #[test]
        fn only_harmless_tags_come_out(pieces in prop::collection::vec(select(PIECES), 0..24)) {
            let harmless = "p a em strong del code pre h3 h4 h5 h6 ul ol li input br hr blockquote table thead tbody tr th td";
            for tag in render(&pieces.concat()).0.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
                let name = tag.trim_start_matches('/').split(' ').next().unwrap();
                prop_assert!(harmless.split(' ').any(|known| known == name) && !tag.contains("style="), "{tag}");
                if let Some((_, target)) = tag.split_once("href=\"") {
                    prop_assert!(is_safe_link(target) || target.starts_with("/memory/m_"), "{tag}");
                }
            }
        }
    }
}
