//! Serving the services in this process, and stopping them in order.

use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::future::select_all;
use legwork_common::grpc::Port;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

/// What is being served, in the order of starting.
#[derive(Default)]
pub struct Services(Vec<Serving>);

struct Serving {
    name: &'static str,
    shutdown: CancellationToken,
    task: JoinHandle<anyhow::Result<()>>,
}

impl Services {
    pub fn start<F>(&mut self, name: &'static str, port: Port, serve: impl FnOnce(Port) -> F)
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        self.0.push(Serving { name, shutdown: port.shutdown.clone(), task: tokio::spawn(serve(port)) });
    }

    /// Waits until the gRPC port behind `channel` answers, healthy or not.
    pub async fn answering(&mut self, channel: Channel) -> anyhow::Result<()> {
        let answer = async {
            let answered = HealthClient::new(channel).check(HealthCheckRequest::default()).await;
            if answered.is_err() {
                // A service that could not start has the better explanation.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            answered.map(drop).context("the service that was just started does not answer")
        };
        tokio::select! {
            answered = answer => answered,
            error = self.failure() => Err(error),
        }
    }

    /// Returns when a service stops by itself.
    pub async fn failure(&mut self) -> anyhow::Error {
        let (outcome, index, _) = select_all(self.0.iter_mut().map(|serving| &mut serving.task)).await;
        let error =
            outcome.unwrap_or_else(|panic| Err(panic.into())).err().unwrap_or_else(|| anyhow!("it ended early"));
        error.context(format!("the {} stopped", self.0.remove(index).name))
    }

    /// Last started, first stopped: runs that are being handed back still need memory.
    pub async fn stop(self) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for Serving { name, shutdown, task } in self.0.into_iter().rev() {
            shutdown.cancel();
            let stopped = task.await.unwrap_or_else(|panic| Err(panic.into()));
            outcome = outcome.and(stopped.with_context(|| format!("the {name} did not stop cleanly")));
        }
        outcome
    }
}
