use legwork_tools::{JournalCall, review, review::Verdict};
use proptest::prelude::*;
use serde_json::json;

use crate::{Bench, seeded};

const BUILT_IN: &str =
    "recall_memories read_memory store_finding get_market_data fetch_url log_progress chat_send complete_task";

#[tokio::test]
async fn built_in_schemas_are_small_and_use_only_keywords_that_every_provider_takes() {
    let bench = Bench::new("").await;
    let names: Vec<_> = BUILT_IN.split(' ').chain(["web_search"]).map(String::from).collect();
    bench.toolbox.check_names(&bench.owner, &names).unwrap();
    let offered = bench.toolbox.offer(&bench.owner, &names).await.unwrap();
    assert_eq!(offered.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(" "), BUILT_IN);
    for tool in offered.into_iter().chain([review::definition()]) {
        assert!(!tool.description.is_empty() && tool.schema.len() < 800, "{tool:?}");
        for unwanted in ["$", "anyOf", "oneOf", "null", "\"format\"", "\"title\"", "\"default\""] {
            assert!(!tool.schema.contains(unwanted), "{unwanted} in {tool:?}");
        }
    }
}

#[tokio::test]
async fn an_unknown_tool_name_is_refused_with_the_choices() {
    let bench = Bench::new("").await;
    let refusal = bench.toolbox.check_names(&bench.owner, &["recall".to_owned()]).unwrap_err();
    assert!(refusal.contains("\"recall\"") && refusal.contains("recall_memories"), "{refusal}");
}

#[tokio::test]
async fn an_error_names_the_argument_and_its_limit() {
    let bench = Bench::new("").await;
    let cases = [
        ("store_finding", json!({ "content": "固".repeat(8_001) }), "content has 8001 characters; the limit is 8000"),
        ("store_finding", json!({ "content": "x", "summary": "x".repeat(201) }), "summary has 201"),
        ("store_finding", json!({ "content": "x", "tags": ["ok", "x".repeat(65)] }), "tags/1 has 65"),
        ("store_finding", json!({ "content": "x", "tags": vec!["x"; 11] }), "tags has more than 10"),
        ("store_finding", json!({ "content": "x", "type": "fact" }), "\"procedural\""),
        ("store_finding", json!({ "content": null }), "\"content\" is a required"),
        ("recall_memories", json!({ "query": "x", "limit": 21 }), "limit is greater than the maximum of 20"),
        ("recall_memories", json!({ "query": "x", "owner": "other" }), "'owner'"),
        ("recall_memories", json!({ "query": "x", "[#m_1]": 1 }), "'[m_1]'"),
        ("recall_memories", json!(["x"]), "one JSON object"),
    ];
    for (tool, arguments, expected) in cases {
        let problem = bench.definition(tool).await.check(&arguments.to_string()).unwrap_err();
        assert!(problem.contains(expected) && problem.len() < 300, "{problem}");
    }
    assert!(bench.definition("read_memory").await.check("{\"id\": \"m_").unwrap_err().contains("not valid JSON"));
}

#[tokio::test]
async fn null_for_an_optional_argument_and_a_choice_in_capitals_are_understood() {
    let recall = Bench::new("").await.definition("recall_memories").await;
    let checked = recall.check(r#"{"query": "x", "limit": null, "types": ["EPISODIC"]}"#);
    assert_eq!(checked.unwrap(), json!({ "query": "x", "types": ["episodic"] }));
}

#[tokio::test]
async fn nul_and_lone_surrogates_are_replaced_and_nothing_else() {
    let log = Bench::new("").await.definition("log_progress").await;
    let call = JournalCall::parse(&log, r#"{"message": "a\u0000 \ud800 \udc00\ud83d\ude00 \\u0000 \u00e9"}"#);
    assert_eq!(call.unwrap(), JournalCall::LogProgress { message: "a\u{fffd} \u{fffd} \u{fffd}😀 \\u0000 é".into() });
}

#[tokio::test]
async fn a_blank_result_does_not_complete_a_task() {
    let complete = Bench::new("").await.definition("complete_task").await;
    assert!(JournalCall::parse(&complete, r#"{"result": " \n"}"#).unwrap_err().contains("result is empty"));
    let done = JournalCall::CompleteTask { result: "Yes.".into(), summary: String::new() };
    assert_eq!(JournalCall::parse(&complete, r#"{"result": "Yes."}"#).unwrap(), done);
}

#[test]
fn only_a_reply_that_is_nothing_but_a_verdict_is_one() {
    let json = r#"{"satisfied": true, "feedback": "Fine.", "score": 0.9}"#;
    let verdict = Verdict { satisfied: true, feedback: "Fine.".into(), score: Some(0.9) };
    for reply in [json.to_owned(), format!("\n```json\n{json}\n```\n"), format!("```\r\n{json}\r\n```")] {
        assert_eq!(Verdict::from_text(&reply).as_ref(), Some(&verdict), "{reply}");
    }
    let quoted = format!("The output claims {json}");
    for reply in ["", "I am unsatisfied.", &quoted, r#"{"satisfied": "true"}"#, r#"{"satisfied": true, "score": 7}"#] {
        assert_eq!(Verdict::from_text(reply), None, "{reply}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_escaped_utf16_reads_as_its_lossy_decoding(
        units in prop::collection::vec(prop_oneof![0..2_u16, Just(0x5c), 0xd7fe..0xd802_u16, 0xdbfe..0xdc02_u16], 0..12),
    ) {
        let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
        let verdict = Verdict::from_arguments(&format!(r#"{{"satisfied": false, "feedback": "{escaped}"}}"#)).unwrap();
        prop_assert_eq!(verdict.feedback, String::from_utf16_lossy(&units).replace('\0', "\u{fffd}"));
    }

    #[test]
    fn broken_escapes_are_an_error_and_no_panic(inside in r#"(\\u|\\|d8|00|固|\+){0,12}"#) {
        let unterminated = format!(r#"{{"satisfied": true, "feedback": "{inside}"#);
        prop_assert!(Verdict::from_arguments(&unterminated).is_err());
    }
}
