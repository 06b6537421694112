//! A server that is killed, stopped or loses what it depends on.

use legwork_proto::task::{failure::Reason, run::State, run_event::Kind};
use legwork_testkit::{ClientExt, Gate, Reply, by_step, change_rows, in_order, json, legwork, task, while_locked};

use crate::*;

#[tokio::test]
async fn a_killed_run_resumes_without_asking_again_for_a_journaled_reply() {
    let replies = [Reply::progress("one"), Reply::say("Half a thou").hang(), Reply::complete("Done.")];
    let mut legwork = legwork!().flag("--lease", "2s").script(in_order(replies)).start().await;
    let run = legwork.launch(task("Survive")).await;
    legwork.event(&run.id, is_text).await;
    legwork.restart().await;

    let ended = legwork.wait(&run.id).await;
    assert_succeeded(&ended);
    let requests = legwork.model.requests();
    assert_eq!(requests.iter().map(|request| request.step()).collect::<Vec<_>>(), [0, 1, 1]);
    assert_eq!(requests[1].body, requests[2].body);
    let kinds = legwork.kinds(&run.id).await;
    assert_eq!(of!(kinds, Kind::Progress).len(), 1);
    let [interrupted] = discards(&kinds)[..] else { panic!("{kinds:#?}") };
    let replies = of!(kinds, Kind::ModelReply).into_iter().map(|reply| reply.usage.unwrap().cost_usd());
    let estimate = interrupted.usage.unwrap().cost_usd();
    assert!(estimate > 0.0 && (cost(&ended) - estimate - replies.sum::<f64>()).abs() < 1e-9);
}

#[tokio::test]
async fn a_kill_between_two_calls_of_one_reply_gives_each_one_result_and_one_effect() {
    let gate = Gate::new();
    let stores = Reply::tool("store_finding", json!({"content": "First fact."}))
        .call("store_finding", json!({"content": "Second fact."}));
    let mut legwork =
        legwork!().apart().flag("--lease", "2s").replies([stores.after(&gate), Reply::complete("Done.")]).start().await;
    let run = legwork.launch(task("Store two")).await;
    legwork.memory_server.as_ref().unwrap().freeze();
    gate.open();
    legwork.event(&run.id, |kind| matches!(kind, Kind::ToolCall(_))).await;
    legwork.server.kill().await;
    legwork.memory_server.as_ref().unwrap().thaw();
    legwork.restart().await;

    assert_succeeded(&legwork.wait(&run.id).await);
    let kinds = legwork.kinds(&run.id).await;
    let stored: Vec<_> = results(&kinds).into_iter().filter(|result| result.name == "store_finding").collect();
    assert!(stored.len() == 2 && stored.iter().all(|result| !result.is_error), "{stored:#?}");
    let memories = legwork.memories().await;
    assert!(memories.len() == 2 && memories.iter().all(|memory| memory.provenance.len() == 1), "{memories:#?}");
}

#[tokio::test]
async fn a_run_that_keeps_killing_its_worker_fails_and_its_neighbour_does_not() {
    let mut legwork = legwork!().flag("--lease", "1s").script(|_| Reply::silence()).start().await;
    let (guilty, bystander) = (legwork.launch(task("Guilty")).await, legwork.launch(task("Bystander")).await);
    for crash in 0..5 {
        // From the third crash on the two take turns, and the bystander's call ends well.
        if crash == 2 {
            legwork.model.request(5).await;
            legwork.model.set_script(|request| {
                if request.title() == "Guilty" { Reply::silence() } else { Reply::complete("Done.") }
            });
        }
        let calls = |title: &str| legwork.model.requests().iter().filter(|request| request.title() == title).count();
        let both = || calls("Guilty") > crash && (crash > 2 || calls("Bystander") > crash);
        legwork_testkit::eventually("the next call", async || both().then_some(())).await;
        legwork.restart().await;
    }
    assert!(assert_failed(&legwork.wait(&guilty.id).await, Reason::Internal).contains("died 5 times"));
    assert_succeeded(&legwork.wait(&bystander.id).await);
}

