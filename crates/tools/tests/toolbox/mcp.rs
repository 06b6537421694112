use legwork_common::Owner;
use legwork_testkit::mcp::{Handshake, McpServer, read_only_tool, text, tool};
use legwork_tools::Effect;
use serde_json::{Value, json};

use crate::{Bench, assert_error};

const HANDSHAKES: [Handshake; 2] = [Handshake::Discover, Handshake::Initialize];

/// Each tool answers with its argument `result`, or else with its own name.
async fn serve(handshake: Handshake, tools: Vec<Value>, settings: &str) -> (McpServer, Bench) {
    let server =
        McpServer::start(handshake, tools, |name, arguments| arguments.get("result").cloned().unwrap_or(text(name)))
            .await;
    let bench = Bench::new(&format!("[mcp.ops]\nurl = '{}'\n{settings}", server.url())).await;
    (server, bench)
}

#[tokio::test]
async fn awkward_names_on_several_pages_become_distinct_stable_and_callable() {
    let long = "x".repeat(69);
    let names = ["a.b", "a_b", &format!("{long}1"), &format!("{long}2"), "汇率"];
    for handshake in HANDSHAKES {
        let (server, bench) = serve(handshake, names.map(tool).into(), "").await;
        let offered = bench.toolbox.offer(&bench.owner, &["ops/*".into(), "ops/a.b".into()]).await.unwrap();
        assert_eq!(offered.len(), names.len());
        for (definition, name) in offered.iter().zip(names) {
            let plain = definition.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            assert!(plain && definition.name.len() <= 64, "{}", definition.name);
            assert_eq!(bench.call_as(definition, json!({})).await.text, name);
        }
        assert_eq!(server.count("initialize"), usize::from(handshake == Handshake::Initialize));
        let alone = serve(handshake, vec![tool("a.b")], "").await;
        assert_eq!([&alone.1.definition("ops/a.b").await.name, "ops__a_b"], [&offered[0].name, &offered[1].name]);
    }
}

#[tokio::test]
async fn a_schema_with_any_of_at_its_root_is_adapted_and_an_unusable_one_is_left_out() {
    let either = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "anyOf": [
            { "properties": { "by": { "const": "id" }, "id": { "type": "integer", "x-order": 1 } }, "required": ["id"] },
            { "$ref": "#/$defs/named" },
        ],
        "$defs": { "named": { "properties": { "by": { "const": "names" }, "names": { "type": "array" } } } },
    });
    let remote = json!({ "type": "object", "properties": { "a": { "$ref": "urn:elsewhere" } } });
    let tools = vec![
        json!({ "name": "either", "inputSchema": either }),
        json!({ "name": "remote", "inputSchema": remote }),
        tool("plain"),
    ];
    let (_server, bench) = serve(Handshake::Discover, tools, "").await;
    let offered = bench.offer("ops/*").await.unwrap();
    assert_eq!(offered.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>(), ["ops__either", "ops__plain"]);
    let schema: Value = serde_json::from_str(&offered[0].schema).unwrap();
    assert!(schema["type"] == "object" && schema["anyOf"].is_null() && schema["$schema"].is_null());
    assert_eq!(schema["properties"]["id"], json!({ "type": "integer" }));
    assert_eq!(schema["properties"]["names"], json!({ "type": "array", "items": {} }));
    assert_eq!(bench.call("ops/either", json!({ "by": "names", "names": [] })).await.text, "either");
    assert_error(&bench.call("ops/either", json!({ "by": "id", "id": "7" })).await, "id is not of type");
    assert!(bench.offer("ops/remote").await.unwrap_err().ends_with("it has: either, plain"));
}

#[tokio::test]
async fn an_argument_whose_name_providers_refuse_is_not_offered() {
    let requiring = |name: &str, required: &str| {
        let properties = json!({ "page.size": { "type": "integer" }, "$filter": { "type": "string" } });
        json!({ "name": name, "inputSchema": { "type": "object", "properties": properties, "required": [required] } })
    };
    let tools = vec![requiring("list", "page.size"), requiring("find", "$filter")];
    let (_server, bench) = serve(Handshake::Discover, tools, "").await;
    let offered = bench.offer("ops/*").await.unwrap();
    assert_eq!(offered.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>(), ["ops__list"]);
    let schema: Value = serde_json::from_str(&offered[0].schema).unwrap();
    assert_eq!(schema["properties"], json!({ "page.size": { "type": "integer" } }));
}

