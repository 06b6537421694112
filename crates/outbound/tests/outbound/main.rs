//! The outbound client and the channel senders, against loopback servers.

mod channel;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use legwork_outbound::Outbound;
use legwork_testkit::WebhookServer;

fn allowing(host: &str) -> Outbound {
    Outbound::new(&[host.to_owned()]).unwrap()
}

#[tokio::test]
async fn loopback_is_reached_only_when_the_operator_allows_it() {
    let site = WebhookServer::awaiting(async |_| "hello").await;
    let refusal = Outbound::new(&[]).unwrap().get(site.at("/").parse().unwrap(), "*/*").await.unwrap_err();
    assert!(refusal.contains("--allow-private-host"), "{refusal}");
    assert!(site.deliveries().is_empty());

    for host in ["127.0.0.1", "localhost"] {
        let url = site.at("/").replace("127.0.0.1", host).parse().unwrap();
        assert_eq!(allowing(host).get(url, "*/*").await.unwrap().text().await.unwrap(), "hello");
    }
}

#[tokio::test]
async fn a_redirect_is_judged_again() {
    let inner = WebhookServer::awaiting(async |_| "private").await;
    let target = inner.at("/");
    let outer = WebhookServer::awaiting(move |_| std::future::ready(Redirect::temporary(&target))).await;
    let url = outer.at("/").replace("127.0.0.1", "localhost").parse().unwrap();
    let refusal = allowing("localhost").get(url, "*/*").await.unwrap_err();
    assert!(refusal.starts_with("a redirect points to 127.0.0.1"), "{refusal}");
    assert_eq!((outer.deliveries().len(), inner.deliveries().len()), (1, 0));
}

#[tokio::test]
async fn five_redirects_are_followed_and_no_more() {
    let site = WebhookServer::awaiting(async |request| match request.path[1..].parse().unwrap() {
        0_u8 => StatusCode::OK.into_response(),
        left => Redirect::to(&(left - 1).to_string()).into_response(),
    })
    .await;
    let outbound = allowing("127.0.0.1");
    assert_eq!(outbound.get(site.at("/5").parse().unwrap(), "*/*").await.unwrap().url().path(), "/0");
    assert!(outbound.get(site.at("/6").parse().unwrap(), "*/*").await.unwrap_err().contains("more than 5"));
}
