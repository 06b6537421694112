//! SQL is the truth: whatever an index held before, a recall sees every acknowledged write.

use legwork_memory::Embedder;
use legwork_proto::memory::PurgeOwnerRequest;
use legwork_testkit::{Database, while_locked};

use crate::support::*;

/// One owner on two replicas. SQLite has a single process, so there both are the same.
async fn replicas() -> (Database, Vec<Server>, Caller, Caller) {
    let (database, first, writer) = keyword_service().await;
    let mut servers = vec![first];
    if database.url().is_some() {
        servers.push(Server::start(database.location(), Embedder::None).await);
    }
    let reader = servers.last().unwrap().owner("ann");
    (database, servers, writer, reader)
}

#[tokio::test]
async fn a_replica_follows_every_kind_of_change() {
    let (_database, _servers, writer, reader) = replicas().await;
    assert!(reader.recall("price").await.is_empty());
    let old = writer.store_as("first", finding("Price is 10")).await;
    assert_eq!(reader.recall("price").await, ["Price is 10"]);
    writer.store_as("second", superseding("Price is 20", &old)).await;
    assert_eq!(reader.recall("price").await, ["Price is 20"]);
    writer.retract("second").await;
    assert_eq!(reader.recall("price").await, ["Price is 10"]);
    writer.delete(&old).await;
    assert_eq!(reader.status().await.memories, 0);
}

#[tokio::test]
async fn an_index_from_before_a_purge_is_not_used_after_it() {
    let (_database, _servers, writer, reader) = replicas().await;
    writer.batch(["Old tea", "Older tea", "Oldest tea"].map(finding)).await;
    assert_eq!(reader.recall("tea").await.len(), 3);
    writer.api().purge_owner(PurgeOwnerRequest {}).await.unwrap();
    writer.store("New tea").await;
    assert_eq!((reader.recall("tea").await, reader.status().await.memories), (vec!["New tea".into()], 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn among_concurrent_writers_each_acknowledged_write_is_recalled_at_once() {
    let (_database, _servers, first, second) = replicas().await;
    let work = async |worker: usize| {
        let (writer, reader) = if worker.is_multiple_of(2) { (&first, &second) } else { (&second, &first) };
        for number in 0..15 {
            let word = format!("w{worker}n{number}");
            writer.store(&word).await;
            assert_eq!(reader.recall(&word).await, [word]);
        }
    };
    futures::future::join_all((0..8).map(work)).await;
}

#[tokio::test]
async fn a_restarted_or_evicted_index_ranks_as_the_live_one_did() {
    let (database, server, ann) = keyword_service().await;
    let ranking = async |caller: &Caller| {
        let hits = caller.ask(query("green tea")).await.hits;
        hits.into_iter().map(|hit| (hit.memory.unwrap().id, format!("{:.4}", hit.score))).collect::<Vec<_>>()
    };
    ann.replace("notes.md", &["Green tea", "Black tea", "Green beans", "Tea time"]).await;
    ranking(&ann).await;
    ann.replace("notes.md", &["Tea time", "Green tea", "Green grass grows", "Coffee"]).await;
    let live = ranking(&ann).await;
    assert!(live.len() >= 3);
    server.stop().await;

    let server = Server::with_budget(database.location(), Embedder::None, 1).await;
    for _ in 0..2 {
        assert_eq!(ranking(&server.owner("ann")).await, live);
        server.owner("bob").recall("evicts the other index").await;
    }
}

#[tokio::test]
async fn one_owners_waiting_writes_leave_connections_for_the_others() {
    let (database, server, ann) = keyword_service().await;
    let bob = server.owner("bob");
    ann.store("Tea is hot").await;
    bob.store("Ice is cold").await;
    let mut writes = tokio::task::JoinSet::new();
    let meanwhile = async {
        for number in 0..30 {
            let ann = ann.clone();
            writes.spawn(async move { ann.store(&format!("Cup {number}")).await });
        }
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        assert_eq!(bob.recall("ice").await, ["Ice is cold"]);
    };
    while_locked(
        database.location(),
        "memory",
        "UPDATE memory_owners SET sequence = sequence WHERE owner = 'ann'",
        meanwhile,
    )
    .await;
    assert_eq!(writes.join_all().await.len(), 30);
}
