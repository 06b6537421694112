//! Starts the real `legwork` binary, with a cleared environment and every provider on the scripted server.

mod builder;
mod client;
mod launcher;
mod process;

use std::ops::Deref;

pub use builder::Builder;
pub use client::{ClientExt, task};
pub use launcher::{Launcher, Output, connect};
use legwork_proto::{
    client::Client,
    task::{CreateKeyRequest, CreateOwnerRequest},
};
pub use process::Process;

/// A running Legwork. It has the methods and fields of its [`Launcher`] (`model`, `cli`, `write`) and, with
/// [`ClientExt`] in scope, those of the admin's client (`run`, `events`).
pub struct Legwork {
    pub admin: Client,
    /// The task service, and the memory service too unless they are apart.
    pub server: Process,
    /// The memory service, if they are apart.
    pub memory_server: Option<Process>,
    // Last, so that the processes end before their folder and database go.
    launcher: Launcher,
}

impl Legwork {
    async fn start(mut launcher: Launcher, apart: bool) -> Self {
        let memory_server = if apart { Some(launcher.serve_memory().await) } else { None };
        let server = match &memory_server {
            Some(memory) => launcher.serve_task(memory.memory_url()).await,
            None => launcher.serve().await,
        };
        launcher.variables.insert("LEGWORK_URL".into(), server.url().into());
        Self { admin: launcher.admin_of(&server), server, memory_server, launcher }
    }

    /// The task service's address.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// The memory service's own address.
    pub fn memory_url(&self) -> &str {
        self.memory_server.as_ref().unwrap_or(&self.server).memory_url()
    }

    /// Kills the server if it is running, starts it on the same ports, and gives `admin` a new connection.
    pub async fn restart(&mut self) {
        self.server.restart().await;
        self.admin = self.admin_of(&self.server);
    }

    /// Starts another task service on the same PostgreSQL. Its client is [`Launcher::admin_of`].
    pub async fn replica(&self) -> Process {
        self.serve_task(self.memory_url()).await
    }

    /// Creates an owner and returns a client with its key.
    pub async fn owner(&self, id: &str) -> Client {
        self.with_key(&self.owner_key(id).await)
    }

    /// Creates an owner and returns the secret of its key.
    pub async fn owner_key(&self, id: &str) -> String {
        let mut owners = self.admin.owners();
        client::answer("CreateOwner", owners.create_owner(CreateOwnerRequest { id: id.into() })).await;
        let request = CreateKeyRequest { owner_id: id.into(), ..Default::default() };
        client::answer("CreateKey", owners.create_key(request)).await.secret
    }

    pub fn with_key(&self, key: &str) -> Client {
        connect(self.url(), key)
    }
}

impl Deref for Legwork {
    type Target = Launcher;

    fn deref(&self) -> &Launcher {
        &self.launcher
    }
}

impl ClientExt for Legwork {
    fn client(&self) -> &Client {
        &self.admin
    }
}
