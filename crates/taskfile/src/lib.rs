//! Task files, and the `when` that says at which times a task fires.

mod entry;
mod fields;
mod input;
mod layout;
mod timetable;

pub use fields::parse;
pub use layout::has_front_matter;
pub use timetable::{ScheduleError, Timetable};

/// A mistake in a task file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// From 1.
    pub line: usize,
    pub message: String,
}

impl ParseError {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// A user's text as an error shows it: quoted, escaped and short.
fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
