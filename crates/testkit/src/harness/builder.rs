//! Choosing how Legwork is set up for a test.

use std::{collections::BTreeMap, fs, path::PathBuf};

use tempfile::TempDir;

use super::{Legwork, launcher::Launcher};
use crate::{
    Database, Dialect, ModelRequest, ModelServer, Reply,
    model::{API_KEY, by_step},
};

/// By default: both services in one process, no embedder, and a model in Messages that completes each task with
/// "Done." and approves each review.
#[must_use]
pub struct Builder {
    binary: PathBuf,
    script: Box<dyn Fn(&ModelRequest) -> Reply + Send + Sync>,
    flags: Vec<String>,
    /// `None` unsets one of the harness's own.
    variables: BTreeMap<String, Option<String>>,
    config: String,
    database: Option<Database>,
    apart: bool,
}

impl Builder {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let agreeable = |request: &ModelRequest| {
            if request.is_review() { Reply::verdict(true, "Good.") } else { Reply::complete("Done.") }
        };
        Self {
            binary: binary.into(),
            script: Box::new(agreeable),
            flags: Vec::new(),
            variables: BTreeMap::new(),
            config: String::new(),
            database: None,
            apart: false,
        }
    }

    pub fn script(self, script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) -> Self {
        Self { script: Box::new(script), ..self }
    }

    /// Short for `script(by_step(replies))`.
    pub fn replies(self, replies: impl IntoIterator<Item = Reply>) -> Self {
        self.script(by_step(replies))
    }

    /// Makes [`Dialect::model`] the default model.
    pub fn dialect(self, dialect: Dialect) -> Self {
        self.model(dialect.model())
    }

    /// The default model. `ollama/…` and `scripted/…` reach the scripted server too; `scripted/other` has no price.
    pub fn model(self, name: &str) -> Self {
        self.env("LEGWORK_MODEL", name)
    }

    /// A flag of `serve` and `serve task`.
    pub fn flag(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.extend([name.to_owned(), value.to_string()]);
        self
    }

    /// Lets webhooks and `fetch_url` reach the test's own servers.
    pub fn allow_loopback(self) -> Self {
        self.flag("--allow-private-host", "127.0.0.1")
    }

    /// A variable of every server and command.
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.insert(name.to_owned(), Some(value.to_string()));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.variables.insert(name.to_owned(), None);
        self
    }

    /// Adds to `legwork.toml`, merging with the harness's own tables. `{model_url}` stands for the scripted server.
    pub fn config(mut self, toml: &str) -> Self {
        self.config.extend([toml, "\n"]);
        self
    }

    /// In place of [`Database::new`].
    pub fn database(self, database: Database) -> Self {
        Self { database: Some(database), ..self }
    }

    /// Runs the two services as separate processes.
    pub fn apart(self) -> Self {
        Self { apart: true, ..self }
    }

    pub async fn start(self) -> Legwork {
        let apart = self.apart;
        Legwork::start(self.launcher().await, apart).await
    }

    /// Sets everything up but starts no server, for commands such as `legwork run` that start their own.
    pub async fn launcher(self) -> Launcher {
        let model = ModelServer::start(self.script).await;
        let database = match self.database {
            Some(database) => database,
            None => Database::new().await,
        };
        let folder = TempDir::new().expect("a temporary folder");
        let path = |name: &str| folder.path().join(name).display().to_string();
        fs::write(path("legwork.toml"), config(&self.config, model.url())).expect("a written legwork.toml");

        let usual = [
            ("PATH", std::env::var("PATH").ok()),
            ("HOME", Some(path("home"))),
            ("TZ", Some("UTC".into())),
            ("LEGWORK_DATA_DIR", Some(path("data"))),
            ("LEGWORK_CONFIG", Some(path("legwork.toml"))),
            ("LEGWORK_DATABASE_URL", database.url().map(str::to_owned)),
            ("LEGWORK_EMBEDDER", Some("none".into())),
            ("ANTHROPIC_API_KEY", Some(API_KEY.into())),
            ("ANTHROPIC_BASE_URL", Some(model.url().into())),
            ("OPENAI_API_KEY", Some(API_KEY.into())),
            ("OPENAI_BASE_URL", Some(format!("{}/v1", model.url()))),
            ("SCRIPTED_API_KEY", Some(API_KEY.into())),
            // No test may download a model by accident.
            ("HF_ENDPOINT", Some(format!("{}/no-hub", model.url()))),
        ];
        let mut variables: BTreeMap<_, _> = usual.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        variables.extend(self.variables);
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Launcher { model, database, variables, flags: self.flags, binary: self.binary, folder }
    }
}

/// Every address that Legwork has a default for leads to the scripted server.
const USUAL_CONFIG: &str = r#"
[providers.ollama]
base_url = "{model_url}/open/v1"

[providers.scripted]
base_url = "{model_url}/v1"
api_key_env = "SCRIPTED_API_KEY"

[models."scripted/chat"]
input = 2
output = 10

[market_data]
base_url = "{model_url}/no-market"
"#;

fn config(added: &str, model_url: &str) -> String {
    let parse = |text: &str| text.replace("{model_url}", model_url).parse::<toml::Table>().expect("valid TOML");
    let mut config = parse(USUAL_CONFIG);
    merge(&mut config, parse(added));
    config.to_string()
}

fn merge(base: &mut toml::Table, added: toml::Table) {
    for (key, value) in added {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(added)) => merge(inner, added),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
