//! A run's artifacts as files: `DATA_DIR/task/TASK_ID/TIMESTAMP/`.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use legwork_common::check;
use legwork_proto::{
    client::Client,
    task::{Artifact, ListArtifactsRequest, ReadArtifactRequest, Run},
};
use tokio::{sync::Notify, time::Instant};

use crate::{
    commands::paging::{self, pages},
    files,
    server::Folder,
};

const PROGRESS_FILE: &str = "run-progress.json";
const LEAST_PAUSE: Duration = Duration::from_millis(250);

pub struct Directory {
    client: Client,
    run_id: String,
    pub path: PathBuf,
}

impl Directory {
    pub fn in_folder(client: &Client, run: &Run, folder: &Folder) -> anyhow::Result<Self> {
        check::name("the task's id", &run.task_id)?;
        folder.create()?;
        let created = run.create_time.and_then(legwork_proto::time::to_jiff).context("the run has no creation time")?;
        let path = folder.0.join("task").join(&run.task_id).join(created.strftime("%Y%m%d-%H%M%S-%3f").to_string());
        Ok(Self::at(client, run, &path))
    }

    pub fn at(client: &Client, run: &Run, path: &Path) -> Self {
        Self { client: client.clone(), run_id: run.id.clone(), path: path.to_owned() }
    }

    pub async fn write(&self) -> anyhow::Result<()> {
        fs::create_dir_all(&self.path).with_context(|| format!("cannot create {}", self.path.display()))?;
        let mut artifacts = list(&self.client, &self.run_id).await?;
        // Last, so that whoever sees the final state there finds the other files final too.
        artifacts.sort_by_key(|artifact| artifact.name == PROGRESS_FILE);
        for Artifact { name, .. } in artifacts {
            // The name comes from a server, which must not be able to steer the path.
            check::name("an artifact's name", &name)?;
            let content = read(&self.client, &self.run_id, &name).await?;
            let path = self.path.join(name);
            if !fs::read(&path).is_ok_and(|present| present == content) {
                files::Replacement::begin(&path)?.finish(&content)?;
            }
        }
        Ok(())
    }

    /// Writes after each change, for at most a tenth of the time however long the run grows. Never returns.
    pub async fn keep_current(&self, changed: &Notify) -> std::convert::Infallible {
        loop {
            changed.notified().await;
            let started = Instant::now();
            // A lasting fault is reported by the write at the run's end.
            if self.write().await.is_err() {
                changed.notify_one();
            }
            tokio::time::sleep(LEAST_PAUSE.max(started.elapsed() * 9)).await;
        }
    }
}

pub async fn list(client: &Client, run_id: &str) -> anyhow::Result<Vec<Artifact>> {
    let request = ListArtifactsRequest { run_id: run_id.into(), ..Default::default() };
    paging::all(pages!(client.runs(), list_artifacts, request, artifacts)).await
}

pub async fn read(client: &Client, run_id: &str, name: &str) -> anyhow::Result<Vec<u8>> {
    let request = ReadArtifactRequest { run_id: run_id.into(), name: name.into() };
    let mut pieces = client.runs().read_artifact(request).await?.into_inner();
    let mut content = Vec::new();
    while let Some(piece) = pieces.message().await? {
        content.extend(piece.data);
    }
    Ok(content)
}
