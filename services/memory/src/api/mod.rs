//! The gRPC handlers: each checks its request and hands it on.

mod gate;
mod validate;

use std::sync::Arc;

pub use gate::ServiceGate;
use legwork_common::{Owner, check, grpc::admitted, page::Page};
use legwork_proto::memory::{memory_service_server::MemoryService, *};
use prost::Message;
use sha2::{Digest, Sha256};
use tonic::{Request, Response, Status};

use self::validate::{MAX_BATCH, MAX_SOURCE_FINDINGS, each};
use crate::{
    blocking,
    embed::Embeddings,
    index::Indexes,
    recall,
    store::{Detail, Listing, Once, Store, Written},
};

type Answer<T> = Result<Response<T>, Status>;

pub struct Api {
    pub store: Store,
    pub indexes: Indexes,
    pub embeddings: Arc<Embeddings>,
}

impl Api {
    /// Gives new memories a moment to get their vectors, so that the caller's next recall ranks them in full.
    async fn settled(&self, owner: &Owner, written: Written) -> Vec<StoreResult> {
        self.embeddings.settle(owner, written.changes).await;
        written.results
    }
}

#[tonic::async_trait]
impl MemoryService for Api {
    async fn store_finding(&self, request: Request<StoreFindingRequest>) -> Answer<StoreFindingResponse> {
        let (owner, request) = admitted(request)?;
        check::text("request_id", &request.request_id, 128)?;
        let once = (!request.request_id.is_empty())
            .then(|| Once { id: request.request_id.clone(), digest: Sha256::digest(request.encode_to_vec()).to_vec() });
        let mut draft = validate::finding(&owner, "finding", request.finding.unwrap_or_default())?;
        validate::attribute(&mut draft, request.provenance.unwrap_or_default())?;
        let written = self.store.add_once(&owner, draft, once).await?;
        let StoreResult { id, duplicate } = self.settled(&owner, written).await.pop().unwrap_or_default();
        let memory = self.store.get(&owner, &id, Detail::Brief).await?;
        Ok(Response::new(StoreFindingResponse { memory: Some(memory), duplicate }))
    }

    async fn batch_store_findings(
        &self,
        request: Request<BatchStoreFindingsRequest>,
    ) -> Answer<BatchStoreFindingsResponse> {
        let (owner, BatchStoreFindingsRequest { findings, validate_only }) = admitted::<Owner, _>(request)?;
        let of = owner.clone();
        let check = move || each("findings", findings, MAX_BATCH, |field, item| validate::finding(&of, field, item));
        let drafts = blocking(check).await??;
        if validate_only {
            return Ok(Response::new(Default::default()));
        }
        let written = self.store.add(&owner, drafts).await?;
        Ok(Response::new(BatchStoreFindingsResponse { results: self.settled(&owner, written).await }))
    }

    async fn replace_source(&self, request: Request<ReplaceSourceRequest>) -> Answer<ReplaceSourceResponse> {
        let (owner, ReplaceSourceRequest { source, findings }) = admitted::<Owner, _>(request)?;
        validate::source("source", &source)?;
        check::required("source", &source, usize::MAX)?;
        let (of, from) = (owner.clone(), source.clone());
        let passage = move |field: &str, item| validate::passage(&of, field, &from, item);
        let drafts = blocking(move || each("findings", findings, MAX_SOURCE_FINDINGS, passage)).await??;
        let (written, removed) = self.store.replace_source(&owner, &source, drafts).await?;
        let results = self.settled(&owner, written).await;
        Ok(Response::new(ReplaceSourceResponse { results, removed: removed as i32 }))
    }

