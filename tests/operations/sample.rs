//! A little of everything that Legwork stores, for backups and fixtures.
//!
//! Old fixtures are checked by [`verify`] too, so what it expects may not change.

use legwork_proto::{
    client::Client,
    memory::RecallRequest,
    task::{
        Agent, Channel, CreateChannelRequest, CreateKeyRequest, CreateOwnerRequest, GetAgentRequest,
        ListChannelsRequest, ListTasksRequest, Review, Schedule, Task, run::State, run_event::Kind, schedule::Status,
    },
};
use legwork_testkit::{ClientExt, Database, Launcher, ModelRequest, Process, Reply, connect, json, legwork, task};

const NOTE: &str = "Grüße aus Zürich: 汇率 isn't fixed.";

/// The short lease lets a restored run be taken over soon.
pub async fn installation(database: Database) -> Launcher {
    legwork!().database(database).flag("--lease", "2s").script(script).launcher().await
}

fn script(request: &ModelRequest) -> Reply {
    match request.step() {
        _ if request.is_review() => Reply::verdict(true, "Good."),
        0 => Reply::tool("store_finding", json!({ "content": format!("{} was looked into.", request.title()) })),
        _ => Reply::complete(format!("{} is done.", request.title())),
    }
}

/// Leaves one run in the middle of a model call. Returns the key of the owner of it all.
pub async fn fill(legwork: &Launcher, server: &Process) -> String {
    let mut owners = legwork.admin_of(server).owners();
    owners.create_owner(CreateOwnerRequest { id: "acme".into() }).await.unwrap();
    let key = owners.create_key(CreateKeyRequest { owner_id: "acme".into(), ..Default::default() }).await;
    let key = key.unwrap().into_inner().secret;
    let acme = connect(server.url(), &key);

    let tools = ["store_finding", "complete_task"].map(String::from).into();
    acme.create_agent(Agent { id: "scout".into(), system_prompt: "Be brief.".into(), tools, ..Agent::default() }).await;
    let channel = Some(Channel { id: "unused".into(), url: "https://hooks.invalid/".into(), ..Channel::default() });
    acme.channels().create_channel(CreateChannelRequest { channel }).await.unwrap();
    acme.remember(NOTE).await;
    let schedule = Schedule { when: "0 8 * * 1-5".into(), status: Status::Paused.into(), ..Schedule::default() };
    let review = Some(Review { enabled: true, ..Review::default() });
    acme.run(Task { agent_id: "scout".into(), schedule: Some(schedule), review, ..task("Tides") }).await;

    legwork.model.set_script(|request| if request.step() == 0 { script(request) } else { Reply::say("Half").hang() });
    let run = acme.launch(Task { agent_id: "scout".into(), ..task("Winds") }).await;
    acme.event(&run.id, |kind| matches!(kind, Kind::TextDelta(_))).await;
    key
}

/// Starts a server on what [`fill`] left, finds all of it, and goes on working.
pub async fn verify(legwork: &Launcher, key: &str) {
    legwork.model.set_script(script);
    let server = legwork.serve().await;
    let acme = connect(server.url(), key);

    let scout = acme.agents().get_agent(GetAgentRequest { id: "scout".into() }).await.unwrap().into_inner();
    assert_eq!(scout.system_prompt, "Be brief.");
    let channels = acme.channels().list_channels(ListChannelsRequest::default()).await.unwrap().into_inner().channels;
    assert_eq!(channels[0].id, "unused");

    let tides = titled(&acme, "Tides").await;
    assert_eq!(tides.schedule.as_ref().unwrap().when, "0 8 * * 1-5");
    let ended = acme.get_run(&tides.latest_run_id).await;
    assert_eq!((ended.state(), ended.output.as_str()), (State::Succeeded, "Tides is done."));
    assert!(ended.usage.unwrap().cost_usd() > 0.0);
    assert!(acme.kinds(&ended.id).await.iter().any(|kind| matches!(kind, Kind::Review(review) if review.satisfied)));

    let resumed = acme.wait(&titled(&acme, "Winds").await.latest_run_id).await;
    assert_eq!((resumed.state(), resumed.output.as_str()), (State::Succeeded, "Winds is done."));
    let results = acme.kinds(&resumed.id).await.into_iter();
    assert_eq!(results.filter(|kind| matches!(kind, Kind::ToolResult(it) if it.name == "store_finding")).count(), 1);

    assert_eq!(acme.wait(&acme.launch_id(&tides.id).await.id).await.state(), State::Succeeded);
    acme.remember("The quay is new.").await;
    assert_eq!(acme.memories().await.len(), 4);
    for (query, expected) in [("汇率", NOTE), ("winds", "Winds was looked into."), ("quay", "The quay is new.")] {
        let recalled = acme.memory().recall(RecallRequest { query: query.into(), ..Default::default() }).await;
        assert_eq!(recalled.unwrap().into_inner().hits[0].memory.as_ref().unwrap().content, expected);
    }
}

async fn titled(client: &Client, title: &str) -> Task {
    let request = ListTasksRequest { title_contains: title.into(), ..Default::default() };
    client.tasks().list_tasks(request).await.unwrap().into_inner().tasks.remove(0)
}
