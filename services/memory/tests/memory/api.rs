//! Credentials, validation, limits and paging.

use legwork_proto::{
    client::Client,
    memory::{finding::Type, memory::State, *},
};
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn a_call_needs_the_service_token_and_an_owner() {
    let (_database, server, _) = keyword_service().await;
    let recall = async |client: Client| client.memory().recall(query("anything")).await;
    let stranger = Client::new(server.channel.clone(), "another-key").unwrap();
    assert_refused(recall(stranger.for_owner("ann").unwrap()).await, Code::Unauthenticated, "service token");
    let service = Client::new(server.channel.clone(), TOKEN).unwrap();
    assert_refused(recall(service.for_owner("ann/x").unwrap()).await, Code::InvalidArgument, "legwork-owner");
    assert_refused(recall(service).await, Code::InvalidArgument, "legwork-owner");
}

#[tokio::test]
async fn another_owner_sees_and_changes_nothing() {
    let (_database, server, ann) = keyword_service().await;
    let id = ann.store_as("run", finding("The vault code is 4711")).await;
    // Names that sort next to the first owner's.
    for other in ["an", "ann0", "ann.", "Ann"].map(|name| server.owner(name)) {
        assert_refused(other.try_get(&id).await, Code::NotFound, &id);
        assert_refused(other.restore(&id).await, Code::NotFound, &id);
        assert_refused(other.try_store("", superseding("It is 0", &id)).await, Code::NotFound, &id);
        assert_refused(other.api().delete_memory(DeleteMemoryRequest { id: id.clone() }).await, Code::NotFound, &id);
        assert_eq!(other.retract("run").await, (0, 0));
        assert_eq!(other.replace("agent-task:task", &[]).await.removed, 0);
        assert!(other.recall("vault code").await.is_empty() && other.export().await.is_empty());
        assert!(other.api().list_sources(ListSourcesRequest::default()).await.unwrap().get_ref().sources.is_empty());
        assert!(!other.try_store("", finding("The vault code is 4711")).await.unwrap().duplicate);
        other.api().purge_owner(PurgeOwnerRequest {}).await.unwrap();
    }
    assert_eq!(ann.recall("vault code").await, ["The vault code is 4711"]);
}

