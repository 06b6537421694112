//! `legwork memory`, with no server running.

use std::fs;

use legwork_testkit::{Launcher, WebhookServer, legwork};

use crate::{assert_fails, assert_has, cli, json, value};

async fn contents(legwork: &Launcher) -> Vec<String> {
    let memories = json(legwork, "memory list --all").await;
    let mut contents: Vec<_> = memories.as_array().unwrap().iter().map(|it| it["content"].as_str().unwrap()).collect();
    contents.sort();
    contents.into_iter().map(str::to_owned).collect()
}

#[tokio::test]
async fn a_finding_is_added_recalled_superseded_restored_and_forgotten() {
    let legwork = legwork!().launcher().await;
    let old = value(&legwork, "memory add Depot:Bern --tag sites --type episodic --event-time 2026-05-01").await;
    let shown = json(&legwork, &format!("memory show [#{old}]")).await;
    assert_eq!([&shown["type"], &shown["eventTime"], &shown["tags"][0]], ["EPISODIC", "2026-05-01T00:00:00Z", "sites"]);
    assert_eq!(value(&legwork, "memory recall depot --since 2026-06-01").await, "");

    let new = value(&legwork, &format!("memory add Depot:Zurich --supersedes {old}")).await;
    let recalled = value(&legwork, "memory recall where is the depot").await;
    assert!(recalled.starts_with(&new) && !recalled.contains(&old), "{recalled}");

    value(&legwork, &format!("memory restore {old}")).await;
    value(&legwork, &format!("memory forget {new}")).await;
    assert_eq!(json(&legwork, "memory recall depot").await[0]["memory"]["id"], old);
    assert_fails(cli(&legwork, &format!("memory show {new}")).await, 3, "not found");
}

#[tokio::test]
async fn importing_a_folder_again_by_any_path_makes_memory_match_it() {
    let legwork = legwork!().launcher().await;
    legwork.write("notes/a.md", "# Cells\n\nThey got cheaper.\n\nSupply is short.");
    legwork.write("notes/deep/b.TXT", "Rain is coming.");
    legwork.write("notes/.private/c.md", "Hidden.");
    legwork.write("notes/photo.png", [0xff, 0]);
    legwork.write("notes-old/d.md", "A neighbour.");
    std::os::unix::fs::symlink(legwork.write("secret.md", "Outside."), legwork.folder().join("notes/link.md")).unwrap();
    assert_has(&cli(&legwork, "memory import notes notes-old").await.stderr, "Skipped 2 files");
    let first = ["A neighbour.", "Cells:\nSupply is short.", "Cells:\nThey got cheaper.", "Rain is coming."];
    assert_eq!(contents(&legwork).await, first);

    legwork.write("notes/a.md", "# Cells\n\nThey got dearer.\n\nSupply is short.");
    fs::remove_file(legwork.folder().join("notes/deep/b.TXT")).unwrap();
    let imported = json(&legwork, "memory import ./notes-old/../notes/").await;
    assert_eq!([&imported["memories"], &imported["known"], &imported["removed"]], [2, 1, 2]);
    assert_eq!(contents(&legwork).await, ["A neighbour.", "Cells:\nSupply is short.", "Cells:\nThey got dearer."]);

    value(&legwork, "memory forget --source notes/a.md").await;
    assert_eq!(contents(&legwork).await, ["A neighbour."]);
}

#[tokio::test]
async fn a_note_is_read_as_windows_saves_it_or_refused_by_name() {
    let legwork = legwork!().launcher().await;
    let utf16: Vec<u8> = "\u{feff}Zürich\r\n\r\nBern".encode_utf16().flat_map(u16::to_le_bytes).collect();
    legwork.write("notes/a.txt", utf16);
    legwork.write("notes/b.md", "\u{feff}# Genève\r\n\r\nRain");
    value(&legwork, "memory import notes").await;
    let clean = ["Bern", "Genève:\nRain", "Zürich"];
    assert_eq!(contents(&legwork).await, clean);

    legwork.write("notes/a.txt", "Changed");
    legwork.write("notes/c.txt", b"Z\xfcrich");
    assert_fails(cli(&legwork, "memory import notes").await, 2, "c.txt is not UTF-8");
    assert_eq!(contents(&legwork).await, clean);
}

