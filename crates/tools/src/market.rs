//! A client of CoinGecko's `/simple/price`, with a cache.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use legwork_common::{http, secret};
use legwork_outbound::{describe, read_body};
use moka::sync::Cache;
use reqwest::{
    StatusCode,
    header::{HeaderMap, HeaderValue},
    redirect,
};
use secrecy::ExposeSecret;
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

const PUBLIC_URL: &str = "https://api.coingecko.com/api/v3";
const PRO_HOST: &str = "pro-api.coingecko.com";
const KEY_VARIABLE: &str = "COINGECKO_API_KEY";
const FRESH_FOR: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_TICKER_CHARS: usize = 5;

/// The `[market_data]` table of `legwork.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MarketSettings {
    pub base_url: Option<String>,
    /// The variable that holds the key.
    pub api_key_env: Option<String>,
}

#[derive(Clone)]
pub struct Quote {
    pub price: f64,
    pub change_percent: Option<f64>,
    pub volume: Option<f64>,
    pub time: Option<jiff::Timestamp>,
    market_cap: Option<f64>,
}

#[derive(Deserialize)]
struct Row {
    usd: Option<f64>,
    usd_24h_change: Option<f64>,
    usd_24h_vol: Option<f64>,
    usd_market_cap: Option<f64>,
    last_updated_at: Option<i64>,
}

/// Quotes by the lower-case word that found them.
type Found = HashMap<String, Quote>;

pub struct Market {
    client: reqwest::Client,
    url: Url,
    /// `None` for an asset that CoinGecko does not know.
    cache: Cache<String, Option<Quote>>,
    /// Held while asking, so that runs which start together spend one request of the rate limit.
    asking: Mutex<()>,
}

impl Market {
    pub fn new(settings: MarketSettings) -> anyhow::Result<Self> {
        let base = settings.base_url.as_deref().unwrap_or(PUBLIC_URL).trim_end_matches('/');
        let url =
            Url::parse(&format!("{base}/simple/price")).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("market_data.base_url must be a URL such as {PUBLIC_URL}"))?;
        let key = match &settings.api_key_env {
            Some(variable) => {
                Some(secret::from_env(variable)?.context("market_data.api_key_env names a variable that is not set")?)
            }
            None => secret::from_env(KEY_VARIABLE)?,
        };
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            let mut value = HeaderValue::from_str(key.expose_secret()).context("the CoinGecko key is malformed")?;
            value.set_sensitive(true);
            headers
                .insert(if url.host_str() == Some(PRO_HOST) { "x-cg-pro-api-key" } else { "x-cg-demo-api-key" }, value);
        }
        // A redirect would carry the key to another host.
        let client = http::client_for(&url).default_headers(headers).redirect(redirect::Policy::none()).build()?;
        let cache = Cache::builder().max_capacity(10_000).time_to_live(FRESH_FOR).build();
        Ok(Self { client, url, cache, asking: Mutex::default() })
    }

    /// One entry for each asset, `None` where it is unknown.
    pub async fn quotes(&self, assets: &[&str]) -> Result<Vec<Option<Quote>>, String> {
        let cached = || assets.iter().map(|asset| self.cache.get(&asset.to_lowercase()));
        if let Some(quotes) = cached().collect() {
            return Ok(quotes);
        }
        let refresh = async {
            let _turn = self.asking.lock().await;
            let known: Vec<_> = cached().collect();
            let missing = assets.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(asset, _)| *asset);
            let found = self.look_up(&missing.collect::<Vec<_>>()).await?;
            let remember = |asset: String| {
                let quote = found.get(&asset).cloned();
                self.cache.insert(asset, quote.clone());
                quote
            };
            Ok(assets
                .iter()
                .zip(known)
                .map(|(asset, known)| known.unwrap_or_else(|| remember(asset.to_lowercase())))
                .collect())
        };
        tokio::time::timeout(TIMEOUT, refresh).await.map_err(|_| "CoinGecko did not answer in time")?
    }

    /// Tries each asset as an id, then as a symbol, then as a name.
    async fn look_up(&self, assets: &[&str]) -> Result<Found, String> {
        // A comma would make two assets of one.
        let assets = || assets.iter().filter(|asset| !asset.is_empty() && !asset.contains(','));
        let words = || assets().map(|asset| asset.to_lowercase());
        let mut found = self.ask("ids", words().collect()).await?;
        // An obscure coin's id can be a big coin's ticker. The bigger one is meant.
        let tickers = words().filter(|word| word.len() <= MAX_TICKER_CHARS || !found.contains_key(word)).collect();
        for (word, quote) in self.ask("symbols", tickers).await? {
            if found.get(&word).is_none_or(|by_id| quote.market_cap > by_id.market_cap) {
                found.insert(word, quote);
            }
        }
        let names =
            assets().filter(|asset| !found.contains_key(&asset.to_lowercase())).map(ToString::to_string).collect();
        found.extend(self.ask("names", names).await?);
        Ok(found)
    }

    async fn ask(&self, by: &str, words: Vec<String>) -> Result<Found, String> {
        if words.is_empty() {
            return Ok(Found::new());
        }
        let wanted = ["include_24hr_change", "include_24hr_vol", "include_market_cap", "include_last_updated_at"];
        let request =
            self.client.get(self.url.clone()).query(&[(by, words.join(",").as_str()), ("vs_currencies", "usd")]);
        let response = request.query(&wanted.map(|field| (field, "true"))).send().await;
        let response = response.map_err(|error| format!("CoinGecko cannot be reached ({})", describe(error)))?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::TOO_MANY_REQUESTS => {
                let wait = http::retry_after(response.headers(), jiff::Timestamp::now());
                let wait = wait.map(|wait| format!(" for the next {} s", wait.as_secs())).unwrap_or_default();
                return Err(format!("CoinGecko's rate limit is reached{wait}"));
            }
            status => return Err(format!("CoinGecko answered {status}")),
        }
        let (body, _) = read_body(response, MAX_BODY_BYTES).await?;
        let rows: HashMap<String, Row> =
            serde_json::from_slice(&body).map_err(|_| "CoinGecko's answer is unreadable")?;
        // A failure can come with status 200, as a `status` object.
        if rows.get("status").is_some_and(|row| row.usd.is_none()) {
            return Err("CoinGecko reported an error".to_owned());
        }
        Ok(rows.into_iter().filter_map(|(word, row)| Some((word.to_lowercase(), row.into_quote()?))).collect())
    }
}

impl Row {
    fn into_quote(self) -> Option<Quote> {
        Some(Quote {
            price: self.usd?,
            change_percent: self.usd_24h_change,
            volume: self.usd_24h_vol,
            market_cap: self.usd_market_cap,
            time: self.last_updated_at.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()),
        })
    }
}
