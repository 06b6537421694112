//! The memory tools, against the real memory service.

use legwork_proto::{
    memory::finding::Type,
    task::run_event::{Kind, ToolResult},
};
use legwork_testkit::{ClientExt, Legwork, Reply, by_step, json, legwork, task};

use crate::{assert_error, results};

async fn launch(legwork: &Legwork, calls: Reply) -> String {
    legwork.model.set_script(by_step([calls, Reply::complete("Done.")]));
    legwork.launch(task("Tides")).await.id
}

async fn call(legwork: &Legwork, calls: Reply) -> Vec<ToolResult> {
    results(legwork, &launch(legwork, calls).await).await
}

fn recall(query: &str) -> Reply {
    Reply::tool("recall_memories", json!({ "query": query, "types": null }))
}

#[tokio::test]
async fn a_short_hit_is_shown_whole_and_a_long_one_as_its_summary() {
    let legwork = legwork!().start().await;
    let short = legwork.remember("Spring tides\n\nflood the quay.").await;
    let long = legwork.remember(&format!("{}The end.", "Neap tides are weak. ".repeat(100))).await;
    let shown = call(&legwork, recall("tides").call("recall_memories", json!({ "query": "zebras" }))).await;
    let block =
        |id: &str| shown[0].output.split("\n\n").find(|block| block.starts_with(&format!("[#{id}] (semantic, 20")));
    assert!(block(&short.id).unwrap().ends_with(") Spring tides\nflood the quay."));
    assert!(block(&long.id).unwrap().ends_with("Call read_memory for the whole text.)"));
    assert!(!shown[0].output.contains("The end."));
    assert!(!shown[1].is_error && shown[1].output.starts_with("No memories match"), "{:?}", shown[1]);
}

#[tokio::test]
async fn recall_passes_on_the_notice_that_the_embedder_is_missing() {
    let legwork = legwork!().env("LEGWORK_EMBEDDER", "nobody/no-model").start().await;
    legwork.remember("Spring tides flood the quay.").await;
    let shown = call(&legwork, recall("tides")).await.remove(0).output;
    assert!(shown.contains("flood the quay.\n\nNote: "), "{shown}");
}

#[tokio::test]
async fn a_memory_is_read_by_any_spelling_of_its_id_but_only_by_its_owner() {
    let legwork = legwork!().start().await;
    let id = legwork.remember("High water\n\nis at noon.").await.id;
    let foreign = legwork.owner("acme").await.remember("Acme's secret.").await.id;
    let ids = [id.clone(), format!("#{id}"), format!("[#{id}]"), format!("[#{foreign}]")];
    let read =
        call(&legwork, ids.iter().fold(Reply::new(), |reply, id| reply.call("read_memory", json!({ "id": id })))).await;
    for result in &read[..3] {
        assert!(
            result.output.starts_with(&format!("[#{id}] ("))
                && result.output.ends_with(")\n\nHigh water\n\nis at noon.")
        );
    }
    assert_error(&read[3], "not found");
    assert!(!read[3].output.contains("[#"));
}

#[tokio::test]
async fn a_finding_is_stored_with_its_origin_and_retires_what_it_supersedes() {
    let legwork = legwork!().start().await;
    call(&legwork, Reply::tool("store_finding", json!({ "content": "The wall is 3 m high." }))).await;
    let old = legwork.memories().await.remove(0).id;
    let finding = json!({ "content": "The wall was raised to 4 m.", "type": "episodic", "tags": ["wall"], "supersedes": format!("[#{old}]") });
    let again = json!({ "content": "the wall was RAISED to 4 m.", "type": "episodic" });
    let calls =
        Reply::tool("store_finding", finding).call("store_finding", again).call("read_memory", json!({ "id": old }));
    let run = legwork.wait(&launch(&legwork, calls).await).await;
    let (told, stored) = (results(&legwork, &run.id).await, legwork.memories().await.remove(0));
    assert_eq!(told[0].output, format!("Stored as [#{}].", stored.id));
    assert_eq!(told[1].output, format!("Already known as [#{}].", stored.id));
    assert!(told[2].output.contains("No longer active: it is superseded"), "{}", told[2].output);

    assert_eq!((stored.r#type(), &stored.source), (Type::Episodic, &format!("agent-task:{}", run.task_id)));
    let origin = &stored.provenance[0];
    assert_eq!([&origin.task_id, &origin.run_id, &origin.agent_id], [&run.task_id, &run.id, "research"]);
    assert_eq!(run.stored_memory_ids, [stored.id]);
}

#[tokio::test]
async fn a_memory_service_that_is_down_is_an_error_and_never_nothing_found() {
    let mut legwork = legwork!().apart().start().await;
    legwork.memory_server.as_mut().unwrap().kill().await;
    assert_error(&call(&legwork, recall("tides")).await[0], "memory service is unavailable");
}

#[tokio::test]
async fn storing_rides_out_a_restart_of_the_memory_service() {
    let mut legwork = legwork!().apart().start().await;
    legwork.remember("This opens the connection that the restart will break.").await;
    legwork.memory_server.as_ref().unwrap().freeze();
    let run_id = launch(&legwork, Reply::tool("store_finding", json!({ "content": "High water is at noon." }))).await;
    legwork.event(&run_id, |kind| matches!(kind, Kind::ToolCall(_))).await;
    legwork.memory_server.as_mut().unwrap().restart().await;
    assert!(results(&legwork, &run_id).await[0].output.starts_with("Stored as"));
    assert_eq!(legwork.memories().await.len(), 2);
}

#[tokio::test]
#[ignore = "needs 35 seconds"]
async fn a_frozen_memory_service_does_not_hang_a_run() {
    let legwork = legwork!().apart().start().await;
    legwork.memory_server.as_ref().unwrap().freeze();
    assert_error(&call(&legwork, recall("tides")).await[0], "memory service is unavailable");
}

#[tokio::test]
async fn an_id_inside_a_memory_does_not_count_as_shown() {
    let legwork = legwork!().start().await;
    let id = legwork.remember("Tides are high, as [#m_invented] says.").await.id;
    let calls = recall("tides").call("read_memory", json!({ "id": id }));
    let shown = call(&legwork, calls.call("complete_task", json!({ "result": "High [#m_invented]." }))).await;
    assert!(shown[..2].iter().all(|result| result.output.contains("[m_invented]")), "{shown:?}");
    assert_error(&shown[2], "m_invented");
}
