//! A task goes in, an agent researches it with memory, and a result comes out.

use legwork_testkit::{ClientExt, Dialect, ModelRequest, Reply, json, legwork};

use crate::support::{Api, assert_contains, assert_has, shown_memory, store, text};

/// Uses only what the tools really answered.
fn researcher(request: &ModelRequest) -> Reply {
    let reply = match request.step() {
        0 => Reply::new()
            .thinking("First, memory.")
            .text("Looking.")
            .call("recall_memories", json!({"query": "Bern rent"})),
        1 => Reply::tool("read_memory", json!({"id": shown_memory(request)})),
        2 => {
            let fact = request.results()[0].output.lines().last().unwrap();
            store(&format!("Outlook: {fact} [#{}]", shown_memory(request)))
                .call("log_progress", json!({"message": "Stored"}))
        }
        _ => {
            let cited = request.turns.iter().find_map(|turn| match turn {
                legwork_testkit::model::Turn::Results(results) => {
                    legwork_tools::citations(&results[0].output).first().copied()
                }
                _ => None,
            });
            Reply::tool("complete_task", json!({"result": format!("Rising [#{}]", cited.unwrap()), "summary": "Up"}))
        }
    };
    reply.usage(1_000, 100)
}

#[tokio::test]
async fn each_dialect_recalls_reads_stores_and_cites() {
    let legwork = legwork!().script(researcher).start().await;
    for (number, dialect) in Dialect::ALL.into_iter().enumerate() {
        let key = legwork.owner_key(&format!("owner-{number}")).await;
        let api = Api::at(legwork.url()).with_key(&key);
        legwork.with_key(&key).remember("The cafeteria closes at three").await;
        let known = legwork.with_key(&key).remember("Rent in Bern rose 4%").await.id;
        let run = api.run(json!({"title": "Rents", "model": dialect.model()})).await;
        assert_has(&run, json!({"state": "SUCCEEDED", "output": format!("Rising [#{known}]"), "summary": "Up"}));
        assert_has(&run, json!({"iterations": 4, "rounds": 1, "cited_memory_ids": [known], "failure": null}));
        assert_eq!(run["usage"], json!({"input_tokens": 4_000, "output_tokens": 400, "cost_usd": 0.012}));
        assert_eq!(legwork.model.requests().iter().filter(|request| request.dialect == dialect).count(), 4);

        let found = &api.ok("Recall", json!({"query": "outlook"})).await["hits"][0]["memory"];
        assert_eq!(found["content"], format!("Outlook: Rent in Bern rose 4% [#{known}]"));
        assert_eq!(run["stored_memory_ids"], json!([found["id"]]));
        assert_eq!(found["source"], format!("agent-task:{}", text(&run["task_id"])));
        assert_has(
            &found["provenance"][0],
            json!({"task_id": run["task_id"], "run_id": run["id"], "agent_id": "research"}),
        );

        let events = api.stream("WatchRun", json!({"id": run["id"]})).await.unwrap();
        let kinds = events.iter().flat_map(|event| event.as_object().unwrap().keys());
        let kinds: Vec<_> =
            kinds.map(String::as_str).filter(|key| !["sequence", "time", "round"].contains(key)).collect();
        let expected = "state_changed prompt state_changed \
            model_request text_delta model_reply tool_call tool_result \
            model_request model_reply tool_call tool_result \
            model_request model_reply tool_call tool_result tool_call progress tool_result \
            model_request model_reply tool_call tool_result ended";
        assert_eq!(kinds.join(" "), expected);
        assert_eq!(run["last_sequence"], events.len());
        let rest = api.stream("WatchRun", json!({"id": run["id"], "after_sequence": 20})).await.unwrap();
        assert_eq!(rest, events[20..]);
    }
    assert_eq!(legwork.model.refusals(), [""; 0]);
}

