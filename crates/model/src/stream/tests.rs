//! The stream readers against real recordings and generated streams.

use std::{fs, path::PathBuf};

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::{Value, json};

use super::*;
use crate::Fault;

const DIALECTS: [Dialect; 3] = [Dialect::Messages, Dialect::Responses, Dialect::Chat];

/// Reads `body` in chunks of the given sizes, repeated.
fn read(dialect: Dialect, body: &[u8], sizes: &[usize]) -> Result<Reply, Failure> {
    let mut heard = String::new();
    let mut on_text = |piece: &str| heard.push_str(piece);
    let (mut reader, mut rest, mut sizes) = (Reader::new(dialect, &mut on_text), body, sizes.iter().cycle());
    while !rest.is_empty() {
        let size = rest.len().min(*sizes.next().unwrap_or(&usize::MAX));
        reader.push(rest.split_off(..size).unwrap())?;
    }
    let reply = reader.finish()?;
    assert_eq!(heard, reply.text);
    Ok(reply)
}

fn events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A whole reply of these pieces of text and one call.
fn stream(dialect: Dialect, pieces: &[String], arguments: &str) -> String {
    let (open, close, text): (_, _, fn(&String) -> Value) = match dialect {
        Dialect::Messages => (
            vec![json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}})],
            vec![
                json!({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "a", "name": "f"}}),
                json!({"type": "content_block_delta", "index": 1, "delta": {"partial_json": arguments}}),
                json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
                json!({"type": "message_stop"}),
            ],
            |piece| json!({"type": "content_block_delta", "index": 0, "delta": {"text": piece}}),
        ),
        Dialect::Responses => (
            vec![],
            vec![
                json!({"type": "response.output_item.done", "output_index": 1,
                    "item": {"type": "function_call", "call_id": "a", "name": "f", "arguments": arguments}}),
                json!({"type": "response.completed"}),
            ],
            |piece| json!({"type": "response.output_text.delta", "output_index": 0, "delta": piece}),
        ),
        Dialect::Chat => (
            vec![],
            vec![
                chat(
                    json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": arguments}}]}),
                ),
                json!({"choices": [{"finish_reason": "tool_calls"}]}),
            ],
            |piece| chat(json!({"content": piece})),
        ),
    };
    events(open.into_iter().chain(pieces.iter().map(text)).chain(close))
}

