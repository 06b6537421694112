//! One provider: its address, its key, and the pause that a rate limit puts on all of its calls.

use std::{sync::OnceLock, time::Duration};

use anyhow::{Context, ensure};
use legwork_common::{http, text};
use parking_lot::Mutex;
use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue},
};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use crate::{Endpoint, ProviderSettings, dialect::Dialect, failure::Failure, registry::Environment};

/// What a provider is like unless its settings say otherwise.
struct Usual {
    /// The start of its `…_API_KEY` and `…_BASE_URL` variables.
    variables: Option<&'static str>,
    url: Option<&'static str>,
    dialect: Dialect,
    web_search: bool,
    idle_timeout: Duration,
    context_window: Option<u32>,
    free: bool,
    legacy_max_tokens: bool,
}

const ANY: Usual = Usual {
    variables: None,
    url: None,
    dialect: Dialect::Chat,
    web_search: false,
    // Under every preset's timeout, so that a stalled call is retried before its run is out of time.
    idle_timeout: Duration::from_secs(90),
    context_window: None,
    free: false,
    legacy_max_tokens: false,
};

const BUILT_IN: [(&str, Usual); 3] = [
    (
        "anthropic",
        Usual {
            variables: Some("ANTHROPIC"),
            url: Some("https://api.anthropic.com"),
            dialect: Dialect::Messages,
            web_search: true,
            ..ANY
        },
    ),
    (
        "openai",
        Usual {
            variables: Some("OPENAI"),
            url: Some("https://api.openai.com/v1"),
            dialect: Dialect::Responses,
            web_search: true,
            ..ANY
        },
    ),
    (
        "ollama",
        Usual {
            url: Some("http://127.0.0.1:11434/v1"),
            // A local model is silent while it loads and reads the prompt.
            idle_timeout: Duration::from_secs(300),
            // Its smallest default. It drops what does not fit without a word, so Legwork must not assume more.
            context_window: Some(4_096),
            free: true,
            legacy_max_tokens: true,
            ..ANY
        },
    ),
];

pub(crate) struct Provider {
    pub name: String,
    pub dialect: Dialect,
    pub call_url: Url,
    pub models_url: Url,
    pub headers: HeaderMap,
    pub idle_timeout: Duration,
    pub context_window: Option<u32>,
    pub free: bool,
    pub web_search: bool,
    pub legacy_max_tokens: bool,
    base_url: String,
    key_variable: Option<String>,
    key: Option<SecretString>,
    /// Made at first use, because loading the system's root certificates slows a start.
    client: OnceLock<Result<reqwest::Client, String>>,
    paused_until: Mutex<Option<Instant>>,
}

impl Provider {
    pub fn built_in() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub fn new(name: &str, settings: ProviderSettings, environment: Environment) -> anyhow::Result<Self> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        ensure!(!name.is_empty() && name.bytes().all(plain), "the name may hold only letters, digits, -, _ and .");
        let usual = BUILT_IN.iter().find(|(known, _)| *known == name).map_or(&ANY, |(_, usual)| usual);
        let (vendor, dialect) = (usual.variables, settings.dialect.unwrap_or(usual.dialect));

