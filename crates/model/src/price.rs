//! What a call costs, in whole numbers so that sums agree wherever they are made.

use serde::{Deserialize, Serialize};

use crate::Usage;

/// The searches that one call may make.
pub(crate) const MAX_SEARCHES: u64 = 5;

const PICO_PER_NANO: u64 = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub(crate) rates: Rates,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) long_context: Option<Tier>,
    /// Pico-dollars a search.
    pub(crate) search: u64,
}

/// Pico-dollars (1e-12 USD) a token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rates {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// The rates of a whole call whose input is longer than `above` tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tier {
    pub above: u64,
    pub rates: Rates,
}

impl Price {
    pub const FREE: Self =
        Self { rates: Rates { input: 0, cache_read: 0, cache_write: 0, output: 0 }, long_context: None, search: 0 };

    pub fn is_free(&self) -> bool {
        *self == Self::FREE
    }

    /// In nano-dollars (1e-9 USD), rounded up.
    pub fn cost(&self, usage: &Usage) -> i64 {
        let rates = self.rates_for(usage.input_tokens);
        let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
        total(&[
            (usage.input_tokens.saturating_sub(cached), rates.input),
            (usage.cache_read_tokens, rates.cache_read),
            (usage.cache_write_tokens, rates.cache_write),
            (usage.output_tokens, rates.output),
            (usage.web_searches, self.search),
        ])
    }

    /// The most that a call of this size costs, in nano-dollars, and linear in `output_tokens`. It covers the fees of
    /// the searches allowed, but not the pages that they add to the input, which nobody can know beforehand.
    pub fn worst_case(&self, input_tokens: u64, output_tokens: u64, web_search: bool) -> i64 {
        let rates = self.rates_for(input_tokens);
        total(&[
            (input_tokens, rates.input.max(rates.cache_write).max(rates.cache_read)),
            (output_tokens, rates.output.next_multiple_of(PICO_PER_NANO)),
            (if web_search { MAX_SEARCHES } else { 0 }, self.search),
        ])
    }

    fn rates_for(&self, input_tokens: u64) -> Rates {
        self.long_context.filter(|tier| input_tokens > tier.above).map_or(self.rates, |tier| tier.rates)
    }
}

/// The counts come from the provider, so the total stops at a million dollars and a ledger's sums cannot overflow.
fn total(items: &[(u64, u64)]) -> i64 {
    const CEILING: u128 = 1_000_000_000_000_000;
    let pico = items.iter().fold(0, |sum: u128, &(count, rate)| sum.saturating_add(count as u128 * rate as u128));
    pico.div_ceil(PICO_PER_NANO.into()).min(CEILING) as i64
}