fn chat(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_survives_any_split(pieces in vec("(?s).{0,12}", 0..6), sizes in vec(1..40_usize, 1..5), crlf: bool) {
        for dialect in DIALECTS {
            let body = stream(dialect, &pieces, r#"{"q":"固"}"#).replace('\n', if crlf { "\r\n" } else { "\n" });
            let reply = read(dialect, body.as_bytes(), &sizes).unwrap();
            prop_assert_eq!(&reply.text, &pieces.concat().replace('\0', "\u{fffd}"));
            prop_assert_eq!((reply.stop, reply.calls[0].arguments.as_str()), (Stop::ToolUse, r#"{"q":"固"}"#));
        }
    }

    #[test]
    fn a_stream_cut_anywhere_is_never_a_reply(cut: prop::sample::Index) {
        for dialect in DIALECTS {
            let body = stream(dialect, &["one".into(), "two".into()], "{}");
            let failure = read(dialect, &body.as_bytes()[..cut.index(body.len())], &[]).unwrap_err();
            prop_assert_eq!(failure.kind, Fault::Passing { retry_after: None });
        }
    }

    #[test]
    fn damaged_streams_give_an_error_or_a_reply_fit_to_store(damage in vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        for dialect in DIALECTS {
            let mut body = stream(dialect, &["a long enough piece of text, 固".repeat(20)], r#"{"q":"x"}"#).into_bytes();
            for (at, byte) in &damage {
                *at.get_mut(&mut body) = *byte;
            }
            if let Ok(reply) = read(dialect, &body, &[]) {
                prop_assert!(!reply.text.contains('\0') && reply.calls.iter().all(|call| !call.id.is_empty()));
                prop_assert!(reply.raw.is_none_or(|raw| serde_json::from_str::<Vec<Value>>(&raw).is_ok()));
            }
        }
    }

    #[test]
    fn escapes_decode_as_lossy_utf16(units in vec(prop::sample::select(&[0, 0x41, 0x5c, 0xd83d, 0xde00, 0x56fa_u16]), 0..8)) {
        let escaped: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
        for dialect in DIALECTS {
            let body = stream(dialect, &[r"HERE\ud800".into()], r#"{"q":"\ud800"}"#).replace("HERE", &escaped);
            let reply = read(dialect, body.as_bytes(), &[]).unwrap();
            prop_assert_eq!(reply.text, String::from_utf16_lossy(&units).replace('\0', "\u{fffd}") + r"\ud800");
            prop_assert!(serde_json::from_str::<Value>(&reply.raw.unwrap()).is_ok());
            prop_assert_eq!(&reply.calls[0].arguments, r#"{"q":"\ufffd"}"#);
        }
    }
}

#[test]
fn calls_without_index_or_id_stay_apart_and_keep_their_signature() {
    let call = |city: &str| {
        let function = json!({"name": "weather", "arguments": json!({"city": city}).to_string()});
        chat(json!({"tool_calls": [{"id": "", "function": function, "extra_content": {"signature": city}}]}))
    };
    let body = events([call("Bern"), call("Oslo"), json!({"choices": [{"finish_reason": "stop"}]})]);
    let reply = read(Dialect::Chat, body.as_bytes(), &[]).unwrap();
    assert_eq!((reply.stop, reply.calls[1].arguments.as_str()), (Stop::ToolUse, r#"{"city":"Oslo"}"#));
    assert_ne!(reply.calls[0].id, reply.calls[1].id);
    assert!(reply.raw.unwrap().contains(r#""extra_content":{"signature":"Oslo"}"#));
}

fn recording(name: &str) -> Vec<u8> {
    let folder = PathBuf::from(std::env::var_os("LEGWORK_TEST_DATA").expect("LEGWORK_TEST_DATA"));
    fs::read(folder.join("recordings").join(name)).unwrap()
}

#[test]
#[ignore = "needs the recordings in LEGWORK_TEST_DATA"]
fn recorded_streams_parse_however_they_are_split() {
    use Stop::*;
    // Name, stop, then tokens in, cached and out, searches, calls, blocks and characters of text without spaces.
    let expected = [
        ("anthropic-pause-turn-web-search-streaming-vcr-1", Paused, [404500, 0, 943, 10, 0, 25, 141]),
        ("anthropic-pause-turn-web-search-streaming-vcr-2", Finished, [482529, 0, 1310, 5, 0, 43, 2569]),
        ("anthropic-thinking-part-redacted-stream-1", Finished, [92, 0, 189, 0, 0, 3, 297]),
        ("anthropic-thinking-part-stream-1", Finished, [43, 0, 282, 0, 0, 2, 842]),
        ("anthropic-tool-use-1", ToolUse, [394, 0, 79, 0, 1, 2, 87]),
        ("anthropic-web-search-tool-stream-1", Finished, [22397, 0, 637, 2, 0, 17, 1107]),
        ("chat-openrouter-streaming-reasoning-1", Finished, [43, 0, 36, 0, 0, 1, 5]),
        ("chat-run-stream-sync-streams-real-model-1", ToolUse, [53, 0, 15, 0, 1, 1, 0]),
        ("chat-run-stream-sync-streams-real-model-2", Finished, [78, 0, 9, 0, 0, 1, 26]),
        ("responses-stream-1", ToolUse, [255, 0, 16, 0, 1, 1, 0]),
        ("responses-stream-2", Finished, [278, 0, 9, 0, 0, 1, 26]),
        ("responses-streaming-usage-1", ToolUse, [53, 0, 469, 0, 1, 2, 0]),
        ("responses-web-search-tool-stream-1", Finished, [9463, 8320, 582, 1, 0, 4, 179]),
    ];
    for (name, stop, counts) in expected {
        let dialect = DIALECTS[["anthropic", "responses", "chat"].iter().position(|p| name.starts_with(p)).unwrap()];
        let body = recording(&format!("{name}.200.sse"));
        let reply = read(dialect, &body, &[]).unwrap();
        let blocks: Vec<Value> = serde_json::from_str(reply.raw.as_ref().unwrap()).unwrap();
        let Usage { input_tokens, cache_read_tokens, output_tokens, web_searches, .. } = reply.usage;
        let sizes = [reply.calls.len(), blocks.len(), reply.text.chars().filter(|c| !c.is_whitespace()).count()];
        let found = [&[input_tokens, cache_read_tokens, output_tokens, web_searches][..], &sizes.map(|n| n as u64)];
        assert_eq!((&reply.stop, found.concat()), (&stop, counts.to_vec()), "{name}");
        assert!(
            reply.calls.iter().all(|call| call.arguments.len() > 2 && json::object_or_empty(&call.arguments) != "{}")
        );
        assert_eq!(reply.sources.iter().any(|page| page.cited), body.windows(15).any(|w| w == b"citations_delta"));
        for sizes in [&[1][..], &[2], &[7, 1, 64], &[1_000, 3], &[4_096]] {
            assert_eq!(read(dialect, &body, sizes).unwrap(), reply, "{name} in chunks of {sizes:?}");
        }
    }
}

#[test]
#[ignore = "needs the recordings in LEGWORK_TEST_DATA"]
fn recorded_errors_keep_the_providers_words() {
    for sizes in [&[1][..], &[]] {
        let failure = read(Dialect::Chat, &recording("chat-openrouter-stream-error-1.200.sse"), sizes).unwrap_err();
        assert_eq!(failure, Failure::permanent("Token limit reached"));
    }
    for (name, status, words) in [
        ("anthropic-explicit-effort-xhigh-unsupported-model-errors-1", 400, "does not support effort level"),
        ("responses-http-error-1", 400, "Invalid 'temperature'"),
        ("chat-openrouter-errors-raised-1", 429, "temporarily rate-limited upstream"),
    ] {
        let body = String::from_utf8(recording(&format!("{name}.{status}.json"))).unwrap();
        let failure = Failure::from_response(StatusCode::from_u16(status).unwrap(), &HeaderMap::new(), &body);
        assert!(failure.message.contains(words), "{}", failure.message);
        assert_eq!((failure.kind == Fault::Permanent, failure.is_rate_limit), (status == 400, status == 429));
    }
}
