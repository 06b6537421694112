//! How a command ends: its error message and its exit code.

use std::{error::Error, fmt, io};

use tonic::{Code, Status};

use crate::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    /// Also clap's code for a bad command line.
    Invalid = 2,
    NotFound = 3,
    Denied = 4,
    /// Refused as things stand: a task is already running, a name is taken, a limit is reached.
    Refused = 5,
    Unreachable = 6,
    Cancelled = 130,
}

#[derive(Debug)]
struct Stop(Exit, String);

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl Error for Stop {}

impl Exit {
    pub fn because(self, message: impl fmt::Display) -> anyhow::Error {
        Stop(self, format!("{message:#}")).into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        let of_cause = |cause: &(dyn Error + 'static)| match (cause.downcast_ref(), cause.downcast_ref::<Status>()) {
            (Some(Stop(exit, _)), _) => Some(*exit),
            (_, Some(status)) => Some(Self::of_status(status)),
            _ => None,
        };
        error.chain().find_map(of_cause).unwrap_or(Self::Failed)
    }

    fn of_status(status: &Status) -> Self {
        match status.code() {
            _ if is_transport(status) => Self::Unreachable,
            Code::InvalidArgument | Code::OutOfRange => Self::Invalid,
            Code::NotFound => Self::NotFound,
            Code::Unauthenticated | Code::PermissionDenied => Self::Denied,
            Code::FailedPrecondition | Code::AlreadyExists | Code::ResourceExhausted | Code::Aborted => Self::Refused,
            Code::Unavailable | Code::DeadlineExceeded => Self::Unreachable,
            _ => Self::Failed,
        }
    }
}

/// Whether the connection failed, as opposed to the server answering with an error.
pub fn is_transport(status: &Status) -> bool {
    status.source().is_some()
}

/// The error and its causes as one sentence, with a status as its message alone.
pub fn describe(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        match cause.downcast_ref::<Status>() {
            Some(status) if is_transport(status) => {
                parts.push(format!("the connection failed ({})", error.root_cause()));
                break;
            }
            Some(status) if status.message().is_empty() => parts.push(status.code().description().to_owned()),
            Some(status) => parts.push(status.message().to_owned()),
            None => parts.push(cause.to_string()),
        }
    }
    parts.dedup_by(|cause, outer| outer.contains(cause.as_str()));
    parts.join(": ")
}

/// Puts `line` at the very end of the output, below the error if there is one.
pub fn with_last_line(outcome: anyhow::Result<()>, line: Option<String>) -> anyhow::Result<()> {
    match (outcome, line) {
        (outcome, None) => outcome,
        (Err(error), Some(line)) if !is_closed_pipe(&error) => {
            Err(Exit::of(&error).because(format!("{}\n{line}", describe(&error))))
        }
        (outcome, Some(line)) => {
            terminal::note(line);
            outcome
        }
    }
}

/// Whoever read the output, such as `head`, has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints the error, if any, and returns the exit code.
pub fn report(outcome: anyhow::Result<()>) -> i32 {
    let Err(error) = outcome else { return 0 };
    if is_closed_pipe(&error) {
        return 0;
    }
    terminal::note(format!("error: {}", describe(&error)));
    Exit::of(&error) as i32
}
