//! Legwork's memory service. SQL holds the truth (`store`); a per-owner cache of it (`index`) is ranked by keywords,
//! meaning and context (`rank`, `embed`).

mod api;
mod embed;
mod index;
mod rank;
mod recall;
mod store;

use std::sync::Arc;

use legwork_common::{db, grpc, secret::SecretString};
use legwork_proto::{
    MAX_MESSAGE_BYTES,
    memory::memory_service_server::{MemoryServiceServer, SERVICE_NAME},
};
use tonic::service::Routes;

use crate::{embed::Embeddings, index::Indexes, store::Store};

/// The model that the `legwork` binary uses unless told otherwise.
pub const DEFAULT_MODEL: &str = "intfloat/e5-small-v2";

/// Where vectors come from.
#[derive(Clone, Debug)]
pub enum Embedder {
    /// Recall by keywords alone.
    None,
    /// A BERT-family model run in this process: its name on the Hugging Face hub, or its folder.
    Model(String),
    /// An OpenAI-compatible server. `name` is `PROVIDER/NAME`, and `model` is what the server calls it.
    Endpoint { name: String, model: String, base_url: String, api_key: Option<SecretString> },
}

pub struct Settings {
    pub database: db::Location,
    pub service_token: SecretString,
    pub embedder: Embedder,
    /// Past this, the indexes of the owners who recalled longest ago are dropped.
    pub index_memory_bytes: u64,
}

pub struct Service {
    db: db::Db,
    settings: Settings,
}

impl Service {
    /// Opens the database. The embedder loads later, while calls are being served.
    pub async fn open(settings: Settings) -> Result<Self, db::OpenError> {
        Ok(Self { db: db::Db::open(&settings.database, &legwork_migrations::MEMORY).await?, settings })
    }

    /// Serves until the port's shutdown.
    pub async fn serve(self, port: grpc::Port) -> anyhow::Result<()> {
        let Self { db, settings } = self;
        let store = Store::new(db.clone());
        let embeddings = Arc::new(Embeddings::new(settings.embedder, store.clone()));
        let indexes = Indexes::new(store.clone(), settings.index_memory_bytes);
        let api = api::Api { store, indexes, embeddings: embeddings.clone() };
        let routes = Routes::new(MemoryServiceServer::new(api).max_decoding_message_size(MAX_MESSAGE_BYTES));
        let probe = || async {
            let healthy = db.ping().await.is_ok();
            vec![("", healthy), (SERVICE_NAME, healthy)]
        };
        let served = tokio::select! {
            served = grpc::serve(port, routes, api::ServiceGate(settings.service_token), probe) => served,
            never = embeddings.work() => match never {},
        };
        db.close().await;
        served
    }
}

/// Runs work that would hold up the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> legwork_common::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(legwork_common::Error::internal)
}