#[tokio::test]
async fn the_model_sees_the_task_and_never_its_metadata_owner_or_key() {
    let legwork = legwork!().flag("--clock-start", "2027-03-01T12:00:00Z").start().await;
    let key = legwork.owner_key("tenant-7").await;
    let task = json!({
        "title": "Rents", "description": "Why they rise", "body": "Cover Bern.", "priority": "CRITICAL",
        "input": {"year": 2027}, "metadata": {"invoice": "INV-42"}, "review": {"enabled": true},
    });
    let run = Api::at(legwork.url()).with_key(&key).run(task).await;
    assert_eq!(run["state"], "SUCCEEDED");
    let requests = legwork.model.requests();
    assert_eq!(requests.len(), 2);
    for request in requests {
        let seen = ["# Rents", "Why they rise", "Cover Bern.", "critical", r#"{"year":2027}"#, "Monday 2027-03-01"];
        assert_contains(request.prompt(), &seen);
        let sent = format!("{:?} {}", request.headers, request.body);
        for hidden in ["invoice", "INV-42", "tenant-7", &key] {
            assert!(!sent.contains(hidden), "{hidden} in {sent}");
        }
    }
    assert!(!legwork.server.log().contains("Cover Bern"));
}

#[tokio::test]
async fn only_real_output_from_a_finished_turn_succeeds() {
    let script = |request: &ModelRequest| match (request.title(), request.step()) {
        ("Plain", _) => Reply::say("# Rents\n\nThey rose.\nBy 4%."),
        ("Endless", step) => Reply::say(format!("Thought {step}")).call("log_progress", json!({"message": "More"})),
        ("Blank", _) => Reply::say(" \n"),
        ("Blank result", 0) => Reply::complete(" "),
        ("Blank result", _) if request.results()[0].is_error => Reply::complete("Mended"),
        _ => Reply::new(),
    };
    let legwork = legwork!().script(script).start().await;
    let api = Api::admin(&legwork);
    api.ok("UpdateAgent", json!({"agent": {"id": "research", "max_iterations": 3}})).await;
    let failed = |reason, output, iterations| json!({"state": "FAILED", "failure": {"reason": reason}, "output": output, "iterations": iterations});
    for dialect in Dialect::ALL {
        for (title, expected) in [
            (
                "Plain",
                json!({"state": "SUCCEEDED", "output": "# Rents\n\nThey rose.\nBy 4%.", "summary": "They rose."}),
            ),
            ("Endless", failed("ITERATION_LIMIT", "Thought 2", 3)),
            ("Blank", failed("EMPTY_OUTPUT", "", 1)),
            ("Nothing", failed("EMPTY_OUTPUT", "", 1)),
            ("Blank result", json!({"state": "SUCCEEDED", "output": "Mended"})),
        ] {
            let run = api.run(json!({"title": title, "model": dialect.model()})).await;
            assert_has(&run, expected);
            assert!(run["usage"]["cost_usd"].as_f64().unwrap() > 0.0, "{run}");
        }
    }
}

#[tokio::test]
async fn an_unknown_price_is_reported_as_unknown_and_a_local_model_as_free() {
    let legwork = legwork!().replies([Reply::complete("Done").usage(70, 7)]).start().await;
    let api = Api::admin(&legwork);
    let run = api.run(json!({"title": "Plan", "model": "scripted/other"})).await;
    assert_eq!(run["usage"], json!({"input_tokens": 70, "output_tokens": 7}));
    assert_contains(&legwork.artifact(text(&run["id"]), "result.md").await, &["Cost: unknown"]);
    assert_eq!(api.run(json!({"title": "Plan", "model": "ollama/local"})).await["usage"]["cost_usd"], 0.0);
}

#[tokio::test]
async fn a_citation_that_was_never_shown_is_sent_back() {
    let legwork = legwork!().start().await;
    let api = Api::admin(&legwork);
    // It exists, but this run has not seen it.
    let unseen = legwork.remember("Rent in Bern rose 4%").await.id;
    for hand_in in [Reply::complete as fn(String) -> Reply, Reply::say] {
        let cited = format!("Rising [#{unseen}] [#{unseen}]");
        let before = legwork.model.requests().len();
        let recall = Reply::tool("recall_memories", json!({"query": "rent"}));
        let replies = [hand_in(cited.clone()), hand_in(cited.clone()), recall, hand_in(cited.clone())];
        legwork.model.set_script(legwork_testkit::by_step(replies));
        let run = api.run(json!({"title": "Rents"})).await;
        assert_has(&run, json!({"state": "SUCCEEDED", "output": cited, "iterations": 4, "cited_memory_ids": [unseen]}));
        let told = legwork.model.request(before + 1).await;
        let complaint = told.results().first().map_or(told.last_prompt(), |result| &result.output);
        assert_contains(complaint, &["never shown", &unseen]);
    }

    legwork.model.set_script(|_| Reply::say("Rising [#m_invented]"));
    let run = api.run(json!({"title": "Rents"})).await;
    assert_has(&run, json!({"failure": {"reason": "ITERATION_LIMIT"}, "cited_memory_ids": []}));
}

#[tokio::test]
async fn the_offline_model_cites_what_it_found_and_passes_its_own_review() {
    let legwork = legwork!().model("offline").start().await;
    let known = legwork.remember("Rent in Bern rose 4% last year").await.id;
    let task = json!({"title": "Rents", "body": "How did rent in Bern change?", "review": {"enabled": true}});
    let run = Api::admin(&legwork).run(task).await;
    assert_has(&run, json!({"state": "SUCCEEDED", "cited_memory_ids": [known], "usage": {"cost_usd": 0.0}}));
    assert_contains(text(&run["output"]), &["rose 4%", "offline"]);
    assert!(legwork.model.requests().is_empty());
}
