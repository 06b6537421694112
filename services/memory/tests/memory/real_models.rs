//! Models from the hub, and the benchmark's LoCoMo figures as a floor.

#[path = "../../benches/recall/data.rs"]
mod data;
#[path = "../../benches/recall/measure.rs"]
mod measure;

use legwork_memory::{DEFAULT_MODEL, Embedder};
use legwork_proto::client::Client;
use legwork_testkit::Database;

use crate::support::*;

const FACTS: [&str; 6] = [
    "Ann lives in Bern",
    "Our main competitor charges $49 per seat per month",
    "She drives a red Toyota",
    "I am allergic to peanuts",
    "ERR_CONN_4021 means that the pool is empty",
    "今天的外币汇率换算",
];

async fn with_model(name: &str) -> (Database, Server, Caller) {
    let database = Database::new().await;
    let server = Server::start(database.location(), Embedder::Model(name.into())).await;
    let ann = server.owner("ann");
    ann.batch(FACTS.map(finding)).await;
    ann.wait_for_vectors().await;
    (database, server, ann)
}

#[tokio::test]
#[ignore = "needs the Hugging Face hub"]
async fn the_default_model_finds_by_meaning_and_nothing_for_another_subject() {
    let (_database, _server, ann) = with_model(DEFAULT_MODEL).await;
    let long =
        format!("{} The spare key is under the flower pot.", "Minutes of the budget meeting follow. ".repeat(200));
    ann.batch([&long, "明天下午我们在会议室开会", "ERR_CONN_4022 means that the connection failed"].map(finding)).await;
    ann.wait_for_vectors().await;
    for (text, expected) in [
        ("rival prices", FACTS[1]),
        ("what car does she have", FACTS[2]),
        ("ERR_CONN_4021", FACTS[4]),
        ("汇率是多少", FACTS[5]),
        ("where is the spare key", &long),
    ] {
        assert_eq!(ann.recall(text).await[0], expected);
    }
    assert!(ann.recall("who won the 1998 world cup").await.is_empty());
}

#[tokio::test]
#[ignore = "needs the Hugging Face hub"]
async fn a_multilingual_model_finds_across_languages() {
    let (_database, _server, ann) = with_model("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2").await;
    for (text, expected) in [("Welches Auto fährt sie?", 2), ("我对什么过敏", 3), ("currency exchange rates", 5)]
    {
        assert_eq!(ann.recall(text).await[0], FACTS[expected]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the Hugging Face hub and LEGWORK_TEST_DATA"]
async fn locomo_evidence_is_found_and_scientific_claims_are_not_answered_from_it() {
    let (_database, server, _) = with_model(DEFAULT_MODEL).await;
    let client = Client::new(server.channel.clone(), TOKEN).unwrap();
    let (conversations, [_, abstracts]) = (data::locomo().unwrap(), data::scifact().unwrap());
    let recall = measure::recall_at_ten(&client, &conversations).await.unwrap();
    let unanswered = measure::unanswered(&client, &conversations, &abstracts.queries[..100]).await.unwrap();
    assert!(recall >= 81.5 && unanswered >= 70.0, "R@10 {recall:.1}, unanswered {unanswered:.1}%");
}
