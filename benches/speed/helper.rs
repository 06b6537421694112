//! Child processes: those that answer a line with a line, and those that run to their end.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::Mutex,
};

/// Killed when dropped.
pub struct Helper {
    pub pid: u32,
    input: Mutex<ChildStdin>,
    output: Mutex<Lines<BufReader<ChildStdout>>>,
    _child: Child,
}

impl Helper {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        Ok(Self {
            pid: child.id().context("no process id")?,
            input: child.stdin.take().context("no stdin")?.into(),
            output: BufReader::new(child.stdout.take().context("no stdout")?).lines().into(),
            _child: child,
        })
    }

    pub async fn tell(&self, line: &str) -> Result<()> {
        Ok(self.input.lock().await.write_all(format!("{line}\n").as_bytes()).await?)
    }

    pub async fn hear(&self) -> Result<String> {
        self.output.lock().await.next_line().await?.context("a child process ended without answering")
    }

    pub async fn ask(&self, line: &str) -> Result<String> {
        self.tell(line).await?;
        self.hear().await
    }
}

/// The stdout of a command that must succeed.
pub async fn output(command: &mut Command) -> Result<String> {
    let name = command.as_std().get_program().display().to_string();
    let output = command.kill_on_drop(true).output().await.with_context(|| format!("cannot start {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
