//! Owners and keys.

use legwork_common::db::{Db, Location, sql};
use legwork_testkit::{Gate, Legwork, Reply, eventually, json, legwork};
use serde_json::Value;
use tonic::Code;

use crate::support::{Api, Scene, assert_has, column, text};

#[tokio::test]
async fn owners_are_listed_by_id_and_an_id_is_taken_once() {
    let legwork = legwork!().start().await;
    let admin = Api::admin(&legwork);
    for id in ["zoe", "ann", "Bob"] {
        assert_has(&admin.ok("CreateOwner", json!({"id": id})).await, json!({"id": id, "deleting": false}));
    }
    assert_eq!(
        column(&admin.list("ListOwners", json!({"page_size": 3})).await, "id"),
        ["Bob", "ann", "default", "zoe"]
    );
    admin.refuses("CreateOwner", json!({"id": "ann"}), "ALREADY_EXISTS", "ann").await;
    admin.refuses("CreateOwner", json!({"id": "../ann"}), "INVALID_FIELD", "letters").await;
    admin.refuses("DeleteOwner", json!({"id": "default"}), "DEFAULT_OWNER", "admin key").await;
    admin.refuses("DeleteOwner", json!({"id": "nobody"}), "NOT_FOUND", "nobody").await;
    admin.refuses("CreateKey", json!({"owner_id": "nobody"}), "NOT_FOUND", "nobody").await;
}

#[tokio::test]
async fn a_secret_is_shown_once_and_revoking_one_key_leaves_the_others() {
    let mut legwork = legwork!().start().await;
    let admin = Api::admin(&legwork);
    let kept = legwork.owner_key("ann").await;
    let key = admin.ok("CreateKey", json!({"owner_id": "ann", "display_name": "Laptop"})).await;
    let revoked = admin.ok("RevokeKey", json!({"id": key["id"]})).await;
    assert_has(&revoked, json!({"secret": "", "display_name": "Laptop", "owner_id": "ann"}));
    assert!(revoked["revoke_time"].is_string());
    assert_eq!(admin.ok("RevokeKey", json!({"id": key["id"]})).await, revoked);
    let keys = admin.list("ListKeys", json!({"owner_id": "ann", "page_size": 1})).await;
    assert_eq!((column(&keys, "secret"), &keys[1]), (vec!["", ""], &revoked));

    legwork.restart().await;
    let with = |key| Api::at(legwork.url()).with_key(key);
    with(text(&key["secret"])).refuses("GetCaller", json!({}), "BAD_CREDENTIAL", "revoked").await;
    assert_has(&with(&kept).ok("GetCaller", json!({})).await, json!({"owner_id": "ann", "admin": false}));
    assert!(!legwork.server.log().contains(&kept));
}

#[tokio::test]
async fn a_stream_gives_nothing_more_once_its_key_is_revoked() {
    let gate = Gate::new();
    let legwork = legwork!().replies([Reply::complete("Late news").after(&gate)]).start().await;
    let (admin, key) = (Api::admin(&legwork), legwork.owner_key("ann").await);
    let run = Api::at(legwork.url()).with_key(&key).launch(json!({"title": "Slow"})).await;
    let mut events = legwork_testkit::ClientExt::watch(&legwork.with_key(&key), text(&run["id"]), 0).await;
    events.message().await.unwrap();
    admin.ok("RevokeKey", json!({"id": admin.list("ListKeys", json!({"owner_id": "ann"})).await[0]["id"]})).await;
    gate.open();
    let ending = loop {
        match events.message().await {
            Ok(event) => assert!(!format!("{:?}", event.unwrap()).contains("Late news")),
            Err(status) => break status,
        }
    };
    assert_eq!(ending.code(), Code::Unauthenticated);
}

/// The rows of each of the task service's tables. Stops the server, since it locks its SQLite file.
async fn row_counts(legwork: &mut Legwork) -> Vec<(&'static str, i64)> {
    legwork.server.terminate().await;
    let location = match legwork.database.location() {
        Location::Folder(_) => Location::Folder(legwork.data_dir()),
        postgres => postgres,
    };
    let db = Db::open(&location, &legwork_migrations::TASK).await.unwrap();
    let lines = legwork_migrations::TASK.sqlite.iter().flat_map(|migration| migration.lines());
    let mut counts = Vec::new();
    for table in lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next()) {
        let row = sql("SELECT count(*) AS n FROM ").push(table).one(&db).await.unwrap();
        counts.push((table, row.get("n").unwrap()));
    }
    db.close().await;
    counts.retain(|(table, _)| *table != "workers");
    counts
}

#[tokio::test]
async fn deleting_an_owner_erases_everything_and_the_id_stays_taken_until_then() {
    let mut legwork = Scene::builder().apart().flag("--max-runs", 1).start().await;
    let bob = Scene::new(&legwork, "bob").await;
    let (bobs, rows) = (bob.snapshot().await, row_counts(&mut legwork).await);
    assert!(rows.len() > 10 && rows.iter().all(|(_, count)| *count > 0), "{rows:?}");
    legwork.restart().await;

    let (ann, admin) = (Scene::new(&legwork, "ann").await, Api::admin(&legwork));
    legwork.model.set_script(|_| Reply::silence());
    ann.api.launch(json!({"title": "Running", "session_id": "team"})).await;
    let call = legwork.model.request_where(|request| request.title() == "Running").await;
    assert_eq!(ann.api.launch(json!({"title": "Queued"})).await["state"], "QUEUED");
    ann.api.create(json!({"title": "Scheduled", "schedule": {"when": "* * * * * *"}})).await;

    legwork.memory_server.as_mut().unwrap().kill().await;
    admin.ok("DeleteOwner", json!({"id": "ann"})).await;
    ann.api.refuses("ListTasks", json!({}), "BAD_CREDENTIAL", "").await;
    legwork.model.closed(call.number).await;
    assert_has(&admin.list("ListOwners", json!({})).await[0], json!({"id": "ann", "deleting": true}));
    admin.refuses("CreateOwner", json!({"id": "ann"}), "ALREADY_EXISTS", "being erased").await;
    admin.refuses("CreateKey", json!({"owner_id": "ann"}), "NOT_FOUND", "ann").await;

    legwork.memory_server.as_mut().unwrap().restart().await;
    let gone = async || (admin.list("ListOwners", json!({})).await.len() == 2).then_some(());
    eventually("the purge", gone).await;
    assert_eq!(row_counts(&mut legwork).await, rows);

    legwork.restart().await;
    let namesake = Api::owner(&legwork, "ann").await;
    assert_eq!(namesake.list("ListMemories", json!({})).await, [Value::Null; 0]);
    assert_eq!(namesake.ok("Recall", json!({"query": "Bern"})).await["hits"], json!([]));
    Api::at(legwork.url()).with_key(&ann.key).refuses("GetCaller", json!({}), "BAD_CREDENTIAL", "").await;
    let mut bob = bob;
    bob.api = Api::at(legwork.url()).with_key(&bob.key);
    assert_eq!(bob.snapshot().await, bobs);
}
