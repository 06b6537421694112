//! The first page: what needs the owner, what is running and what comes next.

use askama::Template;
use legwork_proto::task::{GetStatsRequest, ListRunsRequest, ListTasksRequest, Run, Stats, Task, run::State};
use tonic::Status;

use super::{Frame, render};
use crate::{chart::Chart, failure::Result, session::Signed, show};

const ROWS: i32 = 5;
const DAYS: i32 = 30;

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    stats: Stats,
    waiting: Vec<Run>,
    /// Running, then queued.
    active: Vec<Run>,
    failed: Vec<Run>,
    succeeded: Vec<Run>,
    scheduled: Vec<Task>,
}

impl OverviewPage {
    fn ended(&self) -> i64 {
        self.stats.days.iter().map(|day| day.succeeded + day.failed + day.cancelled).sum()
    }

    /// Of the runs that were not cancelled. Rounded down, so that 100% means no failure.
    fn success_rate(&self) -> Option<i64> {
        let succeeded: i64 = self.stats.days.iter().map(|day| day.succeeded).sum();
        (succeeded * 100).checked_div(self.stats.days.iter().map(|day| day.succeeded + day.failed).sum())
    }

    fn spend(&self) -> String {
        show::dollars(&self.stats.days.iter().map(|day| day.cost_usd).sum())
    }
}

pub async fn show(session: Signed) -> Result {
    let api = &session.api;
    let runs = async |state: State| {
        let request = ListRunsRequest { state: state.into(), page_size: ROWS, ..Default::default() };
        Ok::<_, Status>(api.runs().list_runs(request).await?.into_inner().runs)
    };
    let upcoming = ListTasksRequest { scheduled: true, page_size: ROWS, ..Default::default() };
    let (stats, scheduled, waiting, mut active, queued, failed, succeeded) = tokio::try_join!(
        async { api.tasks().get_stats(GetStatsRequest { days: DAYS }).await },
        async { api.tasks().list_tasks(upcoming).await },
        runs(State::Waiting),
        runs(State::Running),
        runs(State::Queued),
        runs(State::Failed),
        runs(State::Succeeded),
    )?;
    active.extend(queued);
    active.truncate(ROWS as usize);
    let (stats, scheduled) = (stats.into_inner(), scheduled.into_inner().tasks);
    render(&OverviewPage { frame: session.frame("overview"), stats, waiting, active, failed, succeeded, scheduled })
}
