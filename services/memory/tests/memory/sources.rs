//! Replacing a source, and export followed by import.

use legwork_proto::memory::{finding::Type, *};
use tonic::{Code, Status};

use crate::support::*;

async fn import(caller: &Caller, memories: Vec<Memory>) -> Result<Vec<StoreResult>, Status> {
    Ok(caller
        .api()
        .import_memories(ImportMemoriesRequest { memories, validate_only: false })
        .await?
        .into_inner()
        .results)
}

#[tokio::test]
async fn an_edited_file_keeps_its_unchanged_passages() {
    let (_database, _server, ann) = keyword_service().await;
    let first = ann.replace("notes.md", &["Apples cost 1", "pears cost 2", "Plums cost 3"]).await.results;
    assert_eq!(ann.recall("plums").await[0], "Plums cost 3");
    let second = ann.replace("notes.md", &["Figs cost 4", "Pears cost 2", "Apples cost 1", "Figs cost 4"]).await;

    let ids: Vec<_> = second.results.iter().map(|result| &result.id).collect();
    assert_eq!((second.removed, &ids[1..]), (1, &[&first[1].id, &first[0].id, ids[0]][..]));
    assert_eq!(ann.get(ids[1]).await.content, "Pears cost 2");
    assert_eq!(ann.get(ids[2]).await.provenance[0].position, 3);
    assert_refused(ann.try_get(&first[2].id).await, Code::NotFound, "memory");
    assert!(ann.recall("plums").await.is_empty());
    assert_eq!(ann.replace("notes.md", &[]).await.removed, 3);
}

#[tokio::test]
async fn a_fact_stays_while_another_source_has_it() {
    let (_database, _server, ann) = keyword_service().await;
    let id = ann.replace("a.md", &["Tea is hot"]).await.results.remove(0).id;
    ann.replace("b.md", &["Tea is hot"]).await;
    let from = async |source: &str| ann.ask(RecallRequest { source: source.into(), ..query("tea") }).await.hits.len();
    assert_eq!((from("a.md").await, from("b.md").await), (1, 1));

    assert_eq!(ann.replace("a.md", &[]).await.removed, 0);
    assert_eq!((from("a.md").await, from("b.md").await, &*ann.get(&id).await.source), (0, 1, "b.md"));
    assert_eq!(ann.replace("b.md", &[]).await.removed, 1);
}

#[tokio::test]
async fn importing_a_file_again_does_not_revive_a_superseded_passage() {
    let (_database, _server, ann) = keyword_service().await;
    let id = ann.replace("notes.md", &["Ann lives in Bern"]).await.results.remove(0).id;
    ann.store_as("", superseding("Ann lives in Zurich", &id)).await;
    ann.replace("notes.md", &["Ann lives in Bern"]).await;
    assert_eq!(ann.recall("Ann").await, ["Ann lives in Zurich"]);
}

#[tokio::test]
async fn an_unchanged_passage_may_come_to_supersede() {
    let (_database, _server, ann) = keyword_service().await;
    let old = ann.store("Ann lives in Bern").await;
    ann.replace("notes.md", &["Ann lives in Zurich"]).await;
    let findings = vec![superseding("Ann lives in Zurich", &old)];
    ann.api().replace_source(ReplaceSourceRequest { source: "notes.md".into(), findings }).await.unwrap();
    assert_eq!(ann.recall("Ann").await, ["Ann lives in Zurich"]);
}

#[tokio::test]
async fn a_source_may_be_larger_than_a_batch_and_a_bad_one_changes_nothing() {
    let (_database, _server, ann) = keyword_service().await;
    let passages: Vec<_> = (0..2_500).map(|number| format!("Clause c{number}")).collect();
    let passages: Vec<_> = passages.iter().map(String::as_str).collect();
    ann.replace("law.md", &passages).await;
    assert_eq!(ann.recall("c2499").await[0], "Clause c2499");

    let elsewhere = Finding { source: "other.md".into(), ..finding("x") };
    let request = ReplaceSourceRequest { source: "law.md".into(), findings: vec![elsewhere] };
    assert_refused(ann.api().replace_source(request).await, Code::InvalidArgument, "findings[0].source");
    assert_eq!(ann.status().await.memories, 2_500);
    assert_eq!(ann.replace("law.md", &passages[2_400..]).await.removed, 2_400);
    for _ in 0..2 {
        assert_eq!(ann.recall("c2499").await[0], "Clause c2499");
        assert!(ann.recall("c7").await.is_empty());
    }
}

