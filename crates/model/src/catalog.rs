//! The models whose prices and windows Legwork knows.

use crate::settings::{LongContext, ModelSettings};

/// The first whose provider has a key is the default.
pub(crate) const DEFAULTS: [&str; 2] = ["anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol"];

const HAIKU_LONG: Option<LongContext> = Some(LongContext { above: 100_000, input_factor: 5.0, output_factor: 5.0 });
const GPT_LONG: Option<LongContext> = Some(LongContext { above: 272_000, input_factor: 2.0, output_factor: 1.5 });

/// Name; USD per million tokens of input, cached input and output; window; long-context factors.
const KNOWN: [(&str, [f64; 3], u32, Option<LongContext>); 9] = [
    ("anthropic/claude-fable-5-2", [8.0, 0.20, 40.0], 1_000_000, None),
    ("anthropic/claude-opus-5-6", [4.0, 0.20, 20.0], 1_000_000, None),
    ("anthropic/claude-opus-5-5", [4.0, 0.20, 20.0], 1_000_000, None),
    // Its cached price is not confirmed; a tenth of the input price is the most that Anthropic charges.
    ("anthropic/claude-sonnet-5-6", [2.0, 0.20, 10.0], 1_000_000, None),
    ("anthropic/claude-haiku-5-5", [0.10, 0.01, 0.50], 1_000_000, HAIKU_LONG),
    ("openai/gpt-6.3-astra", [8.0, 0.40, 40.0], 922_000, GPT_LONG),
    ("openai/gpt-6.2-sol", [2.0, 0.10, 10.0], 922_000, GPT_LONG),
    ("openai/gpt-6.1-terra", [1.0, 0.05, 5.0], 922_000, GPT_LONG),
    ("openai/gpt-6-luna", [0.10, 0.01, 0.50], 922_000, GPT_LONG),
];

pub(crate) fn known() -> impl Iterator<Item = (String, ModelSettings)> {
    KNOWN.into_iter().map(|(name, [input, cache_read, output], window, long_context)| {
        let settings = ModelSettings {
            input: Some(input),
            output: Some(output),
            cache_read: Some(cache_read),
            long_context,
            context_window: Some(window),
            max_output_tokens: Some(128_000),
            ..ModelSettings::default()
        };
        (name.to_owned(), settings)
    })
}

/// The name without a snapshot's date, `-20261021` or `-2026-10-21`.
pub(crate) fn undated(name: &str) -> &str {
    let strip = |shape: &str| {
        let (stem, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(byte, wanted): (u8, u8)| if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted };
        date.bytes().zip(shape.bytes()).all(fits).then_some(stem)
    };
    strip("-20######").or_else(|| strip("-20##-##-##")).unwrap_or(name)
}
