//! Recall's quality and speed, through gRPC with default settings. `docs/memory.md` says how to run it.

mod data;
mod measure;
mod server;
mod speed;

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use legwork_memory::DEFAULT_MODEL;

use crate::{data::Corpus, server::Server};

const PARTS: &str = "name one or more parts: locomo, scifact, 600, or a larger number of memories";

#[tokio::main]
async fn main() -> Result<()> {
    let parts: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &parts[..] {
        [] => eprintln!("recall: {PARTS}"),
        [command, folder, embedder] if command == "serve" => return server::serve(folder, embedder).await,
        _ => {}
    }
    // Stores are kept, as embedding them takes minutes.
    let folder =
        env::var_os("LEGWORK_BENCH_DIR").map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("recall"), PathBuf::from);
    for part in parts {
        match (part.as_str(), part.parse()) {
            ("locomo", _) => locomo(&folder).await?,
            ("scifact", _) => {
                for corpus in data::scifact()? {
                    quality(&folder, &corpus.name.clone(), &[corpus]).await?;
                }
            }
            ("600", _) => speed::small(&folder).await?,
            (_, Ok(count)) => speed::large(&folder, count).await?,
            _ => bail!(PARTS),
        }
    }
    Ok(())
}

async fn quality(folder: &Path, name: &str, corpora: &[Corpus]) -> Result<()> {
    for embedder in [DEFAULT_MODEL, "none"] {
        let server = Server::start(&folder.join(name), embedder).await?;
        println!("{name}, embedder {embedder}: R@10 {:.1}", measure::recall_at_ten(&server.client, corpora).await?);
        server.stop().await?;
    }
    Ok(())
}

async fn locomo(folder: &Path) -> Result<()> {
    let (corpora, [_, abstracts]) = (data::locomo()?, data::scifact()?);
    quality(folder, "locomo", &corpora).await?;
    let server = Server::start(&folder.join("locomo"), DEFAULT_MODEL).await?;
    measure::wait_for_vectors(&server.client.for_owner(&corpora[0].name)?).await?;
    let unanswered = measure::unanswered(&server.client, &corpora, &abstracts.queries).await?;
    println!("locomo: nothing returned for {unanswered:.1}% of SciFact's claims");
    server.stop().await
}
