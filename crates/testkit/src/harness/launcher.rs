//! One installation of Legwork: its folder, database and environment, and the commands run in it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use legwork_common::{grpc, secret, secret::ExposeSecret};
use legwork_proto::client::Client;
use tempfile::TempDir;
use tokio::process::Command;

use super::process::{Process, Recipe};
use crate::{Database, ModelServer, within};

pub struct Launcher {
    pub model: ModelServer,
    pub database: Database,
    /// The whole environment of what is started from now on.
    pub variables: BTreeMap<String, String>,
    pub(super) flags: Vec<String>,
    pub(super) binary: PathBuf,
    pub(super) folder: TempDir,
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs `command` to its end.
    pub async fn of(command: &mut Command) -> Self {
        let output = within("a command to end", command.output()).await.expect("a command that starts");
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Self { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Its stdout, if it succeeded.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert!(self.status.success(), "the command failed with {}:\n{}", self.status, self.stderr);
        self.stdout
    }

    /// Its stderr, if it failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.status.success(), "the command succeeded:\n{}", self.stdout);
        self.stderr
    }
}

impl Launcher {
    /// The working directory of every command.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Where the services' tables are.
    pub fn location(&self) -> legwork_common::db::Location {
        match self.database.url() {
            Some(_) => self.database.location(),
            None => legwork_common::db::Location::Folder(self.data_dir()),
        }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder().join("data")
    }

    /// Writes a file under [`Self::folder`], with the folders that lead to it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder().join(name);
        fs::create_dir_all(path.parent().expect("a file's folder")).expect("a new folder");
        fs::write(&path, content).expect("a written file");
        path
    }

    /// `legwork ARGUMENTS`, to be adjusted or spawned. It is killed when dropped.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.recipe(arguments).command();
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs `legwork ARGUMENTS` to its end.
    pub async fn cli(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments)).await
    }

    /// Starts `legwork serve`.
    pub async fn serve(&self) -> Process {
        self.start(&["serve"], &self.flags, None).await
    }

    /// Starts `legwork serve task`. More than one at a time needs PostgreSQL.
    pub async fn serve_task(&self, memory_url: &str) -> Process {
        self.start(&["serve", "task"], &self.flags, Some(memory_url)).await
    }

    /// Starts `legwork serve memory`. More than one at a time needs PostgreSQL.
    pub async fn serve_memory(&self) -> Process {
        self.start(&["serve", "memory"], &[], None).await
    }

    /// There is one once a server has started.
    pub fn admin_key(&self) -> String {
        self.secret("LEGWORK_ADMIN_KEY", "admin.key")
    }

    pub fn service_token(&self) -> String {
        self.secret("LEGWORK_SERVICE_TOKEN", "service.token")
    }

    /// The admin's client of that process's task service.
    pub fn admin_of(&self, process: &Process) -> Client {
        connect(process.url(), &self.admin_key())
    }

    fn secret(&self, variable: &str, file: &str) -> String {
        let read = || secret::read(&self.data_dir().join(file)).expect("a secret file").expose_secret().to_owned();
        self.variables.get(variable).cloned().unwrap_or_else(read)
    }

    async fn start(&self, command: &[&str], flags: &[String], memory_url: Option<&str>) -> Process {
        let mut recipe = self.recipe(command);
        recipe.arguments.extend_from_slice(flags);
        recipe.variables.extend(memory_url.map(|url| ("LEGWORK_MEMORY_URL".to_owned(), url.to_owned())));
        Process::start(recipe).await
    }

    fn recipe(&self, arguments: &[&str]) -> Recipe {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Recipe::new(&self.binary, self.folder(), arguments, self.variables.clone())
    }
}

/// A client with a connection of its own.
pub fn connect(url: &str, key: &str) -> Client {
    Client::new(grpc::channel(url, None).expect("a valid address"), key).expect("a key that fits a header")
}
