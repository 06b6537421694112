//! `legwork activity`, `stats`, `whoami`, `doctor` and `health`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use legwork_common::grpc;
use legwork_proto::task::{
    DiagnoseRequest, DiagnoseResponse, GetCallerRequest, GetStatsRequest, ListActivityRequest, diagnose_response::Check,
};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use super::{
    paging::{Limit, pages},
    tasks::task_id,
};
use crate::{
    exit::{self, Exit},
    files, notes,
    server::{self, Address},
    session::{Need, Session, Target},
    terminal::{self, Printer, format, to_json},
};

#[derive(Args, Debug)]
pub struct Activity {
    /// Only this task's
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

impl Activity {
    pub async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let task_id = task_id(&session.client, self.task.unwrap_or_default()).await?;
        let request = ListActivityRequest { task_id, page_size: self.limit.page_size(), ..Default::default() };
        self.limit.print(printer, pages!(session.client.tasks(), list_activity, request, activities)).await
    }
}

#[derive(Args, Debug)]
pub struct Stats {
    /// How many days to list
    #[arg(long, value_name = "N", default_value_t = 30)]
    days: i32,
}

impl Stats {
    pub async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let mut stats = session.client.tasks().get_stats(GetStatsRequest { days: self.days }).await?.into_inner();
        printer.details(&stats)?;
        stats.days.retain(|day| day.succeeded + day.failed + day.cancelled > 0);
        if printer.json || stats.days.is_empty() {
            return Ok(());
        }
        terminal::print("")?;
        printer.list(&stats.days)
    }
}

pub async fn whoami(session: &Session, printer: Printer) -> anyhow::Result<()> {
    printer.details(session.client.system().get_caller(GetCallerRequest {}).await?.get_ref())
}

#[derive(Args, Debug)]
pub struct Doctor {
    /// The model to check when no server is running. Default: by which key is set
    #[arg(long, env = "LEGWORK_MODEL")]
    model: Option<String>,
}

impl Doctor {
    pub async fn execute(self, target: &Target, printer: Printer) -> anyhow::Result<()> {
        let need = Need::Everything(Box::new(server::Runs { model: self.model, ..server::Runs::idle() }));
        let diagnose = async |session: &Session| {
            let detail = match &session.server {
                Some(url) => format!("answers at {url}"),
                None => {
                    notes::await_vectors(&session.client).await?;
                    "none is running, so these are the settings that `legwork serve` would have here".into()
                }
            };
            let checks = session.client.system().diagnose(DiagnoseRequest {}).await?.into_inner().checks;
            Ok([Check { name: "server".into(), ok: true, detail }].into_iter().chain(checks).collect())
        };
        let failed = |error| vec![Check { name: "server".into(), ok: false, detail: exit::describe(&error) }];
        let checks: Vec<Check> = target.with(need, diagnose).await.unwrap_or_else(failed);

        let width = checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
        let line = |it: &Check| format!("{} {:width$}  {}\n", if it.ok { '✓' } else { '✗' }, it.name, it.detail);
        let text: String = checks.iter().map(line).collect();
        let failures = checks.iter().filter(|check| !check.ok).count();
        let printed = printer.value(&to_json(&DiagnoseResponse { checks })?, &text);
        if failures == 0 {
            printed
        } else {
            Err(Exit::Failed.because(format!("{} failed", format::count(failures, "check"))))
        }
    }
}

#[derive(Args, Debug)]
pub struct Health {
    /// HOST:PORT or a URL. Default: --url, or the server on the data folder
    address: Option<String>,
    /// Ask about one service, such as legwork.memory.v1.MemoryService. Default: the whole server
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Use TLS and trust exactly this certificate, whatever host it names
    #[arg(long, env = "LEGWORK_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// How long to wait for the answer
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = server::duration)]
    timeout: Duration,
}

impl Health {
    /// Every failure is exit code 1, the only one that Docker reads as unhealthy.
    pub async fn execute(self, target: &Target) -> anyhow::Result<()> {
        match tokio::time::timeout(self.timeout, self.status(target)).await {
            Ok(Ok(ServingStatus::Serving)) => Ok(terminal::print("SERVING")?),
            Ok(Ok(status)) => Err(Exit::Failed.because(format!("the server reports {}", status.as_str_name()))),
            Ok(Err(error)) if Exit::of(&error) == Exit::Unreachable => {
                Err(Exit::Failed.because(format!("{}; if it serves TLS, pass --tls-ca", exit::describe(&error))))
            }
            Ok(Err(error)) => Err(Exit::Failed.because(exit::describe(&error))),
            Err(_) => Err(Exit::Failed.because("the server did not answer in time")),
        }
    }

    async fn status(&self, target: &Target) -> anyhow::Result<ServingStatus> {
        let channel = match self.address.as_ref().or(target.url.as_ref()) {
            Some(address) => {
                let secure = self.tls_cert.is_some() || target.tls_ca().is_some();
                let scheme = if address.contains("://") {
                    ""
                } else if secure {
                    "https://"
                } else {
                    "http://"
                };
                let url = format!("{scheme}{address}");
                match self.tls_cert.as_ref().filter(|_| url.starts_with("https://")) {
                    Some(path) => Address { url, certificate: Some(files::read_text(path)?) }.channel()?,
                    None => grpc::channel(&url, target.tls_ca())?,
                }
            }
            None => {
                let absent = || anyhow::anyhow!("no server is running on the data folder; name an address");
                target.folder().server().ok_or_else(absent)?.channel()?
            }
        };
        let request = HealthCheckRequest { service: self.service.clone().unwrap_or_default() };
        Ok(HealthClient::new(channel).check(request).await?.into_inner().status())
    }
}
