//! A loaded embedder of either kind.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Meaning, Vector, endpoint::Endpoint, hub, local::Local};
use crate::{Embedder, blocking};

pub struct Encoder {
    /// Recorded with each vector. It differs between any two models whose vectors must not be compared.
    pub model: Arc<str>,
    engine: Engine,
}

enum Engine {
    Local(Arc<Local>),
    Endpoint(Endpoint, usize),
}

impl Encoder {
    pub async fn load(embedder: &Embedder) -> Result<Self> {
        match embedder {
            Embedder::None => bail!("there is no embedder"),
            Embedder::Model(name) => {
                let (folder, named) = (hub::folder_of(name).await?, name.clone());
                let load = move || {
                    let local = Local::load(&named, &folder).and_then(|local| local.query("ready").map(|_| local));
                    local.map_err(|error| error.context(format!("cannot use the model in {}", folder.display())))
                };
                let local = blocking(load).await??;
                Ok(Self { model: format!("{name}@{}", local.digest).into(), engine: Engine::Local(local.into()) })
            }
            Embedder::Endpoint { name, model, base_url, api_key } => {
                let endpoint = Endpoint::new(model, base_url, api_key.clone())?;
                let size = endpoint.probe().await?;
                Ok(Self { model: format!("{name}@{size}").into(), engine: Engine::Endpoint(endpoint, size) })
            }
        }
    }

    /// How many bytes of text to embed between two looks at what is most urgent.
    pub fn appetite(&self) -> usize {
        match &self.engine {
            Engine::Local(local) => 4_000 * local.lanes,
            Engine::Endpoint(..) => 64_000,
        }
    }

    pub async fn query(&self, text: &str) -> Result<Meaning> {
        let (vector, understood, floor) = match &self.engine {
            Engine::Local(local) => {
                let (model, text) = (local.clone(), text.to_owned());
                let (vector, understood) = blocking(move || model.query(&text)).await??;
                (vector, understood, local.profile.floor)
            }
            Engine::Endpoint(endpoint, _) => (endpoint.query(text).await?, 1.0, endpoint.profile.floor),
        };
        self.check_size(&vector)?;
        Ok(Meaning { model: self.model.clone(), vector, understood, floor })
    }

    pub async fn passages(&self, texts: Vec<String>) -> Result<Vec<Vec<Vector>>> {
        let vectors: Vec<_> = match &self.engine {
            Engine::Local(local) => {
                let embed = |text: String| {
                    let local = local.clone();
                    async move { blocking(move || local.passage(&text)).await? }
                };
                stream::iter(texts).map(embed).buffered(local.lanes).try_collect().await?
            }
            Engine::Endpoint(endpoint, _) => endpoint.passages(&texts).await?,
        };
        vectors.iter().flatten().try_for_each(|vector| self.check_size(vector))?;
        Ok(vectors)
    }

    fn check_size(&self, vector: &Vector) -> Result<()> {
        let changed = matches!(self.engine, Engine::Endpoint(_, size) if size != vector.codes.len());
        ensure!(!changed, "the endpoint now serves another model");
        Ok(())
    }

    /// Whether a failure may be the embedder's condition, which loading it anew would find out.
    pub fn is_remote(&self) -> bool {
        matches!(self.engine, Engine::Endpoint(..))
    }
}
