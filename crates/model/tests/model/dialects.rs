//! Conversations in each dialect.

use legwork_model::{Fault, Source, Stop, ToolResult, Turn, Usage};
use legwork_testkit::{self as kit, Dialect, json};

use crate::{append, ask, question, request, scripted};

#[tokio::test]
async fn a_tool_loop_replays_each_reply_byte_for_byte_on_one_connection() {
    for dialect in Dialect::ALL {
        let first =
            kit::Reply::new().thinking("Hm.").chunks(["Let me ", "look. 固"]).call("look", json!({"z": 1, "a": 2}));
        let first = first.call("look", json!({})).usage(1_000, 50).cached(600, 300);
        let (server, model) = scripted(dialect, [first, kit::Reply::say("A cat.")]).await;
        let mut turns = question();
        let reply = ask(&model, &turns).await.unwrap();
        assert_eq!((reply.text.as_str(), &reply.stop), ("Let me look. 固", &Stop::ToolUse));
        assert_eq!(reply.calls[0].arguments, r#"{"z":1,"a":2}"#);
        let (cache_read_tokens, cache_write_tokens) = (600, 300);
        let usage =
            Usage { input_tokens: 1_000, cache_read_tokens, cache_write_tokens, output_tokens: 50, web_searches: 0 };
        assert_eq!(reply.usage, usage);

        let raw = reply.raw.clone().unwrap();
        assert!(raw.contains("\"sig"), "the thinking is kept: {raw}");
        append(&mut turns, reply, |_, arguments| if arguments == "{}" { Err("no".into()) } else { Ok("cat".into()) });
        assert_eq!(ask(&model, &turns).await.unwrap().stop, Stop::Finished);
        let seen = server.request(1).await;
        assert!(seen.body.contains(&raw[1..raw.len() - 1]));
        assert_eq!(seen.body.contains("cache_control"), dialect == Dialect::Messages);
        let results: Vec<_> = seen.results().iter().map(|result| (result.output.as_str(), result.is_error)).collect();
        assert_eq!(results, [("cat", false), ("no", true)]);
        assert_eq!((seen.system.as_str(), seen.tool_names(), seen.max_tokens), ("Be brief.", vec!["look"], 1_000));
        assert_eq!(server.connections(), 1);
    }
}

#[tokio::test]
async fn what_a_provider_gives_but_refuses_is_never_sent_back() {
    let awkward = [
        kit::Reply::new(),
        kit::Reply::say(" \n"),
        kit::Reply::say("\n").call("look", json!({})),
        kit::Reply::new().thinking("Endless").stop(kit::Stop::OutputLimit),
        kit::Reply::new().raw_call("look", r#"{"at": "the ho"#).stop(kit::Stop::OutputLimit),
        kit::Reply::new().raw_call("look", "[1]").raw_call("look", "").raw_call("look", r#"{"at": "\ud800"}"#),
        kit::Reply::tool("functions.look up", json!({})),
    ];
    for dialect in Dialect::ALL {
        for (reply, rebuilt) in awkward.iter().flat_map(|reply| [(reply, false), (reply, true)]) {
            let (server, model) = scripted(dialect, [reply.clone(), kit::Reply::say("Fine.")]).await;
            let mut turns = question();
            let mut first = ask(&model, &turns).await.unwrap();
            first.raw.take_if(|_| rebuilt);
            append(&mut turns, first, |_, _| Err(String::new()));
            turns.push(Turn::User("Go on.".into()));
            assert_eq!(ask(&model, &turns).await.map(|reply| reply.text), Ok("Fine.".into()), "{dialect:?} {reply:?}");
            assert!(server.request(1).await.last_prompt().ends_with("Go on."));
        }
    }
}

#[tokio::test]
async fn the_scripted_server_refuses_what_providers_refuse() {
    for dialect in Dialect::ALL {
        let (_server, model) = scripted(dialect, [kit::Reply::new().thinking("Hm.").call("look", json!({}))]).await;
        let mut turns = question();
        let mut reply = ask(&model, &turns).await.unwrap();
        append(&mut turns, reply.clone(), |_, _| Ok("cat".into()));
        assert!(ask(&model, &turns[..2]).await.unwrap_err().message.contains("no result"));

        turns.truncate(1);
        reply.raw = reply.raw.map(|raw| raw.replace(":\"sig", ":\"gis"));
        append(&mut turns, reply, |_, _| Ok("cat".into()));
        assert!(ask(&model, &turns).await.unwrap_err().message.contains("changed"));
    }
}

#[tokio::test]
async fn each_stop_reason_has_its_meaning() {
    let other = |reason: &str| kit::Stop::Other(reason.into());
    let passing = || Err(Fault::Passing { retry_after: None });
    let mut cases = vec![
        (Dialect::Messages, kit::Stop::Paused, Ok(Stop::Paused)),
        (Dialect::Messages, kit::Stop::ContextFull, Ok(Stop::ContextFull)),
        (Dialect::Messages, other("stop_sequence"), Ok(Stop::Finished)),
        (Dialect::Messages, other("compaction"), Ok(Stop::Paused)),
        (Dialect::Messages, other("server_timeout"), Err(Fault::Permanent)),
        (Dialect::Messages, other("schema_enforcement_failed"), passing()),
        (Dialect::Messages, kit::Stop::ToolUse, passing()),
        (Dialect::Chat, other("error"), passing()),
        (Dialect::Chat, other("abort"), passing()),
    ];
    for dialect in Dialect::ALL {
        cases.push((dialect, kit::Stop::OutputLimit, Ok(Stop::OutputLimit)));
        cases.push((dialect, kit::Stop::Refused, Ok(Stop::Refused(String::new()))));
        cases.push((dialect, other("bored"), Err(Fault::Permanent)));
    }
    for (dialect, stop, expected) in cases {
        let (_server, model) = scripted(dialect, [kit::Reply::say("So").stop(stop.clone())]).await;
        let outcome = ask(&model, &question()).await.map(|reply| reply.stop).map_err(|error| error.kind);
        assert_eq!(outcome, expected, "{dialect:?} {stop:?}");
    }
}

#[tokio::test]
async fn web_search_reports_its_sources_and_fees() {
    let (cited, uncited) = ("https://a.example/", "https://b.example/");
    for dialect in [Dialect::Messages, Dialect::Responses] {
        let searching = kit::Reply::say("Searching.").search("cats", &[(cited, "A"), (uncited, "")]);
        let (server, model) =
            scripted(dialect, [searching.text("Cats purr.").cite(cited, "A").usage(1_000, 100)]).await;
        let mut turns = question();
        let reply = ask(&model, &turns).await.unwrap();
        assert!(server.request(0).await.web_search);
        assert_eq!(reply.text, "Searching.\n\nCats purr.");
        let source = |url: &str, title: &str, cited| Source { url: url.into(), title: title.into(), cited };
        assert_eq!(reply.sources, [source(cited, "A", true), source(uncited, "", false)]);
        assert_eq!(model.price().unwrap().cost(&reply.usage), 2_000_000 + 1_000_000 + 10_000_000);
        append(&mut turns, reply, |_, _| unreachable!("a search is not a call"));
        turns.push(Turn::User("More.".into()));
        assert_eq!(ask(&model, &turns).await.unwrap().stop, Stop::Finished);
    }
}

#[tokio::test]
async fn a_search_that_waits_for_a_result_is_left_out_once_a_prompt_ends_its_turn() {
    let search = |id: &str| json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}});
    let raw = json!([
        search("srvtoolu_done"),
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_done", "content": []},
        search("srvtoolu_waiting"),
        {"type": "tool_use", "id": "toolu_1", "name": "look", "input": {}},
    ]);
    let (server, model) = scripted(Dialect::Messages, [kit::Reply::say("A cat."), kit::Reply::say("A dog.")]).await;
    let mut turns = question();
    turns.push(Turn::Assistant { text: String::new(), calls: Vec::new(), raw: Some(raw.to_string()) });
    let result = ToolResult { call_id: "toolu_1".into(), output: "cat".into(), is_error: false };
    turns.push(Turn::ToolResults(vec![result]));
    ask(&model, &turns).await.unwrap();
    assert_eq!(server.request(0).await.json()["messages"][1]["content"], raw);

    turns.push(Turn::User("Look again.".into()));
    ask(&model, &turns).await.unwrap();
    assert_eq!(server.request(1).await.json()["messages"][1]["content"], json!([raw[0], raw[1], raw[3]]));
}

#[tokio::test]
async fn a_reply_without_usage_is_not_free() {
    let last = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}).to_string();
    let (_server, model) = scripted(Dialect::Chat, [kit::Reply::say("12345678").event(last).end_early()]).await;
    let usage = ask(&model, &question()).await.unwrap().usage;
    assert!(usage.input_tokens > 0 && usage.output_tokens == 2, "{usage:?}");
}

#[tokio::test]
async fn dropping_a_call_closes_its_connection() {
    for reply in [kit::Reply::silence(), kit::Reply::say("a").hang()] {
        let (server, model) = scripted(Dialect::Messages, [reply]).await;
        let (turns, mut on_text) = (question(), |_: &str| ());
        let request = request(&turns);
        tokio::select! {
            _ = model.call(&request, &mut on_text) => panic!("the reply never ends"),
            _ = server.request(0) => {}
        }
        server.closed(0).await;
    }
}