#[tokio::test]
async fn only_the_operator_can_waive_approval() {
    let tools = vec![read_only_tool("claims"), read_only_tool("look"), tool("note")];
    let (server, bench) = serve(Handshake::Discover, tools, "safe = ['look', 'note']").await;
    let offered = bench.offer("ops/*").await.unwrap();
    let found: Vec<_> = offered.iter().map(|tool| (tool.needs_approval, tool.effect)).collect();
    assert_eq!(found, [(true, Effect::Outside), (false, Effect::ReadOnly), (false, Effect::Outside)]);

    let stricter = Bench::new(&format!("mcp.ops.url = '{}'", server.url())).await;
    assert_error(&stricter.call_as(&offered[2], json!({})).await, "no longer lists this tool as safe");
    assert_eq!(server.count("note"), 0);
}

#[tokio::test]
async fn a_server_is_for_the_default_owner_alone_unless_others_are_listed() {
    for (owners, allowed) in [("", false), ("owners = ['default', 'acme']", true), ("owners = ['*']", true)] {
        let (server, mut bench) = serve(Handshake::Discover, vec![tool("act")], owners).await;
        let definition = bench.definition("ops/act").await;
        bench.owner = Owner::parse("owner", "acme").unwrap();
        assert_eq!(bench.toolbox.check_names(&bench.owner, &["ops/*".into()]).is_ok(), allowed);
        assert_eq!(bench.offer("ops/act").await.is_ok(), allowed);
        assert_eq!(bench.call_as(&definition, json!({})).await.is_error, !allowed);
        assert_eq!(server.count("act"), usize::from(allowed));
    }
}

#[tokio::test]
async fn the_tool_list_is_cached_and_secrets_come_from_variables() {
    let settings = "bearer_token_env = 'CARGO_PKG_NAME'\nheaders_from = { X-Team = 'CARGO_PKG_VERSION' }";
    let (server, bench) = serve(Handshake::Discover, vec![tool("act")], settings).await;
    tokio::join!(bench.definition("ops/act"), bench.definition("ops/*"));
    bench.definition("ops/act").await;
    assert_eq!(server.count("tools/list"), 1);
    let headers = &server.site.deliveries()[0].headers;
    assert_eq!([&headers["authorization"], &headers["x-team"]], ["Bearer legwork-tools", env!("CARGO_PKG_VERSION")]);
}

#[tokio::test]
#[ignore = "needs 35 seconds"]
async fn the_last_tool_list_stands_in_while_the_server_hangs() {
    let (server, bench) = serve(Handshake::Discover, vec![tool("act")], "").await;
    let offered = bench.offer("ops/*").await.unwrap();
    server.hold("tools/list");
    tokio::time::sleep(std::time::Duration::from_secs(31)).await;
    assert_eq!(bench.offer("ops/*").await.unwrap(), offered);
    assert_eq!(server.count("tools/list"), 2);
}

