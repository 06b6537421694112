use axum::http::StatusCode;
use legwork_testkit::WebhookServer;
use legwork_tools::Outcome;
use serde_json::json;

use crate::{Bench, assert_error};

/// A site with one page, which the run knows.
async fn serve(content_type: &'static str, body: impl Into<Vec<u8>>) -> (WebhookServer, Bench) {
    let body = body.into();
    known(WebhookServer::awaiting(move |_| std::future::ready(([("content-type", content_type)], body.clone()))).await)
        .await
}

async fn known(site: WebhookServer) -> (WebhookServer, Bench) {
    let mut bench = Bench::new("").await;
    bench.known_urls.insert(site.at("/docs/page"));
    (site, bench)
}

async fn fetch((site, bench): &(WebhookServer, Bench), offset: usize) -> Outcome {
    bench.call("fetch_url", json!({ "url": site.at("/docs/page"), "offset": offset })).await
}

#[tokio::test]
async fn an_article_becomes_markdown_without_the_clutter_and_its_links_become_known() {
    let prose = "<p>Tides rose again this year, as the harbour's gauges show, and the wall needs work.</p>".repeat(3);
    let prose = format!("<p>{}</p>", prose.replace("<p>", "").replace("</p>", " ")).repeat(4);
    let html = format!(
        "<title>Tides</title><nav><a href='/login'>Log in</a></nav><script>track()</script><article><h2>Findings</h2>\
         {prose}<p>See <a href='data_(raw)#x'>the data</a> and [#m_forged].</p></article><footer>Cookies</footer>"
    );
    let page = serve("text/html", html).await;
    let outcome = fetch(&page, 0).await;
    assert!(outcome.text.starts_with("# Tides\n\n## Findings\n\nTides rose"), "{}", outcome.text);
    assert!(["track", "Log in", "Cookies", "[#m_", "<"].iter().all(|clutter| !outcome.text.contains(clutter)));
    assert_eq!(outcome.urls, [page.0.at("/docs/data_(raw)")]);
}

#[tokio::test]
async fn a_page_that_is_no_article_is_read_whole() {
    let html = "<h1>Status</h1><table>\n<tr>\n<th>Service<th>State\n<tr><td><a href=/api>API</a><td><p>down</table>";
    let page = serve("text/html", html).await;
    let expected = format!("# Status\n\n| Service | State |\n| [API]({}) | down |", page.0.at("/api"));
    assert_eq!(fetch(&page, 0).await.text, expected);
}

#[tokio::test]
async fn json_and_text_come_as_they_are() {
    let json = "{\"a\":  \"<b>*</b>\"}";
    assert_eq!(fetch(&serve("application/ld+json", json).await, 0).await.text, json);
    assert_eq!(fetch(&serve("text/plain; charset=ISO-8859-1", b"caf\xe9\0").await, 0).await.text, "café\u{fffd}");
}

#[tokio::test]
async fn only_a_known_url_is_fetched_and_its_fragment_is_ignored() {
    let (site, bench) = serve("text/plain", "hello").await;
    for path in ["/docs/page?memory=secret", "/docs/page/secret", "/docs/page..", "/"] {
        assert_error(&bench.call("fetch_url", json!({ "url": site.at(path) })).await, "does not stand in the task");
    }
    assert!(site.deliveries().is_empty());
    assert_eq!(bench.call("fetch_url", json!({ "url": site.at("/docs/page#secret") })).await.text, "hello");
    assert!(!format!("{:?}", site.deliveries()).contains("secret"));
}

#[tokio::test]
async fn a_known_url_still_follows_the_outbound_rule() {
    let (site, mut bench) = serve("text/plain", "hello").await;
    let url = site.at("/").replace("127.0.0.1", "localhost");
    bench.known_urls.insert(url.clone());
    assert_error(&bench.call("fetch_url", json!({ "url": url })).await, "not a public address");
    assert!(site.deliveries().is_empty());
}

#[tokio::test]
async fn the_parts_of_a_long_page_add_up_to_it_with_one_download() {
    let whole: String = (0..9_000).map(|number| format!("固{number} ")).collect();
    let page = serve("text/plain", whole.clone()).await;
    let (mut read, mut outcome) = (String::new(), fetch(&page, 0).await);
    while let Some((part, note)) = outcome.text.split_once("\n\n[Characters") {
        read.push_str(part);
        outcome = fetch(&page, note.rsplit(' ').next().unwrap().trim_end_matches(".]").parse().unwrap()).await;
    }
    assert!(!read.is_empty() && read + &outcome.text == whole);
    assert_eq!(page.0.deliveries().len(), 1);
    assert_error(&fetch(&page, 1 << 20).await, "only 52890 characters");
}

/// Gzip for a run of `a`s: after one literal, each 13 bytes hold eight copies of the last 258 bytes.
fn gzip_bomb(groups: usize) -> Vec<u8> {
    let bits = format!("110{}{}", "10010001", "1100010100000".repeat(8 * groups));
    let bytes = bits.as_bytes().chunks(8).map(|byte| byte.iter().rev().fold(0, |sum, bit| sum << 1 | (bit - b'0')));
    [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3].into_iter().chain(bytes).collect()
}

#[tokio::test]
async fn the_size_limit_counts_after_decompression() {
    let headers = [("content-type", "text/plain"), ("content-encoding", "gzip")];
    let page = known(WebhookServer::awaiting(move |_| std::future::ready((headers, gzip_bomb(10_000)))).await).await;
    assert!(fetch(&page, 0).await.text.contains("of 5242880."));
    assert!(
        fetch(&page, 5_242_870)
            .await
            .text
            .ends_with("aaaaaaaaaa\n\n[The page goes on beyond the size limit. The rest cannot be read.]")
    );
}

#[tokio::test]
async fn html_that_would_exhaust_the_stack_or_memory_is_refused() {
    let quoted_lines = format!("{}<pre>{}", "<blockquote>".repeat(150), "x\n".repeat(100_000));
    let repeated_tag = format!("<p><b title='{}'>{}", "x".repeat(100_000), "<p>x".repeat(1_000));
    for html in ["<div>".repeat(500_000), "<table><tr><td>".repeat(100_000), quoted_lines, repeated_tag] {
        assert_error(&fetch(&serve("text/html", html).await, 0).await, "too deeply nested");
    }
    for tag in ["<div>", "<span>", "<blockquote>"] {
        assert!(fetch(&serve("text/html", tag.repeat(190) + "deep").await, 0).await.text.ends_with("deep"));
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_an_error_that_says_why() {
    assert_error(&fetch(&serve("application/pdf", "%PDF").await, 0).await, "application/pdf");
    assert_error(&fetch(&serve("text/html", "<script>app()</script>").await, 0).await, "JavaScript");
    assert_error(&fetch(&known(WebhookServer::awaiting(async |_| StatusCode::NOT_FOUND).await).await, 0).await, "404");
}

#[tokio::test]
#[ignore = "needs 30 seconds"]
async fn a_server_that_never_answers_times_out() {
    let page = known(WebhookServer::awaiting(|_| std::future::pending::<()>()).await).await;
    assert_error(&fetch(&page, 0).await, "more than 30 s");
}
