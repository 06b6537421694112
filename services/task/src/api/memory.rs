//! `MemoryService` on the task service's port: each call goes on to the memory service as the key's owner.

use std::error::Error as _;

use legwork_common::Error;
use legwork_proto::memory::{memory_service_server::MemoryService, *};
use tonic::{Code, Request, Status};

use super::{Api, Reply, open, reply};

macro_rules! forward {
    ($($method:ident($request:ty) -> $response:ty;)*) => {
        #[tonic::async_trait]
        impl MemoryService for Api {
            $(async fn $method(&self, request: Request<$request>) -> Reply<$response> {
                let (caller, request) = open(request)?;
                reply(self.app.memory_of(&caller.owner)?.memory().$method(request).await.map_err(relay)?.into_inner())
            })*

            async fn store_finding(&self, request: Request<StoreFindingRequest>) -> Reply<StoreFindingResponse> {
                let (caller, request) = open(request)?;
                if request.provenance.is_some() {
                    return Err(Error::invalid("provenance", "is set only by a run; leave it out").into());
                }
                reply(self.app.memory_of(&caller.owner)?.memory().store_finding(request).await.map_err(relay)?.into_inner())
            }

            async fn purge_owner(&self, _: Request<PurgeOwnerRequest>) -> Reply<()> {
                Err(Error::Forbidden("PurgeOwner is not forwarded; use OwnerService.DeleteOwner".into()).into())
            }
        }
    };
}

forward! {
    batch_store_findings(BatchStoreFindingsRequest) -> BatchStoreFindingsResponse;
    replace_source(ReplaceSourceRequest) -> ReplaceSourceResponse;
    import_memories(ImportMemoriesRequest) -> ImportMemoriesResponse;
    recall(RecallRequest) -> RecallResponse;
    get_memory(GetMemoryRequest) -> Memory;
    list_memories(ListMemoriesRequest) -> ListMemoriesResponse;
    list_sources(ListSourcesRequest) -> ListSourcesResponse;
    delete_memory(DeleteMemoryRequest) -> ();
    retract_findings(RetractFindingsRequest) -> RetractFindingsResponse;
    restore_memory(RestoreMemoryRequest) -> Memory;
    get_memory_status(GetMemoryStatusRequest) -> MemoryStatus;
}

/// The memory service's own answers pass unchanged. Trouble between the two services is not the caller's fault.
pub(super) fn relay(status: Status) -> Status {
    let problem = match status.code() {
        Code::Unauthenticated => "refuses this server's token; give both the same LEGWORK_SERVICE_TOKEN",
        _ if status.source().is_some() => "cannot be reached; check that it runs at --memory-url, and try again",
        _ => return Status::with_details(status.code(), status.message(), status.details().to_vec().into()),
    };
    Error::Unavailable(format!("the memory service {problem}")).into()
}
