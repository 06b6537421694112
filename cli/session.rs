//! Reaching the API: at a given address, at the server that runs on the data folder, or in this process.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use clap::Args;
use legwork_common::{
    db::Location,
    grpc,
    http::is_loopback,
    secret::{self, ExposeSecret, SecretString},
};
use legwork_proto::{client::Client, task::GetCallerRequest};
use tonic::transport::Channel;

use crate::{
    exit::{self, Exit},
    server::{ADMIN_KEY_VARIABLE, DEFAULT_LISTEN, Folder, Local, Runs, Setup},
    terminal::note,
};

const KEY_VARIABLE: &str = "LEGWORK_API_KEY";
const FIRST_ANSWER: Duration = Duration::from_secs(15);

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Server")]
pub struct Target {
    /// The folder for databases, keys and run directories
    #[arg(long, env = "LEGWORK_DATA_DIR", value_name = "DIR", default_value = ".legwork", global = true)]
    data_dir: PathBuf,
    /// The task service, with its key in LEGWORK_API_KEY. Default: the one on the data folder
    #[arg(long, env = "LEGWORK_URL", global = true)]
    pub url: Option<String>,
    /// Trust this PEM certificate authority for https addresses, in place of the system's
    #[arg(long, env = "LEGWORK_TLS_CA", value_name = "FILE", global = true)]
    tls_ca: Option<PathBuf>,
    #[command(flatten)]
    pub setup: Setup,
}

/// What a command needs, which decides what it starts when no server is running.
pub enum Need {
    /// A server that outlives the command.
    Server,
    /// Data that exists already.
    Records,
    /// Data that exists already, and the embedder.
    Search,
    /// A data folder, made if need be.
    Folder,
    /// A data folder, the embedder, and a task service with these settings.
    Everything(Box<Runs>),
}

pub struct Session {
    pub client: Client,
    /// `None` when the services run in this process.
    pub server: Option<String>,
    local: Option<Local>,
}

impl Session {
    pub async fn close(self) -> anyhow::Result<()> {
        drop(self.client);
        match self.local {
            Some(local) => local.stop().await,
            None => Ok(()),
        }
    }
}

impl Target {
    pub fn folder(&self) -> Folder {
        Folder(self.data_dir.clone())
    }

    pub fn tls_ca(&self) -> Option<&Path> {
        self.tls_ca.as_deref()
    }

    /// Does `work` in a session, and stops what was started for it.
    pub async fn with<T>(
        &self,
        need: Need,
        work: impl AsyncFnOnce(&Session) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let session = self.open(need).await?;
        let outcome = work(&session).await;
        let closed = session.close().await;
        outcome.and_then(|value| closed.map(|()| value))
    }

    pub async fn open(&self, need: Need) -> anyhow::Result<Session> {
        if let Some(url) = &self.url {
            let channel = grpc::channel(url, self.tls_ca()).map_err(|error| Exit::Invalid.because(error))?;
            return self.join(url, channel, is_loopback(url)).await;
        }
        let folder = self.folder();
        let mut waiting = false;
        loop {
            if let Some(address) = folder.server() {
                return self.join(&address.url, address.channel()?, true).await;
            }
            let has_data = !matches!(self.setup.database(&folder)?, Location::Folder(_)) || folder.has_data();
            // A key that this folder cannot have made is for a server, such as the one that Compose publishes.
            if !has_data && secret::from_env(KEY_VARIABLE)?.is_some() && secret::from_env(ADMIN_KEY_VARIABLE)?.is_none()
            {
                let url = format!("http://{DEFAULT_LISTEN}");
                return self.join(&url, grpc::channel(&url, None)?, true).await;
            }
            if let Some(local) = self.start(&need, has_data).await? {
                let client = self.client(local.channel.clone(), true)?;
                return Ok(Session { client, server: None, local: Some(local) });
            }
            if !std::mem::replace(&mut waiting, true) {
                note(format!("Waiting for another legwork command that is using {} …", self.data_dir.display()));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// `None` while another command has the folder.
    async fn start(&self, need: &Need, has_data: bool) -> anyhow::Result<Option<Local>> {
        let folder = self.data_dir.display();
        let without_embedder = Setup { embedder: "none".into(), ..self.setup.clone() };
        let (setup, runs) = match need {
            Need::Server => Err(Exit::Unreachable.because(format!(
                "no server is running on {folder}; start one with `legwork serve`, or name one with --url. \
                 `legwork run FILE` needs none"
            )))?,
            Need::Records | Need::Search if !has_data => Err(Exit::Unreachable.because(format!(
                "{folder} holds no data and no server is running on it; \
                 choose another --data-dir, name a server with --url, or start one with `legwork serve`"
            )))?,
            Need::Records | Need::Folder => (&without_embedder, &Runs::idle()),
            Need::Search => (&self.setup, &Runs::idle()),
            Need::Everything(runs) => (&self.setup, runs.as_ref()),
        };
        Local::start(&self.folder(), setup, runs).await
    }

    /// Makes a first call, so that a wrong address or key is explained in one place.
    async fn join(&self, url: &str, channel: Channel, same_machine: bool) -> anyhow::Result<Session> {
        let client = self.client(channel, same_machine)?;
        let unreachable = |cause: String| {
            Exit::Unreachable.because(format!(
                "cannot reach Legwork at {url}: {cause}; check that it is running there, and that https and \
                 --tls-ca match how it serves"
            ))
        };
        match tokio::time::timeout(FIRST_ANSWER, client.system().get_caller(GetCallerRequest {})).await {
            Ok(Ok(_)) => Ok(Session { client, server: Some(url.to_owned()), local: None }),
            Ok(Err(status)) if exit::is_transport(&status) => Err(unreachable(exit::describe(&status.into()))),
            Ok(Err(status)) if status.code() == tonic::Code::Unauthenticated => {
                Err(status).context(format!("{url} refused the key (set {KEY_VARIABLE} to one of its keys)"))
            }
            Ok(Err(status)) => Err(status).context(format!("{url} did not answer as Legwork's task service does")),
            Err(_) => Err(unreachable("it does not answer".into())),
        }
    }

    fn client(&self, channel: Channel, same_machine: bool) -> anyhow::Result<Client> {
        Client::new(channel, self.key(same_machine)?.expose_secret())
            .map_err(|_| Exit::Denied.because("the key holds characters that no key has; copy it again"))
    }

    /// The folder's admin key is never sent to another machine.
    fn key(&self, same_machine: bool) -> anyhow::Result<SecretString> {
        for variable in [KEY_VARIABLE, ADMIN_KEY_VARIABLE] {
            if let Some(key) = secret::from_env(variable)? {
                return Ok(key);
            }
        }
        let path = self.folder().admin_key_path();
        if !same_machine || !path.exists() {
            return Err(
                Exit::Denied.because(format!("set {KEY_VARIABLE} (or {KEY_VARIABLE}_FILE) to a key of that server"))
            );
        }
        secret::read(&path)
    }
}
