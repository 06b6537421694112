//! Questions to the person at the terminal.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use clap::Args;
use tokio::sync::mpsc;

use super::{Tone, show};
use crate::exit::Exit;

/// The lines typed at the terminal. Nothing is read before the first question.
#[derive(Default)]
pub struct Answers(Option<mpsc::UnboundedReceiver<String>>);

impl Answers {
    pub fn possible() -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub async fn ask(&mut self, question: &str) {
        let lines = self.0.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            std::thread::spawn(move || {
                io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
            });
            receiver
        });
        // What was typed before the question is no answer to it.
        while let Ok(Some(_)) = tokio::time::timeout(Duration::from_millis(50), lines.recv()).await {}
        show(Tone::Strong, &format!("{question} "));
    }

    /// Empty at the end of input.
    pub async fn next(&mut self) -> String {
        let Some(lines) = &mut self.0 else { return String::new() };
        lines.recv().await.unwrap_or_default().trim().to_owned()
    }

    pub fn is_yes(answer: &str) -> bool {
        answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")
    }
}

#[derive(Args, Debug)]
pub struct Confirm {
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
}

impl Confirm {
    /// Asks before something that cannot be undone, if there is a terminal to ask at.
    pub async fn that(&self, question: String) -> anyhow::Result<()> {
        if self.yes || !Answers::possible() {
            return Ok(());
        }
        let mut answers = Answers::default();
        answers.ask(&format!("{question} [y/N]")).await;
        if Answers::is_yes(&answers.next().await) {
            Ok(())
        } else {
            Err(Exit::Cancelled.because("nothing was changed"))
        }
    }
}
