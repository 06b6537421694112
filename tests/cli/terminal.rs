//! What the commands do at a real terminal.

use std::{
    fs::File,
    io::{Read, Write},
};

use legwork_testkit::{Launcher, Reply, eventually, legwork, within};
use nix::pty::{Winsize, openpty};
use tokio::{process::Child, sync::watch};

use crate::{assert_has, json, run::needing_approval, value};

const COLUMNS: u16 = 100;

struct Terminal {
    child: Child,
    keyboard: File,
    screen: watch::Receiver<Vec<u8>>,
}

impl Terminal {
    fn start(legwork: &Launcher, arguments: &[&str]) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let child = legwork.command(arguments).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let keyboard = File::from(pty.master);
        let (mut output, (shown, screen)) = (keyboard.try_clone().unwrap(), watch::channel(Vec::new()));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = output.read(&mut buffer) {
                shown.send_modify(|screen| screen.extend(&buffer[..read]));
            }
        });
        Self { child, keyboard, screen }
    }

    async fn shows(&self, text: &str) -> String {
        let screen = || String::from_utf8_lossy(&self.screen.borrow()).into_owned();
        eventually(text, async || Some(screen()).filter(|screen| screen.contains(text))).await
    }

    fn types(&mut self, line: &str) {
        writeln!(self.keyboard, "{line}").unwrap();
    }

    async fn exit_code(&mut self) -> Option<i32> {
        within("the command to end", self.child.wait()).await.unwrap().code()
    }
}

#[tokio::test]
async fn an_approval_is_asked_with_its_arguments_and_only_a_fresh_yes_allows_it() {
    let (legwork, pager) = needing_approval().await;
    for (answer, result, calls) in [("not at night", "not at night", 0), ("y", "Paged", 1)] {
        let mut terminal = Terminal::start(&legwork, &["run", "task.md"]);
        terminal.types("yes");
        assert_has(&terminal.shows("Allow it?").await, r#"{"team":"storage"}"#);
        terminal.types(answer);
        assert_eq!(terminal.exit_code().await, Some(0));
        assert_has(json(&legwork, "runs list").await[0]["output"].as_str().unwrap(), result);
        assert_eq!(pager.calls("page").len(), calls);
    }
}

#[tokio::test]
async fn a_table_has_a_header_and_fits_and_deleting_asks_first() {
    let legwork = legwork!().replies([Reply::complete("Done")]).start().await;
    let id = value(&legwork, &format!("tasks create -t {} -b Go", "固".repeat(200))).await;

    let screen = Terminal::start(&legwork, &["tasks", "list"]).shows("…").await;
    let lines: Vec<_> = screen.lines().collect();
    assert!(lines[0].starts_with("ID") && lines[1].starts_with(&id), "{screen}");
    assert!(lines[1].chars().count() + lines[1].matches('固').count() <= COLUMNS.into(), "{screen}");

    for (answer, code, left) in [("", 130, 1), ("y", 0, 0)] {
        let mut terminal = Terminal::start(&legwork, &["tasks", "delete", &id]);
        terminal.shows("[y/N]").await;
        terminal.types(answer);
        assert_eq!(terminal.exit_code().await, Some(code));
        assert_eq!(json(&legwork, "tasks list").await.as_array().unwrap().len(), left);
    }
}
