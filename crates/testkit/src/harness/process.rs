//! One server process, and the ways to hurt it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::within;

/// Each listener's name on stdout, and the variable that places it.
const LISTENERS: [(&str, &str); 3] =
    [("task", "LEGWORK_LISTEN"), ("memory", "LEGWORK_MEMORY_LISTEN"), ("console", "LEGWORK_HTTP_LISTEN")];
const LOG_LINES_SHOWN: usize = 200;

pub(super) struct Recipe {
    binary: PathBuf,
    folder: PathBuf,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

impl Recipe {
    pub fn new(binary: &Path, folder: &Path, arguments: Vec<String>, mut variables: BTreeMap<String, String>) -> Self {
        for (_, variable) in LISTENERS {
            variables.entry(variable.to_owned()).or_insert_with(|| "127.0.0.1:0".to_owned());
        }
        Self { binary: binary.to_owned(), folder: folder.to_owned(), arguments, variables }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(&self.arguments).env_clear().envs(&self.variables).current_dir(&self.folder);
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

/// Killed when dropped. If the test is failing by then, its stderr is printed.
pub struct Process {
    recipe: Recipe,
    child: Option<Child>,
    urls: BTreeMap<String, String>,
    stderr: NamedTempFile,
}

impl Process {
    pub(super) async fn start(recipe: Recipe) -> Self {
        let stderr = tempfile::Builder::new().append(true).tempfile().expect("a temporary file");
        let mut process = Self { recipe, child: None, urls: BTreeMap::new(), stderr };
        process.restart().await;
        process
    }

    /// The task service's address.
    pub fn url(&self) -> &str {
        self.listener("task")
    }

    pub fn memory_url(&self) -> &str {
        self.listener("memory")
    }

    pub fn console_url(&self) -> &str {
        self.listener("console")
    }

    /// Its stderr so far, over all restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stderr.path()).unwrap_or_default()).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().and_then(Child::id).expect("a running process")
    }

    pub fn is_running(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    /// `kill -9`, returning when it is gone.
    pub async fn kill(&mut self) {
        if self.is_running() {
            self.signal(Signal::SIGKILL);
            self.exited().await;
        }
    }

    /// SIGTERM, returning when it has exited.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.exited().await
    }

    /// SIGSTOP
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    /// SIGCONT
    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).expect("a signal to our own child");
    }

    pub async fn exited(&mut self) -> ExitStatus {
        let child = self.child.as_mut().expect("a started process");
        within("legwork to exit", child.wait()).await.expect("an exit status")
    }

    /// Gives a flag this value from the next restart on.
    pub fn set_flag(&mut self, name: &str, value: impl ToString) {
        let arguments = &mut self.recipe.arguments;
        match arguments.iter().position(|argument| argument == name) {
            Some(at) => arguments[at + 1] = value.to_string(),
            None => arguments.extend([name.to_owned(), value.to_string()]),
        }
    }

    /// Gives a variable this value from the next restart on.
    pub fn set_env(&mut self, name: &str, value: impl ToString) {
        self.recipe.variables.insert(name.to_owned(), value.to_string());
    }

    /// Kills it if it is running, and starts it on the same ports.
    pub async fn restart(&mut self) {
        self.kill().await;
        // Another test's connection may be holding one of the old ports for a moment.
        let mut tries_left = if self.urls.is_empty() { 0 } else { 20 };
        while !within("legwork to be ready", self.spawn()).await {
            let status = self.exited().await;
            assert!(tries_left > 0, "legwork ended with {status} before it was ready");
            tries_left -= 1;
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        for (listener, variable) in LISTENERS {
            if let Some((_, address)) = self.urls.get(listener).and_then(|url| url.split_once("://")) {
                self.recipe.variables.insert(variable.to_owned(), address.to_owned());
            }
        }
    }

    /// Whether it became ready.
    async fn spawn(&mut self) -> bool {
        let stderr = self.stderr.as_file().try_clone().expect("a second handle on the log");
        let child = self.recipe.command().stdout(Stdio::piped()).stderr(stderr).spawn().expect("the legwork binary");
        let stdout = self.child.insert(child).stdout.as_mut().expect("a piped stdout");
        let mut lines = BufReader::new(stdout).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if line == "ready" {
                return true;
            }
            self.urls.extend(line.split_once(' ').map(|(listener, url)| (listener.to_owned(), url.to_owned())));
        }
        false
    }

    fn listener(&self, name: &str) -> &str {
        self.urls.get(name).unwrap_or_else(|| panic!("this process has no {name} listener"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // It must be gone before its folder and database are removed. An error means that it is.
            let _ = child.start_kill();
            while matches!(child.try_wait(), Ok(None)) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
            eprintln!("--- stderr of legwork {} ---\n{tail}", self.recipe.arguments.join(" "));
        }
    }
}
