//! A walk of every call in the contract, with each credential that must get nothing.

use legwork_testkit::json;
use prost_reflect::MethodDescriptor;
use serde_json::Value;
use tonic::Code;

use crate::support::{Api, PRIVATE, Scene, calls, error_info, text};

fn needs_admin(call: &MethodDescriptor) -> bool {
    call.parent_service().name() == "OwnerService" || call.name() == "Diagnose"
}

fn memory_calls() -> Vec<MethodDescriptor> {
    calls().into_iter().filter(|call| call.parent_service().name() == "MemoryService").collect()
}

async fn assert_shut_out(who: &str, api: &Api, calls: &[MethodDescriptor], scene: &Scene) {
    for call in calls.iter().map(MethodDescriptor::name) {
        let status = api.stream(call, scene.request(call)).await.expect_err(call);
        let reason = error_info(&status).reason;
        assert_eq!((status.code(), &*reason), (Code::Unauthenticated, "BAD_CREDENTIAL"), "{call} with {who}");
    }
}

async fn assert_gets_nothing(api: &Api, call: &str, scene: &Scene) {
    // In these, the id only filters the caller's own data.
    const FILTERS: [&str; 3] = ["ListActivity", "ListDeliveries", "RetractFindings"];
    let request = scene.request(call);
    let by_id = scene.is_named_in(&request) && !FILTERS.contains(&call);
    match api.stream(call, request).await {
        Ok(answer) => {
            assert!(!by_id && !Value::from(answer.clone()).to_string().contains(PRIVATE), "{call}: {answer:?}")
        }
        Err(status) => assert!(by_id && status.code() == Code::NotFound, "{call}: {status}"),
    }
}

#[tokio::test]
async fn no_call_answers_without_a_working_key() {
    let legwork = Scene::builder().start().await;
    let (scene, admin) = (Scene::new(&legwork, "ann").await, Api::admin(&legwork));
    let key = admin.ok("CreateKey", json!({"owner_id": "ann"})).await;
    let nobody = || Api::at(legwork.url());
    let revoked = nobody().with_key(text(&key["secret"]));
    assert_eq!(revoked.ok("GetCaller", json!({})).await["owner_id"], "ann");
    admin.ok("RevokeKey", json!({"id": key["id"]})).await;

    let before = scene.snapshot().await;
    for (who, api) in [
        ("no key", nobody()),
        ("an empty key", nobody().with_key("")),
        ("a revoked key", revoked),
        ("most of a key", nobody().with_key(&scene.key[..scene.key.len() - 1])),
        ("a key's id", nobody().with_key(text(&key["id"]))),
        ("the service token", nobody().with_key(&legwork.service_token()).naming_owner("ann")),
    ] {
        assert_shut_out(who, &api, &calls(), &scene).await;
    }
    assert_eq!(scene.snapshot().await, before);
}

#[tokio::test]
async fn another_owners_key_sees_and_changes_nothing() {
    let legwork = Scene::builder().start().await;
    let scene = Scene::new(&legwork, "ann").await;
    let before = scene.snapshot().await;
    // The metadata that names an owner counts only on the memory service's own port.
    let bob = Api::owner(&legwork, "bob").await.naming_owner("ann");
    let admin = Api::admin(&legwork).naming_owner("ann");
    for call in calls() {
        let name = call.name();
        if needs_admin(&call) || name == "PurgeOwner" {
            bob.refuses(name, scene.request(name), "FORBIDDEN", "").await;
        } else {
            assert_gets_nothing(&bob, name, &scene).await;
            assert_gets_nothing(&admin, name, &scene).await;
        }
    }
    for filter in ["ListActivity", "ListDeliveries"] {
        assert_eq!(bob.list(filter, scene.request(filter)).await, [Value::Null; 0]);
        assert!(!scene.api.list(filter, scene.request(filter)).await.is_empty());
    }
    let stats = bob.ok("GetStats", json!({})).await;
    assert_eq!((&stats["succeeded"], &stats["usage"]["input_tokens"]), (&json!(0), &json!(0)));
    assert_eq!(scene.snapshot().await, before);
}

#[tokio::test]
async fn the_memory_port_takes_only_the_service_token_and_keeps_owners_apart() {
    let legwork = Scene::builder().apart().start().await;
    let scene = Scene::new(&legwork, "ann").await;
    let before = scene.snapshot().await;
    let as_ann = || Api::at(legwork.memory_url()).naming_owner("ann");
    for (who, api) in [
        ("no key", as_ann()),
        ("the owner's key", as_ann().with_key(&scene.key)),
        ("the admin key", as_ann().with_key(&legwork.admin_key())),
    ] {
        assert_shut_out(who, &api, &memory_calls(), &scene).await;
    }
    let service = Api::at(legwork.memory_url()).with_key(&legwork.service_token());
    for call in memory_calls().iter().map(MethodDescriptor::name) {
        service.refuses(call, scene.request(call), "INVALID_FIELD", "legwork-owner").await;
        assert_gets_nothing(&service.clone().naming_owner("bob"), call, &scene).await;
    }
    assert_eq!(scene.snapshot().await, before);
    assert!(service.naming_owner("ann").ok("Recall", scene.request("Recall")).await.to_string().contains(PRIVATE));
}

/// Without this, the walks could pass on requests that work for nobody.
#[tokio::test]
async fn the_same_requests_work_with_the_right_key() {
    let legwork = Scene::builder().start().await;
    let mut scene = Scene::new(&legwork, "ann").await;
    for (number, call) in calls().iter().enumerate() {
        let (name, request) = (call.name(), scene.request(call.name()));
        let api = if needs_admin(call) { Api::admin(&legwork) } else { scene.api.clone() };
        match name {
            "CancelRun" => api.refuses(name, request, "RUN_HAS_ENDED", "SUCCEEDED").await,
            "ResolveApproval" => api.refuses(name, request, "APPROVAL_NOT_PENDING", "a_1").await,
            "PurgeOwner" => api.refuses(name, request, "FORBIDDEN", "DeleteOwner").await,
            _ => drop(api.ok(name, request).await),
        }
        if ["Delete", "Revoke", "Replace", "Launch"].iter().any(|verb| name.starts_with(verb)) {
            scene = Scene::new(&legwork, &format!("ann-{number}")).await;
        }
    }
}
