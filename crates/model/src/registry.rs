//! The providers that the operator set up, and the models that names stand for.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, anyhow, bail};
use legwork_common::{secret, text};
use secrecy::SecretString;

use crate::{Model, ModelSettings, Price, ProviderSettings, catalog, provider::Provider};

const OFFLINE: &str = "offline";
const MAX_NAME_CHARS: usize = 200;

/// Cheap to clone.
#[derive(Clone)]
pub struct Models {
    default: Option<Arc<str>>,
    providers: Arc<BTreeMap<String, Arc<Provider>>>,
    table: Arc<BTreeMap<String, ModelSettings>>,
}

/// Where an OpenAI-compatible provider answers.
pub struct Endpoint {
    pub base_url: String,
    pub api_key: Option<SecretString>,
}

/// Looks up an environment variable.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> anyhow::Result<Option<SecretString>>;

/// Checks a model name's shape alone.
pub fn check_name(name: &str) -> Result<(), String> {
    let plain = name.len() <= MAX_NAME_CHARS && name.bytes().all(|byte| byte.is_ascii_graphic());
    let two_parts = name.split_once('/').is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty());
    if name == OFFLINE || plain && two_parts {
        return Ok(());
    }
    Err(format!(
        "{:?} is not a model name; write PROVIDER/NAME, such as {}, or `{OFFLINE}`",
        text::shorten(name, 80),
        catalog::DEFAULTS[0]
    ))
}

impl Models {
    pub fn new(
        default_model: Option<String>,
        providers: BTreeMap<String, ProviderSettings>,
        models: BTreeMap<String, ModelSettings>,
    ) -> anyhow::Result<Self> {
        Self::with_environment(default_model, providers, models, &secret::from_env)
    }

    /// As [`Models::new`], with `environment` in place of the process's variables.
    pub fn with_environment(
        default_model: Option<String>,
        mut settings: BTreeMap<String, ProviderSettings>,
        models: BTreeMap<String, ModelSettings>,
        environment: Environment,
    ) -> anyhow::Result<Self> {
        for name in Provider::built_in() {
            settings.entry(name.to_owned()).or_default();
        }
        let mut providers = BTreeMap::new();
        for (name, settings) in settings {
            let provider = Provider::new(&name, settings, environment).with_context(|| format!("provider {name}"))?;
            providers.insert(name, Arc::new(provider));
        }

        let mut table: BTreeMap<_, _> = catalog::known().collect();
        for (name, settings) in models {
            let place = || format!("[models.{name:?}]");
            check_name(&name).map_err(|why| anyhow!(why)).with_context(place)?;
            if !name.split_once('/').is_some_and(|(provider, _)| providers.contains_key(provider)) {
                bail!("{} names no configured provider", place());
            }
            let settings = settings.over(look_up(&table, &name));
            settings.check().with_context(place)?;
            table.insert(name, settings);
        }

        let mut models = Self { default: None, providers: providers.into(), table: table.into() };
        models.default = match default_model.filter(|name| !name.is_empty()) {
            Some(name) => Some(models.resolve(&name).map_err(|why| anyhow!("--model: {why}"))?.name().into()),
            None => catalog::DEFAULTS.into_iter().find(|name| models.resolve(name).is_ok()).map(Arc::from),
        };
        Ok(models)
    }

    pub fn default_model(&self) -> Option<&str> {
        self.default.as_deref()
    }

    pub fn providers(&self) -> Vec<String> {
        self.providers.keys().cloned().collect()
    }

    /// The model of that name, or the default one for an empty name.
    pub fn resolve(&self, name: &str) -> Result<Model, String> {
        let name = Some(name).filter(|name| !name.is_empty()).or(self.default_model()).ok_or(
            "no model is set up: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass --model ollama/NAME for a local \
             model, or --model offline to try Legwork without one",
        )?;
        check_name(name)?;
        let Some((provider, _)) = name.split_once('/') else { return Ok(Model::offline()) };
        let Some(provider) = self.providers.get(provider) else {
            let choices = self.providers().join(", ");
            return Err(format!(
                "the model {name} names an unknown provider; use one of {choices}, or add [providers.{provider}] to \
                 legwork.toml and name that file with --config"
            ));
        };
        if let Some(variable) = provider.missing_key() {
            return Err(format!("the model {name} needs a key: set {variable} where Legwork runs"));
        }
        let settings = look_up(&self.table, name);
        let price = settings.price().or(provider.free.then_some(Price::FREE));
        let window = settings.context_window.or(provider.context_window);
        Ok(Model::remote(name, provider.clone(), price, window, settings.max_output_tokens))
    }

    /// Where a provider makes embeddings, or why it does not. `None` if there is no provider of that name.
    pub fn endpoint(&self, provider: &str) -> Option<Result<Endpoint, String>> {
        Some(self.providers.get(provider)?.endpoint())
    }
}

fn look_up(table: &BTreeMap<String, ModelSettings>, name: &str) -> ModelSettings {
    table.get(name).or_else(|| table.get(catalog::undated(name))).copied().unwrap_or_default()
}
