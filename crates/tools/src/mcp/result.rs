//! An MCP result as text for a model, and the URLs that it makes fetchable.

use std::collections::BTreeSet;

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use url::Url;

use crate::{Outcome, urls_in};

pub fn outcome(result: CallToolResult, arguments: &Value, known_urls: &BTreeSet<String>) -> Outcome {
    let mut parts: Vec<_> = result.content.into_iter().map(render).collect();
    if parts.is_empty() {
        parts.extend(result.structured_content.map(|content| content.to_string()));
    }
    if result.is_error == Some(true) {
        return Outcome::error(parts.join("\n\n"));
    }
    let outcome = Outcome::foreign(parts.join("\n\n"));
    Outcome { urls: without_echoes(urls_in(&outcome.text), arguments, known_urls), ..outcome }
}

fn render(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => format!("{}: {}", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[A binary resource was left out.]".to_owned(),
        },
        _ => "[An image or other media was left out.]".to_owned(),
    }
}

/// A model could otherwise make any URL known by passing it to a tool that repeats its input. The tool may complete,
/// shorten or re-encode it, so nothing counts on a host for which the model wrote an unknown address.
fn without_echoes(mut urls: Vec<String>, arguments: &Value, known_urls: &BTreeSet<String>) -> Vec<String> {
    let mut written = String::new();
    collect_text(arguments, &mut written);
    let host = |url: &str| Url::parse(url).ok()?.host_str().map(str::to_owned);
    let (known, composed): (Vec<_>, Vec<_>) = urls_in(&written).into_iter().partition(|url| known_urls.contains(url));
    let composed: BTreeSet<_> = composed.iter().filter_map(|url| host(url)).collect();
    let rest = known.iter().fold(written, |text, url| text.replace(url, " ")).to_lowercase();
    let words: BTreeSet<_> = rest.split(|c: char| c.is_whitespace() || "/?#".contains(c)).collect();
    let is_echo =
        |host: &String| composed.contains(host) || words.iter().any(|word| word.split(':').next() == Some(host));
    urls.retain(|url| host(url).is_some_and(|host| !is_echo(&host)));
    urls
}

fn collect_text(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| collect_text(item, text)),
        Value::Object(fields) => {
            for (name, value) in fields {
                text.extend([name, "\n"]);
                collect_text(value, text);
            }
        }
        _ => {}
    }
}
