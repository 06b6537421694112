//! `legwork.toml`.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, anyhow};
use legwork_model::{ModelSettings, ProviderSettings};
use legwork_tools::{MarketSettings, McpServerSettings};

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub providers: BTreeMap<String, ProviderSettings>,
    pub models: BTreeMap<String, ModelSettings>,
    pub mcp: BTreeMap<String, McpServerSettings>,
    pub market_data: MarketSettings,
}

impl Config {
    /// Only a named file is read: one that happens to lie in the working folder could start any command.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let text = crate::files::read_text(path).context("--config")?;
        // toml's own rendering quotes the line, which may hold a token.
        toml::from_str(&text).map_err(|error: toml::de::Error| {
            let before = error.span().map_or(0, |span| text.bytes().take(span.start).filter(|&b| b == b'\n').count());
            let unseen = text.lines().nth(before).is_some_and(|line| line.contains('\u{a0}'));
            let hint = if unseen { "; the line holds a no-break space, so type its spaces again" } else { "" };
            anyhow!("{}: line {}: {}{hint}", path.display(), before + 1, error.message())
        })
    }
}
