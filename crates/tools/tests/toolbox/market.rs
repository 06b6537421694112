use axum::{Json, http::StatusCode};
use legwork_testkit::{Delivery, WebhookServer};
use serde_json::{Value, json};

use crate::{Bench, assert_error};

async fn coingecko(request: Delivery) -> Json<Value> {
    let bitcoin = json!({
        "usd": 67187.34, "usd_market_cap": 1.3e12, "usd_24h_vol": 31260929299.52, "usd_24h_change": -3.637,
        "last_updated_at": 1_711_356_300,
    });
    let coins = json!({
        "ids": { "bitcoin": bitcoin, "btc": { "usd": 0.02, "usd_market_cap": 900 }, "delisted": {} },
        "symbols": { "btc": bitcoin },
        "names": { "Tiny Coin": { "usd": 1.2e-8, "usd_24h_change": null } },
    });
    let (by, words) = ["ids", "symbols", "names"].iter().find_map(|by| Some((by, request.query(by)?))).unwrap();
    Json(words.split(',').filter_map(|word| Some((word, coins[by].get(word)?.clone()))).collect())
}

async fn bench(site: &WebhookServer) -> Bench {
    Bench::new(&format!("market_data = {{ base_url = '{}', api_key_env = 'CARGO_PKG_NAME' }}", site.at("/api/v3/")))
        .await
}

#[tokio::test]
async fn assets_are_found_by_id_ticker_or_name_and_missing_figures_are_not_invented() {
    let site = WebhookServer::awaiting(coingecko).await;
    let outcome =
        bench(&site).await.call("get_market_data", json!({ "assets": ["Bitcoin", "BTC", "Tiny Coin"] })).await;
    let bitcoin = "price 67187.34 USD, 24h change -3.64%, 24h volume 31260929300 USD, as of 2024-03-25T08:45:00Z";
    let tiny = "price 0.000000012 USD, 24h change not reported, 24h volume not reported, as of not reported";
    assert_eq!(outcome.text, format!("Bitcoin: {bitcoin}\nBTC: {bitcoin}\nTiny Coin: {tiny}\nSource: CoinGecko."));
    let request = &site.deliveries()[0];
    assert!(request.path.starts_with("/api/v3/simple/price?") && request.query("vs_currencies").unwrap() == "usd");
    assert_eq!(request.headers["x-cg-demo-api-key"], env!("CARGO_PKG_NAME"));
}

#[tokio::test]
async fn runs_that_ask_together_or_soon_after_share_one_request() {
    let site = WebhookServer::awaiting(coingecko).await;
    let bench = bench(&site).await;
    let ask = || bench.call("get_market_data", json!({ "assets": ["bitcoin"] }));
    let (first, second) = tokio::join!(ask(), ask());
    assert!(!first.is_error && first == second && first == ask().await);
    assert_eq!(site.deliveries().len(), 1);
}

#[tokio::test]
async fn an_unknown_asset_is_an_error_beside_the_known_ones() {
    let site = WebhookServer::awaiting(coingecko).await;
    let assets = ["bitcoin", "delisted", "nocoin", "btc,bitcoin"];
    let outcome = bench(&site).await.call("get_market_data", json!({ "assets": assets })).await;
    assert_error(&outcome, "bitcoin: price 67187.34");
    assert_eq!(outcome.text.matches("unknown asset").count(), 3);
}

#[tokio::test]
async fn a_rate_limit_or_an_outage_is_an_error_and_is_not_cached() {
    let cases = [
        (429, "", "rate limit is reached for the next 42 s"),
        (503, "", "answered 503"),
        (200, "<html>", "unreadable"),
        (200, r#"{"status": {"error_code": 429}}"#, "reported an error"),
    ];
    for (status, body, expected) in cases {
        let answer = (StatusCode::from_u16(status).unwrap(), [("retry-after", "42")], body);
        let site = WebhookServer::awaiting(move |_| std::future::ready(answer)).await;
        let bench = bench(&site).await;
        for _ in 0..2 {
            assert_error(&bench.call("get_market_data", json!({ "assets": ["bitcoin"] })).await, expected);
        }
        assert_eq!(site.deliveries().len(), 2);
    }
}
