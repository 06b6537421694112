//! Timing lists, filters and stats over an owner's finished W4 tasks.

use anyhow::{Result, ensure};
use legwork_proto::task::{
    GetStatsRequest, ListActivityRequest, ListRunsRequest, ListTasksRequest, run::State, task::Priority,
};

use crate::{
    stack::{Stack, TITLE},
    timings::Timings,
    visitor::Visitor,
};

const PAGE: usize = 50;

/// The owner has at least `size` tasks, all alike and all succeeded.
pub async fn time(timings: &mut Timings, stack: &Stack, size: usize) -> Result<()> {
    let client = &stack.client;
    macro_rules! list {
        ($service:ident, $call:ident, $items:ident) => {
            async |request| {
                let page = client.$service().$call(request).await?.into_inner();
                anyhow::Ok((page.$items.len(), page.next_page_token))
            }
        };
    }
    let tasks = async |request: ListTasksRequest| list!(tasks, list_tasks, tasks)(request).await;
    let runs = async |request: ListRunsRequest| list!(runs, list_runs, runs)(request).await;
    let activity = async |request: ListActivityRequest| list!(tasks, list_activity, activities)(request).await;
    let (all_tasks, all_runs) = (ListTasksRequest::default, ListRunsRequest::default);

    pages(timings, "tasks", size, async |page_size, page_token| {
        tasks(ListTasksRequest { page_size, page_token, ..all_tasks() }).await
    })
    .await?;
    pages(timings, "runs", size, async |page_size, page_token| {
        runs(ListRunsRequest { page_size, page_token, ..all_runs() }).await
    })
    .await?;
    pages(timings, "activity", size, async |page_size, page_token| {
        activity(ListActivityRequest { page_size, page_token, task_id: String::new() }).await
    })
    .await?;

    // A filter that nothing passes is the hardest, as no full page ends its search.
    let task_id = client.tasks().list_tasks(all_tasks()).await?.into_inner().tasks.swap_remove(0).id;
    let (succeeded, failed) = (State::Succeeded.into(), State::Failed.into());
    for (filter, request, expected) in [
        ("state, all match", ListTasksRequest { state: succeeded, ..all_tasks() }, PAGE),
        ("state, none match", ListTasksRequest { state: failed, ..all_tasks() }, 0),
        ("title, all match", ListTasksRequest { title_contains: TITLE.into(), ..all_tasks() }, PAGE),
        ("title, none match", ListTasksRequest { title_contains: "zebra".into(), ..all_tasks() }, 0),
        ("agent, none match", ListTasksRequest { agent_id: "dev".into(), ..all_tasks() }, 0),
        ("priority, none match", ListTasksRequest { priority: Priority::High.into(), ..all_tasks() }, 0),
        ("parent, none match", ListTasksRequest { parent_task_id: task_id.clone(), ..all_tasks() }, 0),
        ("schedule, none match", ListTasksRequest { scheduled: true, ..all_tasks() }, 0),
    ] {
        page(timings, &format!("tasks by {filter}"), size, expected, async || tasks(request.clone()).await).await?;
    }
    for (filter, request, expected) in [
        ("state, all match", ListRunsRequest { state: succeeded, ..all_runs() }, PAGE),
        ("state, none match", ListRunsRequest { state: failed, ..all_runs() }, 0),
        ("task", ListRunsRequest { task_id: task_id.clone(), ..all_runs() }, 1),
    ] {
        page(timings, &format!("runs by {filter}"), size, expected, async || runs(request.clone()).await).await?;
    }
    let request = ListActivityRequest { task_id, ..Default::default() };
    page(timings, "activity by task", size, 3, async || activity(request.clone()).await).await?;

    let stats = async || Ok(client.tasks().get_stats(GetStatsRequest::default()).await?.into_inner());
    let stats = timings.median("stats", "gRPC", size, stats).await?;
    ensure!(stats.tasks >= size as i64 && stats.succeeded == stats.tasks, "the stats miscount: {stats:?}");

    let visitor = Visitor::new(&stack.legwork, &stack.key).await?;
    for (what, command, path, expected) in [
        ("stats", &["stats"][..], "/", "ucceeded"),
        ("tasks, first page", &["tasks", "list"], "/tasks", TITLE),
        ("runs, first page", &["runs", "list"], "/runs", TITLE),
    ] {
        timings.median(what, "CLI", size, async || visitor.cli(command, expected).await).await?;
        timings.median(what, "console", size, async || visitor.page(path, expected).await).await?;
    }
    Ok(())
}

/// Times the first page, the walk through `size` items, and a page near its end. `list` gives a count and a token.
async fn pages(
    timings: &mut Timings,
    name: &str,
    size: usize,
    list: impl AsyncFn(i32, String) -> Result<(usize, String)>,
) -> Result<()> {
    page(timings, &format!("{name}, first page"), size, PAGE, async || list(0, String::new()).await).await?;
    let walk = async {
        let (mut left, mut token) = (size - PAGE, String::new());
        while left > 0 {
            let (count, next) = list(left.min(500) as i32, token).await?;
            ensure!(!next.is_empty(), "the list ended early");
            (left, token) = (left - count, next);
        }
        Ok(token)
    };
    let token = timings.once(&format!("{name}, all pages of 500"), "gRPC", size, walk).await?;
    page(timings, &format!("{name}, deep page"), size, PAGE, async || list(0, token.clone()).await).await
}

async fn page(
    timings: &mut Timings,
    what: &str,
    size: usize,
    expected: usize,
    list: impl AsyncFn() -> Result<(usize, String)>,
) -> Result<()> {
    let (count, _) = timings.median(what, "gRPC", size, list).await?;
    ensure!(count == expected, "{what}: {count} items, not {expected}");
    Ok(())
}
