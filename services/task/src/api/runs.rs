//! `RunService`.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use legwork_common::{Error, check, page::Page};
use legwork_proto::task::{run_event::ApprovalResolved, run_service_server::RunService, *};
use tonic::{Request, Status};

use super::{Api, Reply, follow, open, reply};
use crate::{
    artifacts::{self, Record},
    store::{runs, tasks},
    worker::control,
};

const CHUNK_BYTES: usize = 1 << 20;
/// A holder that is alive stops well within this. If it is dead, the run is cancelled when its lease runs out.
const CANCEL_WAIT: Duration = Duration::from_secs(2);

#[tonic::async_trait]
impl RunService for Api {
    type WatchRunStream = BoxStream<'static, Result<RunEvent, Status>>;
    type ReadArtifactStream = BoxStream<'static, Result<ReadArtifactResponse, Status>>;

    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<Run> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        reply(runs::get(&self.app.db, &caller.owner, &request.id).await?)
    }

    async fn wait_run(&self, request: Request<WaitRunRequest>) -> Reply<Run> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        let _stream = self.keeper.open_stream(&caller)?;
        let run = follow::until_ended(&self.app, &caller.owner, &request.id).await?;
        self.keeper.recheck(&caller).await?;
        reply(run)
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let (caller, ListRunsRequest { task_id, page_size, page_token, state }) = open(request)?;
        let state = check::known("state", state)?;
        check::text("task_id", &task_id, 128)?;
        let page = Page::parse(page_size, &page_token, ("runs", &task_id, state))?;
        let found = runs::list(&self.app.db, &caller.owner, &task_id, state, &page).await?;
        if found.is_empty() && !task_id.is_empty() {
            tasks::get(&self.app.db, &caller.owner, &task_id).await?;
        }
        let (runs, next_page_token) = page.finish(found, |run| run.id.clone());
        reply(ListRunsResponse { runs, next_page_token })
    }

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        if request.after_sequence < 0 {
            return Err(Error::invalid("after_sequence", "must not be negative").into());
        }
        reply(follow::events(self.clone(), caller, request).await?.boxed())
    }

    async fn cancel_run(&self, request: Request<CancelRunRequest>) -> Reply<Run> {
        let (caller, CancelRunRequest { id }) = open(request)?;
        check::id("id", &id)?;
        control::cancel(&self.app, &caller.owner, &id).await?;
        let run = match tokio::time::timeout(CANCEL_WAIT, follow::until_ended(&self.app, &caller.owner, &id)).await {
            Ok(ended) => ended?,
            Err(_) => runs::get(&self.app.db, &caller.owner, &id).await?,
        };
        if matches!(run.state(), run::State::Succeeded | run::State::Failed) {
            let message = format!("run {id} has already ended as {}", run.state().as_str_name());
            return Err(Error::precondition("RUN_HAS_ENDED", message).into());
        }
        reply(run)
    }

    async fn resolve_approval(&self, request: Request<ResolveApprovalRequest>) -> Reply<Run> {
        let (caller, ResolveApprovalRequest { run_id, approval_id, approve, note }) = open(request)?;
        check::id("run_id", &run_id)?;
        check::id("approval_id", &approval_id)?;
        check::text("note", &note, 2_000)?;
        let decision = ApprovalResolved { approval_id, approved: approve, note };
        reply(control::resolve_approval(&self.app, &caller.owner, &run_id, &decision).await?)
    }

    async fn list_artifacts(&self, request: Request<ListArtifactsRequest>) -> Reply<ListArtifactsResponse> {
        let (caller, ListArtifactsRequest { run_id, page_size, page_token }) = open(request)?;
        check::id("run_id", &run_id)?;
        let page = Page::parse(page_size, &page_token, ("artifacts", &run_id))?;
        let run = runs::get(&self.app.db, &caller.owner, &run_id).await?;
        let later = artifacts::list(run.state()).filter(|artifact| artifact.name.as_str() > page.above());
        let (artifacts, next_page_token) = page.finish(later.collect(), |artifact| artifact.name.clone());
        reply(ListArtifactsResponse { artifacts, next_page_token })
    }

    async fn read_artifact(&self, request: Request<ReadArtifactRequest>) -> Reply<Self::ReadArtifactStream> {
        let (caller, ReadArtifactRequest { run_id, name }) = open(request)?;
        check::id("run_id", &run_id)?;
        check::id("name", &name)?;
        let permit = self.keeper.open_stream(&caller)?;
        let run = runs::get(&self.app.db, &caller.owner, &run_id).await?;
        let render = artifacts::renderer(&name, run.state()).ok_or_else(|| Error::not_found("artifact", &name))?;
        let (brief, entries) = self.app.read_run(&caller.owner, &run_id).await?;
        let rendered = tokio::task::spawn_blocking(move || render(&Record::new(run_id, brief, entries))).await;
        let bytes = rendered.map_err(Error::internal)?.map_err(Error::internal)?.into_bytes();
        let chunks = async_stream::stream! {
            let _permit = permit;
            for chunk in bytes.chunks(CHUNK_BYTES) {
                yield Ok(ReadArtifactResponse { data: chunk.to_vec() });
            }
        };
        reply(chunks.boxed())
    }
}