    async fn import_memories(&self, request: Request<ImportMemoriesRequest>) -> Answer<ImportMemoriesResponse> {
        let (owner, ImportMemoriesRequest { memories, validate_only }) = admitted::<Owner, _>(request)?;
        let of = owner.clone();
        let check = move || each("memories", memories, MAX_BATCH, |field, item| validate::exported(&of, field, item));
        let drafts = blocking(check).await??;
        if validate_only {
            return Ok(Response::new(Default::default()));
        }
        let written = self.store.import(&owner, drafts).await?;
        Ok(Response::new(ImportMemoriesResponse { results: self.settled(&owner, written).await }))
    }

    async fn recall(&self, request: Request<RecallRequest>) -> Answer<RecallResponse> {
        let (owner, request) = admitted(request)?;
        let query = validate::recall(request)?;
        Ok(Response::new(recall::recall(&self.store, &self.indexes, &self.embeddings, &owner, query).await?))
    }

    async fn get_memory(&self, request: Request<GetMemoryRequest>) -> Answer<Memory> {
        let (owner, request) = admitted(request)?;
        check::id("id", &request.id)?;
        Ok(Response::new(self.store.get(&owner, &request.id, Detail::Full).await?))
    }

    async fn list_memories(&self, request: Request<ListMemoriesRequest>) -> Answer<ListMemoriesResponse> {
        let (owner, request) = admitted(request)?;
        validate::source("source", &request.source)?;
        check::text("run_id", &request.run_id, 128)?;
        let listing = Listing {
            state: check::known("state", request.state)?,
            source: request.source,
            run_id: request.run_id,
            oldest_first: request.oldest_first,
        };
        let page = Page::parse(request.page_size, &request.page_token, (&owner, &listing))?;
        let (memories, next_page_token) = self.store.list(&owner, &listing, &page).await?;
        Ok(Response::new(ListMemoriesResponse { memories, next_page_token }))
    }

    async fn list_sources(&self, request: Request<ListSourcesRequest>) -> Answer<ListSourcesResponse> {
        let (owner, request) = admitted(request)?;
        validate::source("prefix", &request.prefix)?;
        let page = Page::parse(request.page_size, &request.page_token, (&owner, "sources", &request.prefix))?;
        let (sources, next_page_token) = self.store.sources(&owner, &request.prefix, &page).await?;
        Ok(Response::new(ListSourcesResponse { sources, next_page_token }))
    }

    async fn delete_memory(&self, request: Request<DeleteMemoryRequest>) -> Answer<()> {
        let (owner, request) = admitted(request)?;
        check::id("id", &request.id)?;
        Ok(Response::new(self.store.delete(&owner, &request.id).await?))
    }

    async fn retract_findings(&self, request: Request<RetractFindingsRequest>) -> Answer<RetractFindingsResponse> {
        let (owner, request) = admitted(request)?;
        check::id("run_id", &request.run_id)?;
        Ok(Response::new(self.store.retract(&owner, &request.run_id).await?))
    }

    async fn restore_memory(&self, request: Request<RestoreMemoryRequest>) -> Answer<Memory> {
        let (owner, request) = admitted(request)?;
        check::id("id", &request.id)?;
        self.store.restore(&owner, &request.id).await?;
        Ok(Response::new(self.store.get(&owner, &request.id, Detail::Full).await?))
    }

    async fn get_memory_status(&self, request: Request<GetMemoryStatusRequest>) -> Answer<MemoryStatus> {
        let (owner, _) = admitted(request)?;
        let (status, model) = self.embeddings.status();
        let index = self.indexes.current(&owner, model).await?;
        let (memories, with_vectors) = blocking(move || index.read().count(legwork_proto::time::now_micros())).await?;
        let wanted = status.embedder_state() != memory_status::EmbedderState::Off;
        let pending_vectors = if wanted { memories - with_vectors } else { 0 };
        Ok(Response::new(MemoryStatus { memories, pending_vectors, ..status }))
    }

    async fn purge_owner(&self, request: Request<PurgeOwnerRequest>) -> Answer<()> {
        let (owner, _) = admitted(request)?;
        self.store.purge(&owner).await?;
        self.indexes.forget(&owner);
        Ok(Response::new(()))
    }
}
