//! The `legwork` command, through the real binary.

mod batch;
mod commands;
mod mcp;
mod memory;
mod run;
mod serve;
mod terminal;

use std::path::{Path, PathBuf};

use legwork_testkit::{Launcher, Output, within};
use nix::{sys::signal::kill, unistd::Pid};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr},
};

const TASK: &str = "---\ntitle: Prices\n---\nWhat changed?";

/// Runs a command whose arguments hold no spaces.
async fn cli(legwork: &Launcher, line: &str) -> Output {
    legwork.cli(&line.split(' ').collect::<Vec<_>>()).await
}

/// The one value that a command prints, such as an id.
async fn value(legwork: &Launcher, line: &str) -> String {
    cli(legwork, line).await.succeeded().trim().to_owned()
}

async fn json(legwork: &Launcher, line: &str) -> Value {
    serde_json::from_str(&value(legwork, &format!("{line} --json")).await).unwrap()
}

#[track_caller]
fn assert_fails(output: Output, code: i32, message: &str) {
    assert!(output.status.code() == Some(code) && output.stderr.contains(message), "{output:#?}");
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A command that is still running.
struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
    seen: String,
}

impl Running {
    fn start(legwork: &Launcher, line: &str) -> Self {
        let mut child = legwork.command(&line.split(' ').collect::<Vec<_>>()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, seen: String::new() }
    }

    async fn says(&mut self, text: &str) {
        while !self.seen.contains(text) {
            let read = within(text, self.stderr.read_line(&mut self.seen)).await.unwrap();
            assert!(read > 0, "it ended without saying {text:?}:\n{}", self.seen);
        }
    }

    fn signal(&self, signal: legwork_testkit::Signal) {
        kill(Pid::from_raw(self.child.id().unwrap() as i32), signal).unwrap();
    }

    async fn end(mut self) -> Output {
        let ending = async { tokio::join!(self.child.wait_with_output(), self.stderr.read_to_string(&mut self.seen)) };
        let output = within("the command to end", ending).await.0.unwrap();
        Output { status: output.status, stdout: String::from_utf8(output.stdout).unwrap(), stderr: self.seen }
    }
}
