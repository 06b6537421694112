//! Downloads pages within limits of size and time, and turns them into text.

mod html;

use std::{sync::Arc, time::Duration};

use legwork_outbound::{Outbound, describe, read_body};
use moka::sync::Cache;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::Semaphore;
use url::Url;

/// After decompression.
const MAX_BYTES: usize = 5 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT: &str = "text/markdown, text/html, application/json, text/*;q=0.9, */*;q=0.1";
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);
const KEPT_BYTES: u64 = 32 << 20;
/// Conversions take a core each, and runs need the others.
const CONVERSIONS_AT_ONCE: usize = 2;

pub struct Page {
    pub text: String,
    pub moved_to: Option<Url>,
    /// The download stopped at the size limit.
    pub cut: bool,
}

pub struct Web {
    outbound: Outbound,
    /// By run, so that the parts of a long page fit together though the page changes.
    recent: Cache<(String, Url), Arc<Page>>,
    conversions: Arc<Semaphore>,
}

impl Web {
    pub fn new(outbound: Outbound) -> Self {
        let weight = |_: &_, page: &Arc<Page>| u32::try_from(page.text.len() + 1_024).unwrap_or(u32::MAX);
        let recent = Cache::builder().weigher(weight).max_capacity(KEPT_BYTES).time_to_live(KEPT_FOR).build();
        Self { outbound, recent, conversions: Semaphore::new(CONVERSIONS_AT_ONCE).into() }
    }

    pub async fn fetch(&self, run_id: &str, url: &Url) -> Result<Arc<Page>, String> {
        let page = tokio::time::timeout(TIMEOUT, self.load(url)).await;
        let page = Arc::new(page.map_err(|_| format!("the page took more than {} s", TIMEOUT.as_secs()))??);
        self.recent.insert((run_id.to_owned(), url.clone()), page.clone());
        Ok(page)
    }

    /// The page as this run last saw it, if that is still kept.
    pub async fn read_on(&self, run_id: &str, url: &Url) -> Result<Arc<Page>, String> {
        match self.recent.get(&(run_id.to_owned(), url.clone())) {
            Some(page) => Ok(page),
            None => self.fetch(run_id, url).await,
        }
    }

    async fn load(&self, url: &Url) -> Result<Page, String> {
        let response = self.outbound.get(url.clone(), ACCEPT).await?;
        if !response.status().is_success() {
            return Err(format!("the server answered {}", response.status()));
        }
        let address = response.url().clone();
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = content_type.unwrap_or("text/plain").to_ascii_lowercase();
        let media_type = content_type.split(';').next().unwrap_or_default().trim();
        if !is_text(media_type) {
            return Err(format!("it is {media_type}, and only HTML, JSON, XML and text can be read"));
        }
        let (body, cut) = read_body(response, MAX_BYTES).await?;
        let body = http::Response::builder().header(CONTENT_TYPE, &content_type).body(body);
        let mut text =
            reqwest::Response::from(body.map_err(|error| error.to_string())?).text().await.map_err(describe)?;
        if matches!(media_type, "text/html" | "application/xhtml+xml") {
            text = self.convert(text, address.clone()).await?;
        }
        Ok(Page { text, cut, moved_to: (address != *url).then_some(address) })
    }

    async fn convert(&self, html: String, url: Url) -> Result<String, String> {
        let permit = self.conversions.clone().acquire_owned().await;
        // The thread keeps the permit, since it goes on when the call is dropped.
        let conversion = tokio::task::spawn_blocking(move || (html::to_markdown(&html, &url), permit).0);
        conversion.await.map_err(|_| "the page's HTML could not be read")?
    }
}

fn is_text(media_type: &str) -> bool {
    let structured = ["json", "xml", "yaml", "toml", "javascript"];
    media_type.starts_with("text/") || structured.iter().any(|ending| media_type.ends_with(ending))
}