#[tokio::test]
async fn export_then_import_loses_nothing() {
    let (here, there) = (legwork!().launcher().await, legwork!().launcher().await);
    let many: String =
        (0..1_200).map(|n| format!("{{\"content\": \"Fact {n}\", \"type\": \"procedural\"}}\n")).collect();
    here.write("many.jsonl", many);
    here.write("note.md", "# Cells\n\nCheaper.\n\nScarcer.");
    value(&here, "memory import many.jsonl note.md").await;
    let old = value(&here, "memory add Old\u{9b}\u{202e} --importance 0 --tag a,b --expire-time 2099-01-01").await;
    value(&here, &format!("memory add New --supersedes {old}")).await;

    let exported = value(&here, "memory export").await;
    assert_eq!(exported.lines().count(), 1_204);
    there.write("all.jsonl", &exported);
    for known in [0, 1_204] {
        assert_eq!(json(&there, "memory import all.jsonl").await["known"], known);
    }
    value(&there, "memory export -o again.jsonl").await;
    assert_eq!(fs::read_to_string(there.folder().join("again.jsonl")).unwrap().trim(), exported);
}

#[tokio::test]
async fn a_bad_line_is_named_and_nothing_is_stored() {
    let legwork = legwork!().launcher().await;
    value(&legwork, "memory add Kept").await;
    let lines = [r#"{"content": "x","#, r#"{"text": "x"}"#, r#"{"content": "x", "importance": 7}"#, "[]"];
    for line in lines {
        legwork.write("bad.jsonl", format!("{{\"content\": \"Fine\"}}\n\n{line}\n"));
        assert_fails(cli(&legwork, "memory import bad.jsonl").await, 2, "bad.jsonl: line 3");
    }
    assert_eq!(contents(&legwork).await, ["Kept"]);
}

#[tokio::test]
async fn a_provider_that_cannot_embed_is_named_and_not_taken_for_a_model_on_the_hub() {
    let legwork = legwork!().without_env("OPENAI_API_KEY").launcher().await;
    assert_fails(cli(&legwork, "serve memory --embedder openai/text-embedding-3-small").await, 2, "OPENAI_API_KEY");
    assert_fails(cli(&legwork, "serve memory --embedder anthropic/any").await, 2, "has no embeddings");
}

#[tokio::test]
async fn memories_for_an_embedder_on_this_machine_do_not_pass_through_a_proxy() {
    let (proxy, embedder) = (WebhookServer::start().await, WebhookServer::start().await);
    let config = format!("[providers.local]\nbase_url = {:?}", embedder.url());
    let builder = legwork!().config(&config).env("HTTP_PROXY", proxy.url()).without_env("NO_PROXY");
    let _legwork = builder.env("LEGWORK_EMBEDDER", "local/small").start().await;
    assert_eq!(embedder.delivery(0).await.json()["model"], "small");
    assert!(proxy.deliveries().is_empty());
}

#[tokio::test]
async fn a_bad_line_anywhere_is_named_and_nothing_is_stored() {
    let legwork = legwork!().launcher().await;
    let good: String = (1..1_400).map(|number| format!("{{\"content\": \"Fact {number}\"}}\n")).collect();
    for (bad, problem) in [
        (r#"{"content": " "}"#, "line 1400: content is required"),
        (r#"{"content": "x", "type": "fact"}"#, "line 1400: type must be semantic"),
        (r#"{"text": "x"}"#, "a finding has content, summary"),
        (r#"{"content": "x", "tags": "a"}"#, "line 1400: tags: "),
    ] {
        legwork.write("late.jsonl", format!("{good}{bad}"));
        assert_fails(cli(&legwork, "memory import late.jsonl").await, 2, problem);
    }
    assert_eq!(contents(&legwork).await, [""; 0]);
}

#[tokio::test]
async fn a_json_array_is_imported_as_its_items_are() {
    let (from, to) = (legwork!().launcher().await, legwork!().launcher().await);
    value(&from, "memory add Tea").await;
    to.write("all.json", value(&from, "memory list --json").await);
    value(&to, "memory import all.json").await;
    assert_eq!(contents(&to).await, ["Tea"]);
}
