//! Bringing a schema up to date at start.

use futures::future::join_all;
use legwork_proto::task::run::State;
use legwork_testkit::{ClientExt, legwork, task};

use crate::{execute, postgres};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_may_start_together_on_an_empty_database() {
    let legwork = legwork!().database(postgres().await).launcher().await;
    let servers = join_all((0..5).map(|_| legwork.serve())).await;
    for server in &servers {
        let admin = legwork.admin_of(server);
        assert_eq!(admin.run(task("Tides")).await.state(), State::Succeeded);
        admin.remember(server.url()).await;
    }
    assert_eq!(legwork.admin_of(&servers[0]).memories().await.len(), servers.len());
}

#[tokio::test]
async fn a_newer_versions_database_is_refused_and_left_alone() {
    let mut legwork = legwork!().start().await;
    let (run, memory) = (legwork.run(task("Tides")).await, legwork.remember("High water is at noon.").await);
    legwork.server.terminate().await;
    for service in ["task", "memory"] {
        let record = format!(
            "INSERT INTO {service}_migrations (version, description, success, checksum, execution_time)
             SELECT 999, description, success, checksum, 0 FROM {service}_migrations WHERE version = 1"
        );
        execute(&legwork, service, &record).await;
        let refusal = legwork.cli(&["serve"]).await.failed();
        assert!(refusal.contains("schema version 999, from a newer Legwork"), "{refusal}");
        execute(&legwork, service, &format!("DELETE FROM {service}_migrations WHERE version = 999")).await;
    }
    legwork.restart().await;
    assert_eq!((legwork.get_run(&run.id).await, legwork.memories().await), (run, vec![memory]));
}
