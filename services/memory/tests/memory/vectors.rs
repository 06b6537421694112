//! Vectors: when they are made, what happens without them, and a change of model.

use legwork_memory::Embedder;
use legwork_proto::memory::{memory_status::EmbedderState, *};
use legwork_testkit::Database;

use crate::{embedders::*, support::*};

/// By this name a model gets prefixes and a floor.
const E5: &str = "e5-small-v2";
const FACTS: [&str; 3] = ["The car is red", "The cat is asleep", "The tea is cold"];

#[tokio::test]
async fn a_recall_straight_after_a_store_finds_it_by_meaning() {
    let (database, endpoint) = (Database::new().await, Endpoint::start(Script::default()).await);
    let server = Server::start(database.location(), endpoint.embedder(E5)).await;
    let ann = server.owner("ann");
    ann.store(FACTS[0]).await;
    let answer = ann.ask(query("automobile")).await;
    assert!(answer.notice.is_empty() && answer.hits[0].reasons[0].contains("meaning"), "{answer:?}");
    ann.batch(FACTS.map(finding)).await;
    assert_eq!(ann.recall("feline").await, [FACTS[1]]);
    assert!(ann.recall("volcano").await.is_empty());
}

#[tokio::test]
async fn a_word_that_matches_exactly_passes_the_floor() {
    let (database, endpoint) = (Database::new().await, Endpoint::start(Script::default()).await);
    let server = Server::start(database.location(), endpoint.embedder(E5)).await;
    let ann = server.owner("ann");
    ann.batch(FACTS.into_iter().chain(["ERR_CONN_4021 is a timeout", "今天的外币汇率换算"]).map(finding)).await;
    assert_eq!(ann.recall("why does my car show ERR_CONN_4021").await[0], "ERR_CONN_4021 is a timeout");
    assert_eq!(ann.recall("汇率是多少").await, ["今天的外币汇率换算"]);
    assert_eq!(ann.recall("asleep").await, [FACTS[1]]);
}

#[tokio::test]
async fn with_the_embedder_down_keywords_work_and_vectors_follow_when_it_is_back() {
    let (database, endpoint) =
        (Database::new().await, Endpoint::start(Script { down: true, ..Script::default() }).await);
    let server = Server::start(database.location(), endpoint.embedder(E5)).await;
    let ann = server.owner("ann");
    ann.batch(FACTS.map(finding)).await;
    let (answer, status) = (ann.ask(query("car")).await, ann.status().await);
    assert!(answer.notice.contains("keywords alone") && answer.notice.contains("503"), "{}", answer.notice);
    assert_eq!(contents(answer), [FACTS[0]]);
    assert_eq!((status.embedder_state(), status.pending_vectors), (EmbedderState::Unavailable, 3));

    endpoint.script.send_replace(Script::default());
    ann.wait_for_vectors().await;
    assert_eq!(ann.recall("automobile").await, [FACTS[0]]);

    endpoint.script.send_modify(|script| script.down = true);
    assert!(ann.ask(query("car")).await.notice.contains("503"));
    assert_eq!(ann.recall("car").await, [FACTS[0]]);
}

#[tokio::test]
async fn embedding_in_progress_does_not_hold_up_a_recall() {
    let database = Database::new().await;
    let endpoint = Endpoint::start(Script { holding: true, ..Script::default() }).await;
    let server = Server::start(database.location(), endpoint.embedder(E5)).await;
    let ann = server.owner("ann");
    let meanwhile = async {
        endpoint.inputs.subscribe().wait_for(|inputs| inputs.len() > FACTS.len()).await.unwrap();
        let answer = ann.ask(query("what colour is my car by now")).await;
        endpoint.script.send_replace(Script::default());
        answer
    };
    let (_, answer) = tokio::join!(ann.batch(FACTS.map(finding)), meanwhile);
    assert!(answer.notice.contains("no vector yet (3)"), "{}", answer.notice);
    assert_eq!(contents(answer), [FACTS[0]]);
}

#[tokio::test]
async fn another_model_of_any_size_never_meets_the_old_vectors() {
    let database = Database::new().await;
    let first = Server::start(database.location(), Endpoint::start(Script::default()).await.embedder(E5)).await;
    first.owner("ann").batch(FACTS.map(finding)).await;
    first.stop().await;
    for (name, turn, extra_dimensions) in [("e5-same-size", 1, 0), ("e5-same-size", 2, 7), ("e5-another", 0, 7)] {
        let endpoint = Endpoint::start(Script { holding: true, turn, extra_dimensions, down: false }).await;
        let server = Server::start(database.location(), endpoint.embedder(name)).await;
        let ann = server.owner("ann");
        assert!(ann.recall("automobile").await.is_empty());
        assert_eq!(ann.status().await.pending_vectors, 3);
        endpoint.script.send_modify(|script| script.holding = false);
        ann.wait_for_vectors().await;
        assert_eq!(ann.recall("automobile").await[0], FACTS[0]);
        server.stop().await;
    }
}

