//! `TaskService`.

mod edit;
mod start;

use legwork_common::{Error, check, page::Page};
use legwork_proto::task::{task_service_server::TaskService, *};
use tonic::Request;

use super::{Api, Reply, open, reply, stats};
use crate::store::{activity, erase, tasks};

#[tonic::async_trait]
impl TaskService for Api {
    async fn create_task(&self, request: Request<CreateTaskRequest>) -> Reply<Task> {
        let (caller, request) = open(request)?;
        reply(start::create(&self.app, &caller.owner, request).await?)
    }

    async fn get_task(&self, request: Request<GetTaskRequest>) -> Reply<Task> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        reply(tasks::get(&self.app.db, &caller.owner, &request.id).await?.task)
    }

    async fn list_tasks(&self, request: Request<ListTasksRequest>) -> Reply<ListTasksResponse> {
        let (caller, mut filter) = open(request)?;
        check::known::<run::State>("state", filter.state)?;
        check::known::<task::Priority>("priority", filter.priority)?;
        check::text("agent_id", &filter.agent_id, 128)?;
        check::text("parent_task_id", &filter.parent_task_id, 128)?;
        check::text("title_contains", &filter.title_contains, 200)?;
        let (page_size, page_token) = (std::mem::take(&mut filter.page_size), std::mem::take(&mut filter.page_token));
        let page = Page::parse(page_size, &page_token, &filter)?;
        let found = tasks::list(&self.app.db, &caller.owner, &filter, &page).await?;
        let (tasks, next_page_token) = page.finish(found, |task| tasks::position(&filter, task));
        reply(ListTasksResponse { tasks, next_page_token })
    }

    async fn update_task(&self, request: Request<UpdateTaskRequest>) -> Reply<Task> {
        let (caller, request) = open(request)?;
        let given = request.task.ok_or_else(|| Error::invalid("task", "is required"))?;
        reply(edit::update(&self.app, &caller.owner, &given, request.update_mask.as_ref()).await?)
    }

    async fn delete_task(&self, request: Request<DeleteTaskRequest>) -> Reply<()> {
        let (caller, request) = open(request)?;
        check::id("id", &request.id)?;
        reply(erase::task(&self.app.db, &caller.owner, &request.id, self.app.clock.micros()).await?)
    }

    async fn apply_task_file(&self, request: Request<ApplyTaskFileRequest>) -> Reply<Task> {
        let (caller, request) = open(request)?;
        reply(edit::apply_file(&self.app, &caller.owner, &request).await?)
    }

    async fn launch_task(&self, request: Request<LaunchTaskRequest>) -> Reply<Run> {
        let (caller, request) = open(request)?;
        reply(start::by_hand(&self.app, &caller.owner, &request).await?)
    }

    async fn retry_task(&self, request: Request<RetryTaskRequest>) -> Reply<Run> {
        let (caller, request) = open(request)?;
        reply(start::retry(&self.app, &caller.owner, &request).await?)
    }

    async fn list_activity(&self, request: Request<ListActivityRequest>) -> Reply<ListActivityResponse> {
        let (caller, ListActivityRequest { page_size, page_token, task_id }) = open(request)?;
        check::text("task_id", &task_id, 128)?;
        let page = Page::parse(page_size, &page_token, ("activity", &task_id))?;
        let found = activity::list(&self.app.db, &caller.owner, &task_id, &page).await?;
        let (activities, next_page_token) = page.finish(found, |activity| activity.id.clone());
        reply(ListActivityResponse { activities, next_page_token })
    }

    async fn get_stats(&self, request: Request<GetStatsRequest>) -> Reply<Stats> {
        let (caller, request) = open(request)?;
        check::range("days", request.days, 0, 366)?;
        reply(stats::gather(&self.app, &caller.owner, if request.days == 0 { 30 } else { request.days }).await?)
    }
}
