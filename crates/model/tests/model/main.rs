//! The model crate through its public API, against the scripted server.

mod dialects;
mod faults;
mod offline;
mod settings;

use std::collections::BTreeMap;

use legwork_model::{
    Model, ModelError, ModelSettings, Models, ProviderSettings, Reply, Request, ToolResult, ToolSpec, Turn,
};
use legwork_testkit::{Dialect, ModelServer, model::API_KEY};
use serde::Deserialize;

const TOOLS: [ToolSpec; 1] = [ToolSpec { name: "look", description: "Looks.", schema: r#"{"type":"object"}"# }];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    providers: BTreeMap<String, ProviderSettings>,
    models: BTreeMap<String, ModelSettings>,
}

fn models(config: &str, variables: &[(&str, &str)]) -> anyhow::Result<Models> {
    let config: Config = toml::from_str(config)?;
    let environment = |name: &str| Ok(variables.iter().find(|(set, _)| *set == name).map(|&(_, value)| value.into()));
    Models::with_environment(None, config.providers, config.models, &environment)
}

/// A model of that dialect at `url`, with `more` lines in its provider's table.
fn model_at(url: &str, dialect: Dialect, key: &str, more: &str) -> Model {
    let (provider, _) = dialect.model().split_once('/').unwrap();
    let config = format!("[providers.{provider}]\nbase_url = '{url}'\napi_key_env = 'KEY'\n{more}");
    models(&config, &[("KEY", key)]).unwrap().resolve(dialect.model()).unwrap()
}

async fn scripted(dialect: Dialect, replies: impl IntoIterator<Item = legwork_testkit::Reply>) -> (ModelServer, Model) {
    let server = ModelServer::start(legwork_testkit::in_order(replies)).await;
    let model = model_at(server.url(), dialect, API_KEY, "");
    (server, model)
}

fn request(turns: &[Turn]) -> Request<'_> {
    Request { system: "Be brief.", tools: &TOOLS, web_search: true, turns, max_output_tokens: 1_000, temperature: None }
}

async fn ask(model: &Model, turns: &[Turn]) -> Result<Reply, ModelError> {
    let mut heard = String::new();
    let reply = model.call(&request(turns), &mut |piece| heard.push_str(piece)).await?;
    assert_eq!(heard, reply.text);
    Ok(reply)
}

fn question() -> Vec<Turn> {
    vec![Turn::User("What is there?".into())]
}

/// Adds a reply to a conversation, with a result for each call.
fn append(turns: &mut Vec<Turn>, reply: Reply, mut run: impl FnMut(&str, &str) -> Result<String, String>) {
    let results = reply.calls.iter().map(|call| {
        let outcome = run(&call.name, &call.arguments);
        ToolResult { call_id: call.id.clone(), is_error: outcome.is_err(), output: outcome.unwrap_or_else(|why| why) }
    });
    let results: Vec<_> = results.collect();
    turns.push(Turn::Assistant { text: reply.text, calls: reply.calls, raw: reply.raw });
    turns.extend((!results.is_empty()).then_some(Turn::ToolResults(results)));
}