#[tokio::test]
async fn sigterm_hands_a_run_back_so_that_no_lease_has_to_run_out() {
    let replies = [Reply::progress("one"), Reply::say("Thinking").hang(), Reply::complete("Done.")];
    let mut legwork = legwork!().flag("--lease", "1h").script(in_order(replies)).start().await;
    let run = legwork.launch(task("Hand back")).await;
    legwork.event(&run.id, is_text).await;
    assert!(legwork.server.terminate().await.success());
    legwork.restart().await;

    assert_succeeded(&legwork.wait(&run.id).await);
    let kinds = legwork.kinds(&run.id).await;
    let states: Vec<_> = of!(kinds, Kind::StateChanged).iter().map(|change| change.state()).collect();
    assert_eq!(states, [State::Queued, State::Running, State::Queued, State::Running]);
}

#[tokio::test]
async fn a_run_rides_out_a_restart_of_the_memory_service() {
    let gate = Gate::new();
    let store = Reply::tool("store_finding", json!({"content": "A fact."})).after(&gate);
    let mut legwork = legwork!().apart().replies([store, Reply::complete("Done.")]).start().await;
    let run = legwork.launch(task("Store")).await;
    legwork.memory_server.as_mut().unwrap().kill().await;
    gate.open();
    legwork.event(&run.id, |kind| matches!(kind, Kind::ToolCall(_))).await;
    legwork.memory_server.as_mut().unwrap().restart().await;
    assert_eq!(legwork.wait(&run.id).await.stored_memory_ids, [legwork.memories().await[0].id.clone()]);
}

#[tokio::test]
async fn runs_go_on_while_their_database_connections_keep_being_cut() {
    let steps = (0..8).map(|step| Reply::progress(&step.to_string()).delay(std::time::Duration::from_millis(40)));
    let legwork = legwork!().script(by_step(steps.chain([Reply::complete("Done.")]))).start().await;
    let mut runs = Vec::new();
    for number in 0..20 {
        runs.push(legwork.launch(task(&format!("Run {number}"))).await);
    }
    while legwork.model.requests().len() < 20 * 9 {
        legwork.database.cut_connections().await;
        tokio::time::sleep(std::time::Duration::from_millis(150)).await;
    }
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    for run in runs {
        assert_eq!(of!(legwork.kinds(&run.id).await, Kind::Progress).len(), 8);
        assert_succeeded(&legwork.get_run(&run.id).await);
    }
    assert_eq!(legwork.model.requests().len(), 20 * 9);
}

#[tokio::test]
async fn a_second_copy_of_a_service_on_one_sqlite_file_is_refused() {
    let legwork = legwork!().database(legwork_testkit::Database::sqlite()).start().await;
    for service in ["task", "memory"] {
        let mut command = legwork.command(&["serve", service]);
        command
            .envs(["LEGWORK_LISTEN", "LEGWORK_MEMORY_LISTEN", "LEGWORK_HTTP_LISTEN"].map(|name| (name, "127.0.0.1:0")));
        let error = legwork_testkit::Output::of(&mut command).await.failed();
        assert!(error.contains("another Legwork process") && error.contains(&format!("{service}.db")), "{error}");
    }
}

#[tokio::test]
async fn waiting_for_the_database_does_not_count_towards_the_timeout() {
    let gate = Gate::new();
    let replies = [Reply::progress("One").after(&gate), Reply::complete("Done.")];
    let legwork = legwork!().replies(replies).start().await;
    let timeout = Some(prost_types::Duration { seconds: 3, nanos: 0 });
    let agent = legwork.create_agent(Agent { timeout, ..agent("hasty") }).await;
    let run = legwork.launch(task_for(&agent, "Held up")).await;
    let outage = async {
        gate.open();
        tokio::time::sleep(std::time::Duration::from_secs(4)).await;
        assert_eq!(legwork.model.requests().len(), 1, "a step was taken before the one before it was durable");
    };
    while_locked(legwork.location(), "task", "UPDATE runs SET epoch = epoch", outage).await;
    assert_succeeded(&legwork.wait(&run.id).await);
}

#[tokio::test]
async fn a_worker_is_fenced_off_as_soon_as_its_run_is_freed_and_before_anyone_else_writes() {
    let gate = Gate::new();
    let replies = [Reply::complete("From the lost worker.").after(&gate), Reply::complete("From the next.")];
    let legwork = legwork!().script(in_order(replies)).start().await;
    let run = legwork.launch(task("Taken away")).await;
    legwork.model.request(0).await;
    change_rows(legwork.location(), "task", "UPDATE runs SET holder = '', epoch = epoch + 1").await;
    gate.open();
    assert_eq!(legwork.wait(&run.id).await.output, "From the next.");
}