        let url_variable = vendor.map(|vendor| format!("{vendor}_BASE_URL")).filter(|_| settings.base_url.is_none());
        let from_variable = url_variable.as_deref().map(environment).transpose()?.flatten();
        let given = settings.base_url.as_deref().or(from_variable.as_ref().map(ExposeSecret::expose_secret));
        let base = given.or(usual.url).context("base_url is required, such as http://127.0.0.1:8000/v1")?;
        let base = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https")).with_context(|| {
            format!(
                "{} must be an address that begins with http:// or https://",
                url_variable.as_deref().unwrap_or("base_url")
            )
        })?;

        let key_variable = settings.api_key_env.or(vendor.map(|vendor| format!("{vendor}_API_KEY")));
        // A key pasted here by mistake must not be repeated in a message.
        let is_variable = |name: &str| name.len() <= 64 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        ensure!(key_variable.as_deref().is_none_or(is_variable), "api_key_env takes a variable's name, not the key");
        let key = key_variable.as_deref().map(environment).transpose()?.flatten();
        let headers = headers(dialect, key.as_ref()).with_context(|| {
            format!("{} holds characters that no key has", key_variable.as_deref().unwrap_or_default())
        })?;

        let idle_timeout = settings.idle_timeout.as_deref().map(humantime::parse_duration).transpose();
        let idle_timeout =
            idle_timeout.context("idle_timeout must be a duration, such as 90s")?.unwrap_or(usual.idle_timeout);
        ensure!(!idle_timeout.is_zero(), "idle_timeout must be above 0");
        ensure!(settings.context_window != Some(0), "context_window must be above 0");
        let can_search = dialect.can_search();
        ensure!(can_search || settings.web_search != Some(true), "web_search needs the dialect messages or responses");

        Ok(Self {
            name: name.to_owned(),
            dialect,
            call_url: under(&base, dialect, dialect.path()),
            models_url: under(&base, dialect, "models"),
            headers,
            idle_timeout,
            context_window: settings.context_window.or(usual.context_window),
            free: settings.free.unwrap_or(usual.free),
            web_search: settings.web_search.unwrap_or(usual.web_search && can_search),
            legacy_max_tokens: settings.legacy_max_tokens.unwrap_or(usual.legacy_max_tokens),
            base_url: under(&base, dialect, "").as_str().trim_end_matches('/').to_owned(),
            key_variable,
            key,
            client: OnceLock::new(),
            paused_until: Mutex::new(None),
        })
    }

    /// The variable that should hold the key and does not.
    pub fn missing_key(&self) -> Option<&str> {
        self.key_variable.as_deref().filter(|_| self.key.is_none())
    }

    pub fn endpoint(&self) -> Result<Endpoint, String> {
        let name = &self.name;
        match (self.dialect, self.missing_key()) {
            (Dialect::Messages, _) => {
                Err(format!("the provider {name} has no embeddings; name an OpenAI-compatible one"))
            }
            (_, Some(variable)) => Err(format!("the provider {name} needs a key: set {variable} where Legwork runs")),
            (Dialect::Responses | Dialect::Chat, None) => {
                Ok(Endpoint { base_url: self.base_url.clone(), api_key: self.key.clone() })
            }
        }
    }

    /// It follows no redirect, which would carry the key to an address that the operator never named. Over HTTP/2
    /// all calls would share one connection, and those past the server's limit of streams would wait unseen.
    pub fn client(&self) -> Result<&reqwest::Client, Failure> {
        let build = || {
            let builder = http::client_for(&self.call_url).redirect(reqwest::redirect::Policy::none());
            builder.http1_only().no_gzip().build().map_err(|error| text::causes(&error))
        };
        self.client.get_or_init(build).as_ref().map_err(Failure::permanent)
    }

    /// Providers quote a refused key in their errors. A key of a few letters is a placeholder, and part of any word.
    pub fn without_key(&self, message: String) -> String {
        match self.key.as_ref().map(ExposeSecret::expose_secret) {
            Some(key) if key.len() >= 8 => message.replace(key, "[key]"),
            _ => message,
        }
    }

    pub fn pause(&self, length: Duration) {
        if self.pause_left().is_none() {
            tracing::info!(provider = self.name, ?length, "pausing for a rate limit");
        }
        let mut until = self.paused_until.lock();
        *until = (*until).max(Some(Instant::now() + length));
    }

    pub fn pause_left(&self) -> Option<Duration> {
        let until = (*self.paused_until.lock())?;
        Some(until.saturating_duration_since(Instant::now())).filter(|left| !left.is_zero())
    }
}

/// Anthropic's base address has no `/v1` and OpenAI's has it; people write both either way.
fn under(base: &Url, dialect: Dialect, tail: &str) -> Url {
    let path = base.path().trim_end_matches('/');
    let lacks_version = match dialect {
        Dialect::Messages => !path.ends_with("/v1"),
        Dialect::Responses | Dialect::Chat => path.is_empty(),
    };
    let mut url = base.clone();
    url.set_path(&format!("{path}{}/{tail}", if lacks_version { "/v1" } else { "" }));
    url
}

fn headers(dialect: Dialect, key: Option<&SecretString>) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    if dialect == Dialect::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }
    if let Some(key) = key.map(ExposeSecret::expose_secret) {
        let (name, value) = match dialect {
            Dialect::Messages => (HeaderName::from_static("x-api-key"), key.to_owned()),
            Dialect::Responses | Dialect::Chat => (AUTHORIZATION, format!("Bearer {key}")),
        };
        let mut value = HeaderValue::try_from(value).ok().filter(|_| key.is_ascii())?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Some(headers)
}
