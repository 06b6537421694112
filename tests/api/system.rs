//! Health, reflection and diagnosis.

use legwork_testkit::{eventually, json, legwork};
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::support::{Api, assert_has};

const MEMORY: &str = "legwork.memory.v1.MemoryService";

fn keyless(url: &str) -> Channel {
    legwork_common::grpc::channel(url, None).unwrap()
}

async fn is_serving(url: &str, service: &str) -> bool {
    let answer = HealthClient::new(keyless(url)).check(HealthCheckRequest { service: service.into() }).await;
    answer.unwrap().get_ref().status() == ServingStatus::Serving
}

/// The listed services, after checking that each can be described.
macro_rules! reflect {
    ($version:ident, $url:expr) => {{
        use tonic_reflection::pb::$version::{
            ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
            server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
        };
        let ask = async |question| {
            let request = ServerReflectionRequest { host: String::new(), message_request: Some(question) };
            let mut client = ServerReflectionClient::new(keyless($url));
            let answers = client.server_reflection_info(futures::stream::iter([request])).await;
            answers.unwrap().into_inner().message().await.unwrap().unwrap().message_response.unwrap()
        };
        let MessageResponse::ListServicesResponse(list) = ask(MessageRequest::ListServices(String::new())).await else {
            panic!("no list of services")
        };
        let mut names: Vec<_> = list.service.into_iter().map(|service| service.name).collect();
        for name in &names {
            let answer = ask(MessageRequest::FileContainingSymbol(name.clone())).await;
            assert!(matches!(answer, MessageResponse::FileDescriptorResponse(_)), "{name}");
        }
        names.retain(|name| name.starts_with("legwork."));
        names.sort();
        names
    }};
}

#[tokio::test]
async fn health_and_both_reflections_need_no_key_and_name_what_each_port_serves() {
    let legwork = legwork!().start().await;
    let mut all: Vec<_> = legwork_proto::json::POOL.services().map(|service| service.full_name().to_owned()).collect();
    all.sort();
    for (url, services) in [(legwork.url(), all), (legwork.memory_url(), vec![MEMORY.to_owned()])] {
        assert_eq!(reflect!(v1, url), services);
        assert_eq!(reflect!(v1alpha, url), services);
        for service in services.iter().map(String::as_str).chain([""]) {
            eventually(service, async || is_serving(url, service).await.then_some(())).await;
        }
    }
}

#[tokio::test]
async fn while_memory_is_down_tasks_work_and_health_and_diagnosis_say_so() {
    let mut legwork = legwork!().apart().start().await;
    let api = Api::admin(&legwork);
    let failing = async || {
        let answer = api.ok("Diagnose", json!({})).await;
        let failing = answer["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
        failing.map(|check| check["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(failing().await, [""; 0]);
    let caller = json!({"owner_id": "default", "admin": true, "default_model": "anthropic/claude-sonnet-5-6"});
    assert_has(&api.ok("GetCaller", json!({})).await, caller);

    legwork.memory_server.as_mut().unwrap().kill().await;
    api.refuses("Recall", json!({"query": "Bern"}), "UNAVAILABLE", "--memory-url").await;
    assert_eq!(failing().await, ["memory service", "embedder"]);
    eventually("bad health", async || (!is_serving(legwork.url(), MEMORY).await).then_some(())).await;
    assert!(is_serving(legwork.url(), "").await);
    assert_eq!(api.run(json!({"title": "Plan"})).await["state"], "SUCCEEDED");

    legwork.memory_server.as_mut().unwrap().restart().await;
    eventually("memory", async || api.stream("Recall", json!({"query": "Bern"})).await.ok()).await;
}
