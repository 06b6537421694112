//! `--retention`.

use jiff::{SignedDuration, Timestamp};
use legwork_proto::task::{GetRunRequest, GetStatsRequest, ListActivityRequest, run::State};
use legwork_testkit::{ClientExt, Legwork, Reply, eventually, legwork, task};
use tonic::Code;

use crate::private_replies;

async fn restart_on_day(legwork: &mut Legwork, day: i64) {
    legwork.server.terminate().await;
    legwork.server.set_flag("--clock-start", Timestamp::now() + SignedDuration::from_hours(24 * day));
    legwork.restart().await;
}

#[tokio::test]
async fn only_runs_that_ended_long_ago_are_deleted_and_only_when_asked() {
    let mut legwork = legwork!().replies(private_replies()).start().await;
    let old = legwork.run(task("Old")).await;
    legwork
        .model
        .set_script(|request| if request.title() == "Live" { Reply::silence() } else { Reply::complete("Ok") });
    let live = legwork.launch(task("Live")).await;

    restart_on_day(&mut legwork, 20).await;
    let recent = legwork.run(task("Recent")).await;
    assert_eq!(legwork.get_run(&old.id).await, old);

    legwork.server.set_flag("--retention", "30d");
    restart_on_day(&mut legwork, 31).await;
    eventually("the deletion", async || legwork.server.log().contains("past their retention").then_some(())).await;
    let gone = legwork.admin.runs().get_run(GetRunRequest { id: old.id }).await.unwrap_err();
    assert_eq!(gone.code(), Code::NotFound);
    let request = ListActivityRequest { task_id: old.task_id.clone(), ..Default::default() };
    assert_eq!(legwork.admin.tasks().list_activity(request).await.unwrap().into_inner().activities, []);

    assert_eq!(legwork.get_run(&recent.id).await, recent);
    assert!(!legwork.get_run(&live.id).await.state().is_final());
    assert_eq!(legwork.memories().await.len(), 1);
    let stats = legwork.admin.tasks().get_stats(GetStatsRequest { days: 60 }).await.unwrap().into_inner();
    assert_eq!((stats.tasks, stats.succeeded), (3, 2));
    assert_eq!(legwork.wait(&legwork.launch_id(&old.task_id).await.id).await.state(), State::Succeeded);
}
