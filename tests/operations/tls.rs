//! TLS on both gRPC ports and the console, seen by clients that check the certificate.

use legwork_common::{grpc, http};
use legwork_proto::{client::Client, task::run::State};
use legwork_testkit::{ClientExt, Launcher, legwork, task};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{documented, private_replies};

async fn launcher() -> Launcher {
    let builder = legwork!().env("LEGWORK_TLS_CERT", "tls.pem").env("LEGWORK_TLS_KEY", "tls.key");
    builder.env("LEGWORK_TLS_CA", "tls.pem").replies(private_replies()).launcher().await
}

async fn assert_all_ports_need_tls(legwork: &Launcher) {
    let memory = legwork.serve_memory().await;
    let server = legwork.serve_task(memory.memory_url()).await;
    let authority = legwork.folder().join("tls.pem");
    let client = |url, key: String| Client::new(grpc::channel(url, Some(&authority)).unwrap(), &key).unwrap();
    assert_eq!(client(server.url(), legwork.admin_key()).run(task("Tides")).await.state(), State::Succeeded);
    let direct = client(memory.memory_url(), legwork.service_token()).for_owner("default").unwrap();
    assert_eq!(direct.memories().await.len(), 1);

    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem();
    let stranger = legwork.write("stranger.pem", stranger);
    for url in [server.url(), memory.memory_url()] {
        for channel in [grpc::channel(&url.replace("https", "http"), None), grpc::channel(url, Some(&stranger))] {
            HealthClient::new(channel.unwrap()).check(HealthCheckRequest::default()).await.unwrap_err();
        }
    }

    let root = reqwest::Certificate::from_pem(&std::fs::read(&authority).unwrap()).unwrap();
    let browser = http::client().no_proxy().tls_certs_only([root]).build().unwrap();
    for (url, path) in [(server.console_url(), "sign-in"), (memory.memory_url(), "metrics")] {
        assert_eq!(browser.get(format!("{url}/{path}")).send().await.unwrap().status(), 200);
        browser.get(format!("{}/{path}", url.replace("https", "http"))).send().await.unwrap_err();
    }
}

#[tokio::test]
async fn all_three_ports_speak_tls_and_nothing_else() {
    let legwork = launcher().await;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    legwork.write("tls.pem", made.cert.pem());
    legwork.write("tls.key", made.signing_key.serialize_pem());
    assert_all_ports_need_tls(&legwork).await;
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn the_manuals_certificate_serves_them() {
    let legwork = launcher().await;
    documented(&legwork, "Make a certificate for a trial").await;
    assert_all_ports_need_tls(&legwork).await;
}
