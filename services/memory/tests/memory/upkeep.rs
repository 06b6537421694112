//! Duplicates, supersession, retraction, expiry and erasure.

use legwork_common::db::Location;
use legwork_memory::Embedder;
use legwork_proto::memory::{finding::Type, memory::State, *};
use legwork_testkit::Database;
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn one_fact_stored_thirty_times_at_once_is_one_memory() {
    let (_database, _server, ann) = keyword_service().await;
    let spelling = |n: usize| {
        let text = format!("Ann lives{}in the Hauptstraße, Zürich{}", " ".repeat(n + 1), "\n".repeat(n % 3));
        finding(&if n.is_multiple_of(2) { text.to_uppercase() } else { text })
    };
    let answers = futures::future::try_join_all((0..30).map(|n| ann.try_store("", spelling(n)))).await.unwrap();
    assert_eq!(answers.iter().filter(|answer| !answer.duplicate).count(), 1);
    assert_eq!(ann.export().await.iter().map(|memory| memory.provenance.len()).collect::<Vec<_>>(), [1]);
}

#[tokio::test]
async fn another_type_or_event_time_is_another_memory() {
    let (_database, _server, ann) = keyword_service().await;
    let on = |day: &str| Finding { event_time: time(day), ..finding("Ran 5 km") };
    let episode = Finding { r#type: Type::Episodic.into(), ..finding("Ran 5 km") };
    let (monday, tuesday) = ("2026-01-05T00:00:00Z", "2026-01-06T00:00:00Z");
    let results = ann.batch([finding("Ran 5 km"), episode, on(monday), on(tuesday), on(monday)]).await;
    assert_eq!(results.iter().map(|result| result.duplicate).collect::<Vec<_>>(), [false, false, false, false, true]);
    assert_eq!(results[4].id, results[2].id);
}

#[tokio::test]
async fn a_repeat_adds_its_origin_its_tags_and_unless_it_is_an_agents_a_longer_life() {
    let (_database, _server, ann) = keyword_service().await;
    let brief = Finding { tags: vec!["a".into()], expire_time: time("2999-01-01T00:00:00Z"), ..finding("Tea is hot") };
    let id = ann.store_as("", brief).await;
    ann.store_as("run", Finding { tags: vec!["b".into()], source: "ignored".into(), ..finding("tea is hot") }).await;
    let memory = ann.get(&id).await;
    assert_eq!((memory.tags, memory.expire_time), (vec!["a".into(), "b".into()], time("2999-01-01T00:00:00Z")));
    assert_eq!((&*memory.provenance[1].source, &*memory.provenance[1].run_id), ("agent-task:task", "run"));
    ann.store("Tea is hot").await;
    assert_eq!(ann.get(&id).await.expire_time, None);
}

#[tokio::test]
async fn similar_facts_stay_apart_until_one_is_superseded() {
    let (_database, _server, ann) = keyword_service().await;
    let bern = ann.store("Ann lives in Bern").await;
    ann.store("Ann lives in Zurich").await;
    ann.store("Ann's brother lives in Bern").await;
    assert_eq!(ann.recall("where Ann lives").await.len(), 3);

    let zurich = ann.store_as("", superseding("Ann lives in Zurich", &bern)).await;
    assert_eq!(ann.recall("where Ann lives").await, ["Ann lives in Zurich", "Ann's brother lives in Bern"]);
    assert_eq!((ann.get(&bern).await.state(), ann.get(&zurich).await.supersedes), (State::Superseded, bern.clone()));
    ann.restore(&bern).await.unwrap();
    assert_eq!(ann.recall("where Ann lives").await.len(), 3);
}

#[tokio::test]
async fn a_fact_does_not_supersede_itself() {
    let (_database, _server, ann) = keyword_service().await;
    let id = ann.store("Tea is hot").await;
    assert_eq!(ann.store_as("", superseding("Tea is hot", &id)).await, id);
    assert_eq!(ann.recall("tea").await, ["Tea is hot"]);
}

#[tokio::test]
async fn an_agent_supersedes_only_what_agents_alone_stored() {
    let (_database, _server, ann) = keyword_service().await;
    let id = ann.store_as("run1", finding("The limit is 5")).await;
    ann.store("The limit is 5").await;
    assert_refused(ann.try_store("run2", superseding("The limit is 9", &id)).await, Code::FailedPrecondition, &id);
    assert_eq!(ann.recall("limit").await, ["The limit is 5"]);
}

#[tokio::test]
async fn retracting_a_run_undoes_it_and_no_more() {
    let (_database, _server, ann) = keyword_service().await;
    let old = ann.store_as("good", finding("Price is 10")).await;
    ann.store_as("bad", superseding("Price is 99", &old)).await;
    ann.store_as("bad", finding("Price list is public")).await;
    ann.store_as("good", finding("Price list is public")).await;

    assert_eq!(ann.retract("bad").await, (1, 1));
    assert_eq!(ann.retract("bad").await, (0, 0));
    assert_eq!(ann.recall("price").await, ["Price is 10", "Price list is public"]);
    assert_eq!(ann.retract("good").await, (2, 0));
    assert!(ann.recall("price").await.is_empty());

    assert!(!ann.try_store("later", finding("Price is 99")).await.unwrap().duplicate);
    assert_eq!(ann.recall("price").await, ["Price is 99"]);
}

#[tokio::test]
async fn a_fact_that_two_runs_superseded_returns_when_both_are_retracted() {
    let (_database, _server, ann) = keyword_service().await;
    let old = ann.store_as("first", finding("Price is 10")).await;
    ann.store_as("second", superseding("Price is 20", &old)).await;
    ann.store_as("third", superseding("Price is 30", &old)).await;
    assert_eq!((ann.retract("second").await, ann.retract("third").await), ((1, 0), (1, 1)));
    assert_eq!(ann.recall("price").await, ["Price is 10"]);
}

#[tokio::test]
async fn an_old_version_stays_out_while_any_later_one_stands() {
    let (_database, _server, ann) = keyword_service().await;
    let first = ann.store_as("first", finding("Price is 10")).await;
    let second = ann.store_as("second", superseding("Price is 20", &first)).await;
    ann.store_as("third", superseding("Price is 30", &second)).await;
    assert_eq!(ann.retract("second").await, (1, 0));
    assert_eq!(ann.recall("price").await, ["Price is 30"]);
    assert_eq!(ann.retract("third").await, (1, 1));
    assert_eq!(ann.recall("price").await, ["Price is 10"]);
}

#[tokio::test]
async fn a_retracted_fact_does_not_return_when_its_successor_is_retracted() {
    let (_database, _server, ann) = keyword_service().await;
    let old = ann.store_as("first", finding("Price is 10")).await;
    ann.store_as("second", superseding("Price is 20", &old)).await;
    assert_eq!((ann.retract("first").await, ann.retract("second").await), ((1, 0), (1, 0)));
    assert!(ann.recall("price").await.is_empty());
}

#[tokio::test]
async fn a_returning_fact_that_was_stored_anew_stays_one_memory() {
    let (_database, _server, ann) = keyword_service().await;
    let old = ann.store_as("first", finding("Price is 10")).await;
    ann.store_as("second", superseding("Price is 20", &old)).await;
    let anew = ann.store_as("third", finding("Price is 10")).await;
    assert_refused(ann.restore(&old).await, Code::FailedPrecondition, &anew);
    ann.retract("second").await;
    assert_eq!(ann.recall("price").await, ["Price is 10"]);
    ann.retract("third").await;
    assert_eq!(ann.recall("price").await, ["Price is 10"]);
}

#[tokio::test]
async fn a_restored_memory_outlasts_a_repeated_retraction() {
    let (_database, _server, ann) = keyword_service().await;
    let id = ann.store_as("run", finding("Tea is hot")).await;
    ann.retract("run").await;
    assert_eq!(ann.restore(&id).await.unwrap().state(), State::Active);
    ann.retract("run").await;
    assert_eq!(ann.recall("tea").await, ["Tea is hot"]);
}

#[tokio::test]
async fn an_expired_memory_is_out_of_recall_until_restored() {
    let (_database, _server, ann) = keyword_service().await;
    let id = ann.store_as("", Finding { expire_time: time("2020-01-01T00:00:00Z"), ..finding("Sale is on") }).await;
    assert_eq!((ann.get(&id).await.state(), ann.status().await.memories), (State::Expired, 0));
    assert!(ann.recall("sale").await.is_empty());
    assert_eq!(ann.restore(&id).await.unwrap().expire_time, None);
    assert_eq!(ann.recall("sale").await, ["Sale is on"]);
}

#[tokio::test]
async fn erased_text_is_gone_from_the_database_files() {
    let database = Database::sqlite();
    let server = Server::start(database.location(), Embedder::None).await;
    let Location::Folder(folder) = database.location() else { unreachable!() };
    let on_disk = |word: &str| {
        let read = |file: std::io::Result<std::fs::DirEntry>| std::fs::read(file.unwrap().path()).unwrap();
        folder.read_dir().unwrap().map(read).any(|bytes| String::from_utf8_lossy(&bytes).contains(word))
    };
    let (ann, bob) = (server.owner("ann"), server.owner("bob"));
    let id = ann.store("password marzipan").await;
    bob.replace("nougat.md", &["password liquorice"]).await;
    assert!(on_disk("marzipan") && on_disk("liquorice"));

    ann.delete(&id).await;
    assert!(!on_disk("marzipan"));
    ann.replace("keys.md", &["password toffee"]).await;
    assert!(on_disk("toffee"));
    ann.replace("keys.md", &[]).await;
    assert!(!on_disk("toffee"));
    bob.api().purge_owner(PurgeOwnerRequest {}).await.unwrap();
    assert!(!on_disk("liquorice") && !on_disk("nougat"));
    assert_refused(ann.restore(&id).await, Code::NotFound, &id);
}