#[tokio::test]
async fn defaults_are_filled_in() {
    let (_database, _server, ann) = keyword_service().await;
    let memory = ann.get(&ann.store(&"固".repeat(700)).await).await;
    assert!(memory.id.starts_with("m_") && memory.create_time.is_some());
    assert_eq!((memory.r#type(), memory.state(), memory.importance), (Type::Semantic, State::Active, 0.6));
    assert_eq!(memory.summary, format!("{}…", "固".repeat(199)));
}

#[tokio::test]
async fn a_bad_finding_is_refused_by_field_and_takes_its_batch_with_it() {
    let (_database, _server, ann) = keyword_service().await;
    let fine = || finding("fine");
    let no_time = Some(prost_types::Timestamp { seconds: i64::MAX, nanos: 0 });
    for (bad, words) in [
        (finding(" \n"), "findings[1].content is required"),
        (finding(&"x".repeat(8_001)), "limit is 8000"),
        (finding("a\0b"), "NUL"),
        (Finding { summary: "x".repeat(201), ..fine() }, "summary"),
        (Finding { r#type: 9, ..fine() }, "type"),
        (Finding { tags: vec!["t".into(); 11], ..fine() }, "tags has 11"),
        (Finding { tags: vec!["t".repeat(65)], ..fine() }, "tags[0]"),
        (Finding { importance: Some(f64::NAN), ..fine() }, "importance"),
        (Finding { source: "a\nb".into(), ..fine() }, "source"),
        (Finding { source: "s".repeat(513), ..fine() }, "source"),
        (Finding { event_time: no_time, ..fine() }, "event_time"),
        (Finding { expire_time: no_time, ..fine() }, "expire_time"),
        (superseding("fine", "[#m_1]"), "supersedes"),
    ] {
        let request = BatchStoreFindingsRequest { findings: vec![fine(), bad], validate_only: false };
        assert_refused(ann.api().batch_store_findings(request).await, Code::InvalidArgument, words);
    }
    let batch = async |findings| {
        ann.api().batch_store_findings(BatchStoreFindingsRequest { findings, validate_only: false }).await
    };
    assert_refused(batch(vec![fine(); 1_001]).await, Code::InvalidArgument, "limit is 1000");
    assert_refused(batch(vec![fine(), superseding("new", "m_none")]).await, Code::NotFound, "m_none");
    assert!(ann.export().await.is_empty());
}

#[tokio::test]
async fn a_bad_recall_is_refused_by_field() {
    let (_database, _server, ann) = keyword_service().await;
    let (early, late) = (time("2020-01-01T00:00:00Z"), time("2021-01-01T00:00:00Z"));
    for (bad, words) in [
        (query(""), "query is required"),
        (query(&"x".repeat(2_001)), "limit is 2000"),
        (RecallRequest { limit: 101, ..query("x") }, "limit"),
        (RecallRequest { limit: -1, ..query("x") }, "limit"),
        (RecallRequest { max_characters: -1, ..query("x") }, "max_characters"),
        (RecallRequest { types: vec![0], ..query("x") }, "types[0]"),
        (RecallRequest { start_time: late, end_time: early, ..query("x") }, "end_time"),
    ] {
        assert_refused(ann.api().recall(bad).await, Code::InvalidArgument, words);
    }
}

#[tokio::test]
async fn a_request_id_takes_effect_once() {
    let (_database, server, ann) = keyword_service().await;
    let store = async |caller: &Caller, content: &str| {
        let request = StoreFindingRequest { finding: Some(finding(content)), request_id: "r".into(), provenance: None };
        caller.api().store_finding(request).await.map(tonic::Response::into_inner)
    };
    let answers = futures::future::try_join_all((0..8).map(|_| store(&ann, "Rates rose"))).await.unwrap();
    assert!(answers.iter().all(|answer| *answer == answers[0] && !answer.duplicate));
    assert_refused(store(&ann, "Rates fell").await, Code::InvalidArgument, "request_id");
    assert!(store(&server.owner("bob"), "Rates fell").await.is_ok());

    ann.delete(&answers[0].memory.as_ref().unwrap().id).await;
    assert_refused(store(&ann, "Rates rose").await, Code::NotFound, "memory");
    assert!(ann.export().await.is_empty());
}

#[tokio::test]
async fn the_largest_memories_reach_a_default_client() {
    let (_database, _server, ann) = keyword_service().await;
    let wide = |count: usize| "😀".repeat(count);
    let large = |number: usize| Finding {
        summary: wide(200),
        tags: vec![wide(64); 10],
        source: wide(512),
        ..finding(&format!("smile {number:03}{}", wide(7_990)))
    };
    ann.batch((0..130).map(large)).await;
    let from_elsewhere = |number| Finding { source: wide(511), ..large(number) };
    ann.batch((0..130).map(from_elsewhere)).await;
    assert_eq!(ann.export().await.len(), 130);
    let answer = ann.ask(RecallRequest { limit: 100, ..query("smile") }).await;
    assert!((90..100).contains(&answer.hits.len()) && answer.notice.contains("left out"), "{}", answer.notice);
}

#[tokio::test]
async fn a_recall_shows_the_first_origins_and_a_get_shows_all() {
    let (_database, _server, ann) = keyword_service().await;
    let id =
        &ann.batch((0..30).map(|n| Finding { source: format!("file{n}"), ..finding("Shared header") })).await[0].id;
    let all = ann.get(id).await.provenance;
    assert_eq!((all.len(), all[29].source.as_str()), (30, "file29"));
    assert_eq!(ann.ask(query("header")).await.hits[0].memory.as_ref().unwrap().provenance, all[..10]);
}

#[tokio::test]
async fn lists_page_in_either_order_and_filter() {
    let (_database, _server, ann) = keyword_service().await;
    let a = ann.store_as("", Finding { source: "diary".into(), ..finding("a") }).await;
    ann.store_as("run1", finding("b")).await;
    ann.store_as("run2", finding("c")).await;
    ann.store_as("", Finding { expire_time: time("2020-01-01T00:00:00Z"), ..superseding("d", &a) }).await;
    ann.store_as("run2", finding("b")).await;
    ann.delete(&ann.store("e").await).await;
    let all = ListMemoriesRequest { page_size: 1, ..ListMemoriesRequest::default() };
    let in_state = |state: State| ListMemoriesRequest { state: state.into(), ..all.clone() };
    for (request, expected) in [
        (all.clone(), "dcba"),
        (ListMemoriesRequest { oldest_first: true, ..all.clone() }, "abcd"),
        (ListMemoriesRequest { source: "diary".into(), ..all.clone() }, "a"),
        (ListMemoriesRequest { run_id: "run2".into(), ..all.clone() }, "cb"),
        (in_state(State::Active), "cb"),
        (in_state(State::Superseded), "a"),
        (in_state(State::Expired), "d"),
    ] {
        assert_eq!(ann.list(request).await.into_iter().map(|memory| memory.content).collect::<String>(), expected);
    }
    let page_token = ann.api().list_memories(all.clone()).await.unwrap().into_inner().next_page_token;
    let other_list = ListMemoriesRequest { page_token, ..in_state(State::Active) };
    assert_refused(ann.api().list_memories(other_list).await, Code::InvalidArgument, "page_token");
}
