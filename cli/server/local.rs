//! Both services inside a command, on free loopback ports, for when no server is running.

use std::{fs::File, time::Duration};

use legwork_common::db::{Location, OpenError};
use tokio::time::Instant;
use tonic::transport::Channel;

use super::{Folder, Runs, Setup, plan::Plan, port::bind, services::Services};

/// How long a server that holds the databases gets to finish starting or stopping.
const SERVER_PATIENCE: Duration = Duration::from_secs(5);

pub struct Local {
    /// To the task service.
    pub channel: Channel,
    services: Services,
    _turn: Option<File>,
}

impl Local {
    /// `None` means: look for a server again, and then try again.
    pub async fn start(folder: &Folder, setup: &Setup, runs: &Runs) -> anyhow::Result<Option<Self>> {
        let mut plan = Plan::new(folder, setup, runs)?;
        let turn = match setup.database(folder)? {
            Location::Postgres(_) => None,
            Location::Folder(_) => match folder.take_turn()? {
                None => return Ok(None),
                turn => turn,
            },
        };
        let deadline = Instant::now() + SERVER_PATIENCE;
        loop {
            let mut services = Services::default();
            let error = match start_both(plan, &mut services).await {
                Ok(channel) => return Ok(Some(Self { channel, services, _turn: turn })),
                Err(error) => error,
            };
            services.stop().await?;
            if !matches!(error.downcast_ref(), Some(OpenError::InUse(_))) || Instant::now() > deadline {
                return Err(error);
            }
            if folder.server().is_some() {
                return Ok(None);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
            plan = Plan::new(folder, setup, runs)?;
        }
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        drop(self.channel);
        self.services.stop().await
    }
}

async fn start_both(plan: Plan, services: &mut Services) -> anyhow::Result<Channel> {
    const ANY_PORT: &str = "127.0.0.1:0";
    let memory = plan.open_memory().await?;
    let (port, address) = bind("--memory-listen", ANY_PORT, None).await?;
    services.start("memory service", port, |port| memory.serve(port));
    let task = plan.open_task(address.channel()?, true).await?;
    let (port, address) = bind("--listen", ANY_PORT, None).await?;
    services.start("task service", port, |port| task.serve(port));
    let channel = address.channel()?;
    services.answering(channel.clone()).await?;
    Ok(channel)
}
