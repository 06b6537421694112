//! The scripted model as a program, for tests whose Legwork runs in containers: `scripted_model HOST:PORT`.
//!
//! It stores a finding about the task's title and then completes the task. For the title `Stall`, its first answer to
//! that finding stops half way.

use std::sync::atomic::{AtomicBool, Ordering};

use legwork_testkit::{ModelServer, Reply, json};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let public = TcpListener::bind(std::env::args().nth(1).expect("an address to listen on")).await?;
    let stalled = AtomicBool::new(false);
    let model = ModelServer::start(move |request| match (request.step(), request.title()) {
        (0, title) => Reply::tool("store_finding", json!({ "content": format!("{title} was looked into.") })),
        (_, "Stall") if !stalled.swap(true, Ordering::Relaxed) => Reply::say("Half way").hang(),
        (_, title) => Reply::complete(format!("{title} is done.")),
    })
    .await;
    // The server itself listens only on loopback.
    loop {
        let (mut outside, _) = public.accept().await?;
        let mut inside = TcpStream::connect(model.url().trim_start_matches("http://")).await?;
        tokio::spawn(async move { copy_bidirectional(&mut outside, &mut inside).await });
    }
}
