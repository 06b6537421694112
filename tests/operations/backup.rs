//! The manual's own commands, on a server that is in the middle of a run.

use legwork_testkit::{ClientExt, Database, connect};

use crate::{documented, postgres, sample};

#[tokio::test]
#[ignore = "needs sqlite3"]
async fn sqlite_is_restored_as_it_was() {
    let legwork = sample::installation(Database::sqlite()).await;
    let mut server = legwork.serve().await;
    let (key, admin_key) = (sample::fill(&legwork, &server).await, legwork.admin_key());
    documented(&legwork, "Back up SQLite").await;
    connect(server.url(), &key).remember("This came too late.").await;
    server.kill().await;

    documented(&legwork, "Restore SQLite").await;
    sample::verify(&legwork, &key).await;
    assert_eq!(legwork.admin_key(), admin_key);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and pg_dump"]
async fn postgres_is_restored_on_another_installation() {
    let (old, new) = (sample::installation(postgres().await).await, sample::installation(postgres().await).await);
    let server = old.serve().await;
    let key = sample::fill(&old, &server).await;
    documented(&old, "Back up PostgreSQL").await;

    new.write("legwork.dump", std::fs::read(old.folder().join("legwork.dump")).unwrap());
    documented(&new, "Restore PostgreSQL").await;
    sample::verify(&new, &key).await;
}
