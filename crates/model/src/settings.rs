//! The `[providers.NAME]` and `[models."PROVIDER/NAME"]` tables of `legwork.toml`.

use anyhow::{bail, ensure};
use serde::Deserialize;

use crate::{
    Price,
    dialect::Dialect,
    price::{Rates, Tier},
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    pub base_url: Option<String>,
    /// The name of the environment variable that holds the key.
    pub api_key_env: Option<String>,
    pub(crate) dialect: Option<Dialect>,
    /// In tokens, for each of its models that states none.
    pub context_window: Option<u32>,
    /// How long the provider may stay silent, such as `90s`.
    pub idle_timeout: Option<String>,
    /// Its models cost nothing unless they are given a price.
    pub free: Option<bool>,
    /// It runs web searches itself.
    pub web_search: Option<bool>,
    /// It knows `max_tokens` but not `max_completion_tokens`.
    pub legacy_max_tokens: Option<bool>,
}

/// Prices are in USD per million tokens. What is unset comes from the built-in table.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    /// USD per thousand searches.
    pub web_search: Option<f64>,
    pub(crate) long_context: Option<LongContext>,
    pub context_window: Option<u32>,
    /// The model's own cap, where it is below what agents ask for.
    pub max_output_tokens: Option<u32>,
}

/// Factors on the prices of a call with more than `above` tokens of input.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LongContext {
    pub above: u64,
    pub input_factor: f64,
    pub output_factor: f64,
}

impl ModelSettings {
    /// These settings, with `known` filling the gaps. A new input price brings its own cache prices.
    pub(crate) fn over(self, known: Self) -> Self {
        let same_input = self.input.is_none();
        Self {
            input: self.input.or(known.input),
            output: self.output.or(known.output),
            cache_read: self.cache_read.or(known.cache_read.filter(|_| same_input)),
            cache_write: self.cache_write.or(known.cache_write.filter(|_| same_input)),
            web_search: self.web_search.or(known.web_search),
            long_context: self.long_context.or(known.long_context),
            context_window: self.context_window.or(known.context_window),
            max_output_tokens: self.max_output_tokens.or(known.max_output_tokens),
        }
    }

    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let prices = [
            ("input", self.input),
            ("output", self.output),
            ("cache_read", self.cache_read),
            ("cache_write", self.cache_write),
            ("web_search", self.web_search),
        ];
        for (field, price) in prices {
            ensure!(price.is_none_or(|usd| (0.0..=100_000.0).contains(&usd)), "{field} must be from 0 to 100000");
        }
        if prices.iter().any(|(_, price)| price.is_some()) && (self.input.is_none() || self.output.is_none()) {
            bail!("a price needs both input and output, in USD per million tokens");
        }
        if let Some(LongContext { input_factor, output_factor, .. }) = self.long_context {
            let sane = |factor| (1.0..=100.0).contains(&factor);
            ensure!(sane(input_factor) && sane(output_factor), "the factors of long_context must be from 1 to 100");
        }
        ensure!(self.context_window != Some(0), "context_window must be above 0");
        ensure!(self.max_output_tokens != Some(0), "max_output_tokens must be above 0");
        Ok(())
    }

    /// Where a cache or search price is not given, it takes the most that vendors charge, so that budgets hold.
    pub(crate) fn price(&self) -> Option<Price> {
        let (input, output) = (self.input?, self.output?);
        let pico = |usd_per_million: f64| (usd_per_million * 1e6).round() as u64;
        let rates = |input_factor: f64, output_factor: f64| Rates {
            input: pico(input * input_factor),
            cache_read: pico(self.cache_read.unwrap_or(input) * input_factor),
            cache_write: pico(self.cache_write.unwrap_or(input * 1.25) * input_factor),
            output: pico(output * output_factor),
        };
        let per_thousand = self.web_search.unwrap_or(if input + output > 0.0 { 10.0 } else { 0.0 });
        Some(Price {
            rates: rates(1.0, 1.0),
            long_context: self
                .long_context
                .map(|long| Tier { above: long.above, rates: rates(long.input_factor, long.output_factor) }),
            search: pico(per_thousand * 1_000.0),
        })
    }
}
