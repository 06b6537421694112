//! What ranks first and why, with no embedder.

use legwork_proto::{
    memory::{finding::Type, *},
    time::from_jiff,
};

use crate::support::*;

fn from(source: &str, content: &str) -> Finding {
    Finding { source: source.into(), ..finding(content) }
}

#[tokio::test]
async fn chinese_and_identifiers_are_found() {
    let (_database, _server, ann) = keyword_service().await;
    let near_miss = "conn err 4021 times: ERR_CONN_4022, ERR_DNS_4021";
    let exact = "After the upgrade the gateway began to answer ERR_CONN_4021 on every second call";
    ann.batch(["今天的外币汇率换算", "明天是晴天", near_miss, exact].map(finding)).await;
    assert_eq!(ann.recall("汇率是多少").await, ["今天的外币汇率换算"]);
    assert_eq!(ann.recall("ERR_CONN_4021").await[0], exact);
    assert!(ann.recall("volcano").await.is_empty());
}

#[tokio::test]
async fn one_owners_memories_do_not_touch_anothers_scores() {
    let (_database, server, ann) = keyword_service().await;
    let bob = server.owner("bob");
    bob.batch((0..20).map(|n| finding(&format!("Solar {} note {n}", ["panel", "roof", "panel cost"][n % 3])))).await;
    let ranking = async || {
        let hits = bob.ask(query("solar panel cost")).await.hits;
        hits.into_iter().map(|hit| (hit.memory.unwrap().id, format!("{:.4}", hit.score))).collect::<Vec<_>>()
    };
    let alone = ranking().await;
    for batch in 0..10 {
        ann.batch((0..1_000).map(|n| finding(&format!("solar panel cost {batch} {n}")))).await;
    }
    assert_eq!(ann.recall("solar panel cost").await.len(), 10);
    assert_eq!((alone.len(), &alone), (10, &ranking().await));
}

#[tokio::test]
async fn filters_apply_before_the_limit() {
    let (_database, _server, ann) = keyword_service().await;
    ann.batch((0..400).map(|n| Finding { tags: vec!["a".into()], ..from("noise", &format!("tea tea {n}")) })).await;
    let wanted = Finding {
        r#type: Type::Procedural.into(),
        tags: vec!["a".into(), "b".into()],
        event_time: time("2020-06-01T00:00:00Z"),
        ..from("manual", "Pour the water over the leaves and leave the tea for three minutes")
    };
    ann.store_as("", wanted.clone()).await;
    for request in [
        RecallRequest { types: vec![Type::Procedural.into(), Type::Episodic.into()], ..query("tea") },
        RecallRequest { tags: vec!["b".into(), "a".into()], ..query("tea") },
        RecallRequest { source: "manual".into(), ..query("tea") },
        RecallRequest { start_time: wanted.event_time, end_time: time("2021-01-01T00:00:00Z"), ..query("tea") },
    ] {
        assert_eq!(contents(ann.ask(request).await), [wanted.content.as_str()]);
    }
    assert!(ann.ask(RecallRequest { end_time: wanted.event_time, ..query("tea") }).await.hits.is_empty());
}

#[tokio::test]
async fn hits_fit_the_character_budget() {
    let (_database, _server, ann) = keyword_service().await;
    ann.batch(["tea 固固", "tea 固固固", "tea 固固固固"].map(finding)).await;
    let answer = ann.ask(RecallRequest { max_characters: 13, ..query("tea") }).await;
    assert!(answer.notice.contains("max_characters"));
    assert_eq!(contents(answer), ["tea 固固", "tea 固固固"]);
}

#[tokio::test]
async fn neighbours_rank_within_a_source_or_a_run_only() {
    let (_database, _server, ann) = keyword_service().await;
    ann.batch([from("chat", "Where is the spare key?"), from("other", "Lunch at noon"), from("chat", "Under the mat")])
        .await;
    let answer = ann.ask(query("spare key")).await;
    assert!(answer.hits[1].reasons[0].contains(&answer.hits[0].memory.as_ref().unwrap().id), "{answer:?}");
    assert_eq!(contents(answer), ["Where is the spare key?", "Under the mat"]);

    ann.batch(["A volcano erupted", "It has no source"].map(finding)).await;
    assert_eq!(ann.recall("volcano").await, ["A volcano erupted"]);

    for (run, content) in [("monday", "Copper rose"), ("monday", "Mines struck"), ("tuesday", "Wheat fell")] {
        ann.store_as(run, finding(content)).await;
    }
    assert_eq!(ann.recall("copper").await, ["Copper rose", "Mines struck"]);
}

#[tokio::test]
async fn a_date_in_the_query_picks_among_like_memories() {
    let (_database, _server, ann) = keyword_service().await;
    let yesterday = Some(from_jiff(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24)));
    let hike = |place: &str, event_time| Finding { event_time, ..finding(&format!("Hiked to {place}")) };
    let (may, june) = (time("2023-05-08T09:00:00Z"), time("2023-06-20T09:00:00Z"));
    ann.batch([hike("Rigi", may), hike("Pilatus", june), hike("Säntis", yesterday), hike("Eiger", None)]).await;
    for (text, place) in [
        ("hike in May 2023", "Rigi"),
        ("hike on 2023-06-20", "Pilatus"),
        ("hike yesterday", "Säntis"),
        ("what happened on 8 May 2023?", "Rigi"),
    ] {
        assert_eq!(ann.recall(text).await[0], format!("Hiked to {place}"), "{text}");
    }
    assert!(ann.recall("volcano yesterday").await.is_empty());
}

#[tokio::test]
async fn importance_and_age_break_ties_and_no_more() {
    let (_database, _server, ann) = keyword_service().await;
    let weighed =
        |content, importance, when| Finding { importance: Some(importance), event_time: when, ..finding(content) };
    let long_ago = time("2001-01-01T00:00:00Z");
    ann.batch([
        weighed("green tea", 0.0, long_ago),
        weighed("white tea", 1.0, None),
        weighed("black tea", 0.5, None),
        weighed("jasmine tea", 0.5, long_ago),
    ])
    .await;
    assert_eq!(ann.recall("tea").await, ["white tea", "black tea", "jasmine tea", "green tea"]);
    assert_eq!(ann.recall("green tea").await[0], "green tea");
}

#[tokio::test]
async fn a_summary_and_tags_are_searched_too() {
    let (_database, _server, ann) = keyword_service().await;
    ann.store_as("", Finding { summary: "Pricing".into(), tags: vec!["acme".into()], ..finding("Ten a seat") }).await;
    assert_eq!([ann.recall("prices").await, ann.recall("Acme").await], [["Ten a seat"], ["Ten a seat"]]);
}
