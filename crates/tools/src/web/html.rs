//! HTML as readable Markdown. A page is hostile input: parsing, extraction and conversion each slow down or recurse
//! with its nesting, so its shape is measured first.

use std::{
    iter::successors,
    time::{Duration, Instant},
};

use dom_query::{Document, NodeRef};
use dom_smoothie::Readability;
use htmd::{
    Element, HtmlToMarkdown,
    element_handler::{HandlerResult, Handlers},
    options::{NestingDepthLimit, Options},
};
use html5ever::{ParseOpts, tendril::TendrilSink};
use legwork_common::text;
use legwork_common::text::one_line;
use url::Url;

const MAX_DEPTH: usize = 200;
const MAX_NODES: usize = 200_000;
/// Of nodes and lines of text, each counted once for every level above it.
const MAX_WEIGHT: usize = 8_000_000;
/// The parser repeats an unclosed tag, attributes and all, in every later paragraph.
const MAX_ATTRIBUTE_BYTES: usize = 16 << 20;
const MAX_PARSE_TIME: Duration = Duration::from_secs(15);
const MAX_LINKS: usize = 20_000;
const MAX_LINK_BYTES: usize = 2_000;
const PIECE_CHARS: usize = 1_024;
const TOO_COMPLEX: &str = "the page's HTML is too deeply nested or has too many elements";

pub fn to_markdown(html: &str, url: &Url) -> Result<String, String> {
    let document = parse(html).ok_or(TOO_COMPLEX)?;
    document.select("script, style, template, noscript, svg, iframe, img, select, [hidden]").remove();
    if !is_tame(document.root()) {
        return Err(TOO_COMPLEX.to_owned());
    }
    resolve_links(&document, url);
    let title = one_line(&document.select_single("title").text());
    let content = article(&document).unwrap_or_else(|| {
        document.select("nav").remove();
        document.select_single("body").inner_html().to_string()
    });
    let markdown = converter().convert(content.as_str()).map_err(|_| TOO_COMPLEX)?;
    if markdown.trim().is_empty() {
        return Err("the page has no text; it may need JavaScript".to_owned());
    }
    let heading = format!("# {title}\n");
    Ok(if title.is_empty() || markdown.starts_with(&heading) { markdown } else { format!("{heading}\n{markdown}") })
}

/// Parses in pieces, to give up as soon as the page is out of bounds.
fn parse(mut html: &str) -> Option<Document> {
    let (mut parser, start) = (html5ever::parse_document(Document::default(), ParseOpts::default()), Instant::now());
    while !html.is_empty() {
        let piece = text::head(html, PIECE_CHARS);
        html = &html[piece.len()..];
        parser.process(piece.into());
        let tree = &parser.tokenizer.sink.sink.tree;
        let open_elements = successors(Some(tree.root()), NodeRef::last_child).count();
        if open_elements > MAX_DEPTH || tree.len() > MAX_NODES || start.elapsed() > MAX_PARSE_TIME {
            return None;
        }
    }
    Some(parser.finish())
}

fn is_tame(root: NodeRef) -> bool {
    let (mut pending, mut weight, mut attribute_bytes) = (vec![(root, 1)], 0, 0);
    while let Some((node, depth)) = pending.pop() {
        weight += depth * if node.is_text() { node.text().lines().count() } else { 1 };
        attribute_bytes += node.attrs().iter().map(|given| given.name.local.len() + given.value.len()).sum::<usize>();
        if depth > MAX_DEPTH || weight > MAX_WEIGHT || attribute_bytes > MAX_ATTRIBUTE_BYTES {
            return false;
        }
        pending.extend(node.children_it(false).map(|child| (child, depth + 1)));
    }
    true
}

/// Makes links absolute, so that they can be fetched. The others become plain text.
fn resolve_links(document: &Document, url: &Url) {
    let short = |url: &Url| url.as_str().len() <= MAX_LINK_BYTES;
    let base = document.base_uri().and_then(|base| url.join(&base).ok()).filter(short);
    for (index, link) in document.select("a[href]").nodes().iter().enumerate() {
        let href = link.attr("href").filter(|href| index < MAX_LINKS && !href.starts_with('#'));
        let target = href.and_then(|href| base.as_ref().unwrap_or(url).join(&href).ok()).filter(short);
        link.remove_attrs(&["href", "title"]);
        if let Some(target) = target.filter(|target| matches!(target.scheme(), "http" | "https")) {
            link.set_attr("href", target.as_str());
        }
    }
}

/// The main text of a page that has one. An index or a table of figures is better read whole.
fn article(document: &Document) -> Option<String> {
    let mut reader = Readability::with_document(document.clone(), None, None).ok()?;
    reader.is_probably_readable().then(|| reader.parse().ok())?.map(|article| article.content.to_string())
}

fn converter() -> HtmlToMarkdown {
    let options = Options { nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH + 10), ..Options::default() };
    let tags = vec!["table", "thead", "tbody", "tfoot", "tr", "th", "td"];
    HtmlToMarkdown::builder().options(options).add_handler(tags, table_part).build()
}

/// Tables as unpadded rows. Padding every cell to the widest costs tokens, and memory without bound.
fn table_part(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = handlers.walk_children(element.node, element.context).content;
    let markdown = match element.tag {
        "table" => format!("\n\n{}\n\n", content.trim()),
        "tr" => format!("{} |\n", content.trim()),
        "th" | "td" => format!(" | {}", one_line(&content)),
        _ => content,
    };
    Some(markdown.into())
}
