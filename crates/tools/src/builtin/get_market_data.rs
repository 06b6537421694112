//! Current prices of crypto assets.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Tool;
use crate::{Context, Effect, Outcome, Toolbox, definition::Arguments, market::Quote};

/// Get the current USD price, 24-hour change and 24-hour volume of crypto assets, from CoinGecko. It has no stocks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetMarketData {
    /// CoinGecko ids (bitcoin), ticker symbols (ETH) or names.
    #[schemars(length(min = 1, max = 25), inner(length(min = 1, max = 100)))]
    assets: Vec<String>,
}

impl Arguments for GetMarketData {
    const NAME: &str = "get_market_data";
    const EFFECT: Effect = Effect::ReadOnly;
}

impl Tool for GetMarketData {
    async fn run(self, toolbox: &Toolbox, _: &Context<'_>) -> Result<Outcome, String> {
        let assets: Vec<_> = self.assets.iter().map(|asset| asset.trim()).collect();
        let quotes = toolbox.market.quotes(&assets).await;
        let quotes = quotes.map_err(|cause| format!("No market data: {cause}. Do not estimate the figures."))?;
        let lines: Vec<_> = assets.iter().zip(&quotes).map(|(asset, quote)| line(asset, quote.as_ref())).collect();
        let text = format!("{}\nSource: CoinGecko.", lines.join("\n"));
        if quotes.iter().all(Option::is_some) { Ok(Outcome::foreign(text)) } else { Err(text) }
    }
}

fn line(asset: &str, quote: Option<&Quote>) -> String {
    let Some(quote) = quote else {
        return format!("{asset}: unknown asset, so there are no figures. Give its CoinGecko id, one to an entry.");
    };
    let stated = |figure: Option<String>| figure.unwrap_or_else(|| "not reported".to_owned());
    format!(
        "{asset}: price {} USD, 24h change {}, 24h volume {}, as of {}",
        quote.price,
        stated(quote.change_percent.map(|change| format!("{change:+.2}%"))),
        stated(quote.volume.map(|volume| format!("{volume:.0} USD"))),
        stated(quote.time.map(|time| time.to_string())),
    )
}
