//! An MCP server as the operator declares it.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use legwork_common::{Owner, secret};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::connect::{Child, Endpoint, Remote};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// A `[mcp.NAME]` table of `legwork.toml`. Secrets are given by the name of the variable that holds them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServerSettings {
    /// A program that speaks MCP over stdio.
    pub command: Option<PathBuf>,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// The child's variables, with their values.
    pub env: BTreeMap<String, String>,
    /// More of the child's variables, each with the name of Legwork's own variable that holds its value.
    pub env_from: BTreeMap<String, String>,
    /// A Streamable HTTP endpoint.
    pub url: Option<String>,
    pub bearer_token_env: Option<String>,
    /// Headers, each with the name of the variable that holds its value.
    pub headers_from: BTreeMap<String, String>,
    /// Who may use it, or `*`. Default: only `default`.
    pub owners: Option<Vec<String>>,
    /// Tools that need no approval, or `*`.
    pub safe: Vec<String>,
    /// For each call, such as `90s`.
    pub timeout: Option<String>,
}

impl McpServerSettings {
    pub(super) fn admits(&self, owner: &Owner) -> bool {
        self.owners.as_ref().map_or(owner.as_str() == Owner::DEFAULT, |owners| lists(owners, owner.as_str()))
    }

    pub(super) fn is_safe(&self, tool: &str) -> bool {
        lists(&self.safe, tool)
    }

    pub(super) fn call_timeout(&self) -> anyhow::Result<Duration> {
        let timeout = self.timeout.as_deref().map_or(Ok(DEFAULT_TIMEOUT), humantime::parse_duration);
        timeout
            .ok()
            .filter(|timeout| !timeout.is_zero())
            .context("timeout must be a duration such as \"90s\" or \"5m\"")
    }

    pub(super) fn endpoint(&self) -> anyhow::Result<Endpoint> {
        match (&self.command, &self.url) {
            (Some(command), None) => self.child(command.clone()).map(Endpoint::Child),
            (None, Some(url)) => self.remote(url).map(Endpoint::Remote),
            _ => bail!("give either command or url"),
        }
    }

    fn child(&self, command: PathBuf) -> anyhow::Result<Child> {
        ensure!(
            self.bearer_token_env.is_none() && self.headers_from.is_empty(),
            "bearer_token_env and headers_from go with url; a command takes env_from"
        );
        ensure!(
            command.exists() || !command.to_string_lossy().contains(' '),
            "command must be the program alone; put its arguments in a list, as in args = [\"--flag\", \"value\"]"
        );
        let mut env: Vec<_> = self.env.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        for (name, variable) in &self.env_from {
            env.push((name.clone(), required(&format!("env_from.{name}"), variable)?));
        }
        Ok(Child { command, args: self.args.clone(), cwd: self.cwd.clone(), env })
    }

    fn remote(&self, url: &str) -> anyhow::Result<Remote> {
        ensure!(
            self.args.is_empty() && self.cwd.is_none() && self.env.is_empty() && self.env_from.is_empty(),
            "args, cwd, env and env_from go with command; a url takes bearer_token_env and headers_from"
        );
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut headers = HeaderMap::new();
        for (name, variable) in &self.headers_from {
            let key = format!("headers_from.{name}");
            let name = HeaderName::try_from(name).with_context(|| key.clone())?;
            headers.insert(name, header_value(&key, "", variable)?);
        }
        if let Some(variable) = &self.bearer_token_env {
            headers.insert(AUTHORIZATION, header_value("bearer_token_env", "Bearer ", variable)?);
        }
        Ok(Remote { url: url.context("url must begin with http:// or https://")?, headers })
    }
}

fn lists(list: &[String], name: &str) -> bool {
    list.iter().any(|entry| entry == name || entry == "*")
}

/// The error leaves out the variable's name, in case the operator wrote the secret in its place.
fn required(key: &str, variable: &str) -> anyhow::Result<SecretString> {
    secret::from_env(variable)?.with_context(|| format!("{key} must name an environment variable that is set"))
}

fn header_value(key: &str, prefix: &str, variable: &str) -> anyhow::Result<HeaderValue> {
    let value = format!("{prefix}{}", required(key, variable)?.expose_secret());
    let mut value =
        HeaderValue::try_from(value).with_context(|| format!("{key} names a value that no header can hold"))?;
    value.set_sensitive(true);
    Ok(value)
}