#[tokio::test]
async fn only_changed_passages_are_embedded_again() {
    let (database, endpoint) = (Database::new().await, Endpoint::start(Script::default()).await);
    let server = Server::start(database.location(), endpoint.embedder(E5)).await;
    let ann = server.owner("ann");
    ann.replace("notes.md", &["The CAR is red", FACTS[1]]).await;
    assert!(ann.recall("automobile").await.is_empty());
    endpoint.inputs.send_replace(Vec::new());
    ann.replace("notes.md", &[FACTS[1], FACTS[0]]).await;
    assert_eq!(*endpoint.inputs.borrow(), ["passage: The car is red"]);
    assert_eq!(ann.recall("automobile").await[0], FACTS[0]);
}

#[tokio::test]
async fn a_text_that_the_endpoint_refuses_blocks_no_other() {
    let (database, endpoint) = (Database::new().await, Endpoint::start(Script::default()).await);
    let server = Server::start(database.location(), endpoint.embedder(E5)).await;
    let ann = server.owner("ann");
    let long = format!("{} and a tea at the end", "固 ".repeat(3_000));
    ann.batch(["A forbidden volcano", FACTS[0], &long].map(finding)).await;
    ann.wait_for_vectors().await;
    assert_eq!(ann.recall("automobile").await, [FACTS[0]]);
    assert_eq!(ann.recall("volcano").await, ["A forbidden volcano"]);
    assert_eq!(ann.recall("beverage").await, [long]);
}

#[tokio::test]
async fn a_replica_sees_the_vectors_that_another_made() {
    let (database, endpoint) = (Database::new().await, Endpoint::start(Script::default()).await);
    let mut writer = Some(Server::start(database.location(), Embedder::None).await);
    writer.as_ref().unwrap().owner("ann").batch(FACTS.map(finding)).await;
    if let Some(alone) = writer.take_if(|_| database.url().is_none()) {
        alone.stop().await;
    }
    let mut replicas = vec![Server::start(database.location(), endpoint.embedder(E5)).await];
    if database.url().is_some() {
        replicas.push(Server::start(database.location(), endpoint.embedder(E5)).await);
    }
    let (first, last) = (replicas[0].owner("ann"), replicas[replicas.len() - 1].owner("ann"));
    last.wait_for_vectors().await;
    assert_eq!(last.recall("feline").await, [FACTS[1]]);
    first.store("Another cat came").await;
    assert_eq!(last.recall("feline").await.len(), 2);
}

#[tokio::test]
async fn a_model_folder_is_used_once_it_appears_and_reads_long_text_to_its_end() {
    let (database, scratch) = (Database::new().await, tempfile::tempdir().unwrap());
    let folder = scratch.path().join("model");
    let embedder = Embedder::Model(folder.to_str().unwrap().into());
    let server = Server::start(database.location(), embedder.clone()).await;
    let ann = server.owner("ann");
    let long = format!("{}{}", "filler ".repeat(200), "car ".repeat(40));
    ann.batch(["cat cat", &long, "tea filler"].map(finding)).await;
    assert!(ann.status().await.embedder_error.contains("no such folder"));

    write_tiny_model(&folder, 1);
    ann.wait_for_vectors().await;
    assert_eq!(ann.recall("automobile automobile automobile").await[0], long);
    server.stop().await;

    // Other weights under the same name.
    write_tiny_model(&folder, 2);
    let server = Server::start(database.location(), embedder).await;
    server.owner("ann").wait_for_vectors().await;
    let hit = server.owner("ann").ask(query("cat cat")).await.hits.remove(0);
    assert!(hit.reasons.iter().any(|reason| reason.contains("cosine 1.00")), "{hit:?}");
}

#[tokio::test]
async fn an_unusable_model_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let config = r#"{"model_type": "mpnet", "num_hidden_layers": 1, "num_attention_heads": 2, "hidden_act": "gelu"}"#;
    for (file, content, cause) in [("config.json", config, "mpnet"), ("model.safetensors", "cut off", "damaged")] {
        write_tiny_model(folder.path(), 1);
        std::fs::write(folder.path().join(file), content).unwrap();
        let database = Database::sqlite();
        let server = Server::start(database.location(), Embedder::Model(folder.path().to_str().unwrap().into())).await;
        let unavailable = |status: &MemoryStatus| status.embedder_state() == EmbedderState::Unavailable;
        let error = server.owner("ann").wait_until(unavailable).await.embedder_error;
        assert!(error.contains(cause), "{error}");
    }
}
