//! Everything that a command prints or asks. Results go to stdout and the rest to stderr, always as plain text.

mod ask;
pub mod format;
mod printer;
mod views;

use std::io::{self, IsTerminal, Write};

pub use ask::{Answers, Confirm};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use legwork_common::text;
pub use printer::{Details, Listed, Printer, to_json};
pub use views::next_run;

/// Spells out what a terminal would act on.
pub fn harmless(text: &str) -> String {
    text::escape(&text.replace("\r\n", "\n"), |c| text::reorders(c) || c.is_control() && c != '\n' && c != '\t')
}

/// A line of the result.
pub fn print(text: impl AsRef<str>) -> io::Result<()> {
    let text = harmless(text.as_ref());
    writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text))
        .map_err(|error| io::Error::new(error.kind(), format!("cannot write to standard output: {error}")))
}

/// A line for the person at the terminal.
pub fn note(text: impl AsRef<str>) {
    show(Tone::Plain, &format!("{}\n", text.as_ref()));
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain = 0,
    Strong = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
}

/// Writes to stderr. Nobody reading it is no reason to stop.
pub fn show(tone: Tone, text: &str) {
    let text = harmless(text);
    let coloured = tone != Tone::Plain
        && io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let text = if coloured { format!("\x1b[{}m{text}\x1b[0m", tone as u8) } else { text };
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Drawn only on a terminal, and cleared when dropped.
pub fn progress_bar(label: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:30} {human_pos}/{human_len}, {eta} left");
    let style = style.expect("the template is valid");
    ProgressBar::new(total).with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}
