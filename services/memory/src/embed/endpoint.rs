//! An OpenAI-compatible embeddings endpoint.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use legwork_common::secret::{ExposeSecret, SecretString};
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde_json::json;

use super::{Vector, profile::Profile, windows};

/// Under 512 tokens of prose in any script.
const WINDOW_BYTES: usize = 1_200;
/// Long enough for a local server to load its model.
const PASSAGE_TIMEOUT: Duration = Duration::from_secs(120);
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Endpoint {
    pub profile: Profile,
    http: reqwest::Client,
    url: Url,
    model: String,
    api_key: Option<SecretString>,
}

/// The server works, and will not take this input.
#[derive(Debug, thiserror::Error)]
#[error("the embeddings endpoint refused the input with status {0}")]
struct Refused(StatusCode);

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(model: &str, base_url: &str, api_key: Option<SecretString>) -> Result<Self> {
        let url = format!("{}/embeddings", base_url.trim_end_matches('/')).parse()?;
        Ok(Self {
            profile: Profile::of(model),
            http: legwork_common::http::client_for(&url).build()?,
            url,
            model: model.into(),
            api_key,
        })
    }

    /// Shows that the endpoint works, and returns the size of its vectors.
    pub async fn probe(&self) -> Result<usize> {
        Ok(self.request(&["ready".into()], PASSAGE_TIMEOUT).await?.remove(0).codes.len())
    }

    pub async fn query(&self, text: &str) -> Result<Vector> {
        let text = &text[..text.floor_char_boundary(WINDOW_BYTES)];
        Ok(self.request(&[format!("{}{text}", self.profile.query_prefix)], QUERY_TIMEOUT).await?.remove(0))
    }

    /// Each text's vectors. One that the server refuses gets none, so that it does not hold up the rest for ever.
    pub async fn passages(&self, texts: &[String]) -> Result<Vec<Vec<Vector>>> {
        match self.passages_at_once(texts).await {
            Err(error) if error.is::<Refused>() => {}
            outcome => return outcome,
        }
        let mut vectors = Vec::new();
        for text in texts {
            let alone = || self.passages_at_once(std::slice::from_ref(text));
            let mut outcome = alone().await;
            if outcome.as_ref().is_err_and(|error| error.is::<Refused>()) {
                // It is the text that is refused only if the server works, and then refuses it again.
                self.probe().await?;
                outcome = alone().await;
            }
            vectors.push(match outcome {
                Err(error) if error.is::<Refused>() => {
                    tracing::warn!("{error}; one memory will be found by keywords alone");
                    Vec::new()
                }
                outcome => outcome?.remove(0),
            });
        }
        Ok(vectors)
    }

    async fn passages_at_once(&self, texts: &[String]) -> Result<Vec<Vec<Vector>>> {
        let pieces = |text: &String| -> Vec<String> {
            let piece = |start, end| &text[text.floor_char_boundary(start)..text.floor_char_boundary(end)];
            let windows = windows(text.len(), WINDOW_BYTES);
            windows
                .map(|window| format!("{}{}", self.profile.passage_prefix, piece(window.start, window.end)))
                .collect()
        };
        let pieces: Vec<_> = texts.iter().map(pieces).collect();
        let mut vectors = self.request(&pieces.concat(), PASSAGE_TIMEOUT).await?.into_iter();
        Ok(pieces.iter().map(|pieces| vectors.by_ref().take(pieces.len()).collect()).collect())
    }

    /// One vector for each input. Errors leave out the URL and the body, which may hold a key or a memory's text.
    async fn request(&self, inputs: &[String], timeout: Duration) -> Result<Vec<Vector>> {
        let mut request =
            self.http.post(self.url.clone()).timeout(timeout).json(&json!({"model": self.model, "input": inputs}));
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key.expose_secret());
        }
        let response = request.send().await.map_err(reqwest::Error::without_url);
        let response = response.context("cannot reach the embeddings endpoint")?;
        match response.status().as_u16() {
            200..300 => {}
            // llama.cpp answers 500 to an input that is too long.
            400 | 413 | 422 | 500 => bail!(Refused(response.status())),
            401 | 403 => bail!("the embeddings endpoint answered {}; check the provider's key", response.status()),
            404 => bail!("the embeddings endpoint answered 404; check the provider's base_url and the model's name"),
            _ => bail!("the embeddings endpoint answered {}", response.status()),
        }
        let body = response.bytes().await.map_err(reqwest::Error::without_url)?;
        let answer = serde_json::from_slice::<Answer>(&body).ok();
        let mut items = answer.context("the embeddings endpoint's answer is not a list of embeddings")?.data;
        ensure!(
            items.len() == inputs.len(),
            "the endpoint gave {} embeddings for {} inputs",
            items.len(),
            inputs.len()
        );
        items.sort_by_key(|item| item.index);
        items.iter().map(|item| Vector::unit(&item.embedding).context("the endpoint gave an empty embedding")).collect()
    }
}