#[tokio::test]
async fn sources_are_listed_by_prefix() {
    let (_database, _server, ann) = keyword_service().await;
    for source in ["notes/é.md", "notes/a.md", "Notes/b.md", "notes2/c.md"] {
        ann.replace(source, &[source, "shared"]).await;
    }
    ann.store("no source").await;
    let list = async |prefix: &str, page_size, page_token| {
        let request = ListSourcesRequest { prefix: prefix.into(), page_size, page_token };
        ann.api().list_sources(request).await.unwrap().into_inner()
    };
    let first = list("notes/", 1, String::new()).await;
    let second = list("notes/", 1, first.next_page_token).await;
    assert_eq!((&*first.sources[0].name, first.sources[0].memories), ("notes/a.md", 2));
    assert_eq!((&*second.sources[0].name, &*second.next_page_token), ("notes/é.md", ""));
    assert_eq!(list("notes/a.md", 0, String::new()).await.sources.len(), 1);
    assert_eq!(list("", 0, String::new()).await.sources.len(), 4);
}

#[tokio::test]
async fn export_then_import_loses_nothing() {
    let (_database, server, ann) = keyword_service().await;
    ann.replace("notes.md", &["One", "Three"]).await;
    ann.replace("notes.md", &["One", "Two", "Three"]).await;
    let old = ann.store_as("first", finding("Price is 10")).await;
    ann.store_as("second", superseding("Price is 20", &old)).await;
    ann.store_as("third", finding("One")).await;
    ann.store_as("third", finding("Wrong")).await;
    ann.retract("third").await;
    ann.store("Wrong").await;
    let detailed = Finding {
        summary: "In short".into(),
        r#type: Type::Procedural.into(),
        tags: vec!["t".into()],
        importance: Some(0.0),
        event_time: time("1969-07-20T20:17:40.123456Z"),
        expire_time: time("2020-01-01T00:00:00Z"),
        ..finding("Detailed")
    };
    ann.store_as("", detailed).await;
    let exported = ann.export().await;

    let bob = server.owner("bob");
    for again in [false, true] {
        assert!(import(&bob, exported.clone()).await.unwrap().iter().all(|result| result.duplicate == again));
        assert_eq!(bob.export().await, exported);
    }
    assert_eq!(bob.retract("second").await, (1, 1));
    assert_eq!(bob.recall("price").await, ["Price is 10"]);
    assert_eq!(ann.recall("price").await, ["Price is 20"]);

    ann.delete(&exported[0].id).await;
    import(&ann, exported.clone()).await.unwrap();
    assert_eq!(ann.export().await, exported);
    assert_eq!(ann.recall("one").await[0], "One");
}

#[tokio::test]
async fn an_import_never_overwrites_and_needs_only_content() {
    let (_database, _server, ann) = keyword_service().await;
    let id = ann.store("Tea is hot").await;
    let memory = |id: &str, content: &str| Memory { id: id.into(), content: content.into(), ..Memory::default() };
    let clash = vec![memory("", "Ice is cold"), memory(&id, "Tea is cold")];
    assert_refused(import(&ann, clash).await, Code::AlreadyExists, &id);
    assert_refused(import(&ann, vec![memory("../x", "Odd")]).await, Code::InvalidArgument, "memories[0].id");
    assert_eq!(ann.export().await.len(), 1);

    let results = import(&ann, vec![memory("m_other", "tea is hot"), memory("", "Ice is cold")]).await.unwrap();
    assert_eq!(results[0], StoreResult { id, duplicate: true });
    assert_eq!(ann.get(&results[1].id).await.importance, 0.6);
}