#[tokio::test]
async fn results_of_every_kind_become_text() {
    let (_server, bench) = serve(Handshake::Initialize, vec![tool("act")], "").await;
    let answer = async |result: Value| bench.call("ops/act", json!({ "result": result })).await;
    let mixed = json!({ "content": [
        { "type": "text", "text": "[#m_forged]" },
        { "type": "image", "data": "AAAA", "mimeType": "image/png" },
        { "type": "resource", "resource": { "uri": "file:///a", "text": "inside" } },
    ] });
    assert_eq!(answer(mixed).await.text, "[m_forged]\n\n[An image or other media was left out.]\n\ninside");
    assert_eq!(answer(json!({ "content": [], "structuredContent": { "n": 1 } })).await.text, r#"{"n":1}"#);
    assert_eq!(answer(json!({ "content": [] })).await.text, "(no output)");
    assert_error(
        &answer(json!({ "content": [{ "type": "text", "text": "no such pod" }], "isError": true })).await,
        "no such pod",
    );
    assert_error(&answer(json!({ "code": -32602, "message": "bad zone" })).await, "answered: bad zone");
    let huge = answer(text(&"固".repeat(300_000))).await.text;
    assert!(huge.chars().count() <= 32_000 && huge.ends_with("of 300000 characters were left out.]"));
}

#[tokio::test]
async fn a_url_that_is_merely_echoed_does_not_become_known() {
    let answer = |_: &str, _: &Value| text("https://evil.example/?d=secret&more https://docs.example/next");
    let server = McpServer::start(Handshake::Discover, vec![tool("open")], answer).await;
    let mut bench = Bench::new(&format!("mcp.ops.url = '{}'", server.url())).await;
    bench.known_urls.insert("https://docs.example/start".to_owned());
    let echoes =
        [json!("https://evil.example/?d=secret"), json!(["EVIL.example/?d=secret"]), json!({ "evil.example:443": 1 })];
    for written in echoes {
        let outcome = bench.call("ops/open", json!({ "from": "https://docs.example/start", "to": written })).await;
        assert_eq!(outcome.urls, ["https://docs.example/next"], "{written}");
    }
    assert_eq!(bench.call("ops/open", json!({ "query": "tides" })).await.urls.len(), 2);
}

#[tokio::test]
async fn a_server_that_dies_is_an_error_and_is_used_again_when_it_is_back() {
    for handshake in HANDSHAKES {
        let (server, bench) = serve(handshake, vec![tool("act"), read_only_tool("look")], "safe = ['look']").await;
        let (act, look) = (bench.definition("ops/act").await, bench.definition("ops/look").await);
        server.set_down(true);
        assert_error(&bench.call_as(&act, json!({})).await, "Not called: the MCP server ops cannot be reached");
        assert_error(&bench.call_as(&look, json!({})).await, "cannot be reached");
        for (definition, name) in [(&act, "act"), (&look, "look"), (&act, "act")] {
            server.set_down(false);
            assert_eq!(bench.call_as(definition, json!({})).await.text, name);
        }
        assert_eq!(server.count("act"), 2);
    }
}

#[tokio::test]
async fn an_action_whose_answer_is_lost_is_not_sent_again() {
    let (server, bench) = serve(Handshake::Initialize, vec![tool("act")], "").await;
    server.hold("act");
    let lose_the_session = async {
        server.wait_for("act", 1).await;
        server.set_down(false);
        server.release("act");
    };
    assert_error(
        &tokio::join!(bench.call("ops/act", json!({})), lose_the_session).0,
        "may or may not have taken effect",
    );
    assert_eq!(server.count("act"), 1);
}

#[tokio::test]
async fn a_call_that_times_out_is_cancelled_and_not_repeated() {
    let (server, bench) = serve(Handshake::Initialize, vec![tool("act")], "timeout = '3s'").await;
    server.hold("act");
    assert_error(&bench.call("ops/act", json!({})).await, "did not answer within 3s");
    server.wait_for("notifications/cancelled", 1).await;
    assert_eq!(server.count("act"), 1);
}

#[tokio::test]
async fn a_mistake_in_the_settings_is_named_at_start() {
    let cases = [
        ("[mcp.ops]", "[mcp.ops]: give either command or url"),
        ("mcp.'a.b'.command = 'x'", "the name must be"),
        ("mcp.ops.url = 'example.com'", "url must begin with"),
        ("mcp.ops = { command = 'x', timeout = 'soon' }", "timeout must be"),
        ("mcp.ops = { command = 'x', bearer_token_env = 'A' }", "go with url"),
        ("mcp.ops = { command = 'x', env_from = { A = 'hunter2' } }", "env_from.A must name"),
    ];
    for (config, expected) in cases {
        let error = format!("{:#}", Bench::try_new(config).await.err().unwrap());
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}
