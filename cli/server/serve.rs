//! `legwork serve`.

use std::{io::Write, path::Path};

use anyhow::Context;
use clap::{Args, ValueEnum};
use legwork_common::grpc;

use super::{
    Folder, Network, Runs, Setup,
    folder::Announcement,
    plan::Plan,
    port::{bind, read_tls},
    services::Services,
};
use crate::signals::Signals;

#[derive(Args, Debug)]
pub struct Serve {
    /// Serve only one of the two services. The console comes with `task`
    only: Option<Only>,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    runs: Runs,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Only {
    Task,
    Memory,
}

impl Serve {
    pub async fn execute(self, folder: &Folder, setup: &Setup, tls_ca: Option<&Path>) -> anyhow::Result<()> {
        // Each run and each client holds a socket, and the usual soft limit is 1,024.
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        let mut signals = Signals::new()?;
        let mut services = Services::default();
        let started = tokio::select! {
            started = self.start(&mut services, folder, setup, tls_ca) => started.map(Some),
            () = signals.next() => Ok(None),
        };
        let outcome = match started {
            Ok(Some(_announcement)) => tokio::select! {
                error = services.failure() => Err(error),
                () = signals.next() => Ok(()),
            },
            other => other.map(drop),
        };
        tokio::select! {
            stopped = services.stop() => outcome.and(stopped),
            () = signals.next() => anyhow::bail!("stopped at once; unfinished runs resume when their leases end"),
        }
    }

    async fn start(
        &self,
        services: &mut Services,
        folder: &Folder,
        setup: &Setup,
        tls_ca: Option<&Path>,
    ) -> anyhow::Result<Option<Announcement>> {
        let network = &self.network;
        let tls = network.tls_cert.as_ref().zip(network.tls_key.as_ref());
        let tls = tls.map(|(certificate, key)| read_tls(certificate, key)).transpose()?;
        let plan = Plan::new(folder, setup, &self.runs)?;
        let mut lines = Vec::new();
        let mut announcement = None;

        let memory = if self.only == Some(Only::Task) {
            grpc::channel(&network.memory_url, tls_ca).context("--memory-url")?
        } else {
            let service = plan.open_memory().await?;
            let (port, address) = bind("--memory-listen", &network.memory_listen, tls.as_ref()).await?;
            services.start("memory service", port, |port| service.serve(port));
            let channel = address.channel()?;
            services.answering(channel.clone()).await?;
            lines.push(format!("memory {}", address.url));
            channel
        };

        if self.only != Some(Only::Memory) {
            let service = plan.open_task(memory, false).await?;
            let (port, address) = bind("--listen", &network.listen, tls.as_ref()).await?;
            let (console_port, console) = bind("--http-listen", &network.http_listen, tls.as_ref()).await?;
            services.start("task service", port, |port| service.serve(port));
            let api = address.channel()?;
            services.start("console", console_port, |port| legwork_console::serve(port, api.clone()));
            services.answering(api).await?;
            announcement = (folder.announce(&address))
                .inspect_err(|error| tracing::warn!("{error:#}; clients need LEGWORK_URL to find this server"))
                .ok();
            lines.insert(0, format!("task {}", address.url));
            lines.push(format!("console {}", console.url));
            if folder.admin_key_path().exists() {
                tracing::info!("the admin key is in {}", folder.admin_key_path().display());
            }
        }

        // A server goes on although nobody reads its output.
        let _ = writeln!(std::io::stdout(), "{}\nready", lines.join("\n"));
        Ok(announcement)
    }
}
