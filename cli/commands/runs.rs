//! `legwork runs`.

use std::{collections::BTreeSet, path::PathBuf};

use clap::{Args, Subcommand};
use futures::{StreamExt, TryStreamExt, stream};
use legwork_proto::{
    client::Client,
    task::{Approval, CancelRunRequest, ListRunsRequest, ResolveApprovalRequest, Run, run::State},
};

use super::{
    paging::{self, Limit, pages},
    tasks::task_id,
    values::choice,
};
use crate::{
    exit::Exit,
    run::{Directory, directory, outcome},
    server::Folder,
    session::{Need, Session, Target},
    terminal::{self, Answers, Confirm, Printer},
};

#[derive(Subcommand, Debug)]
pub enum Runs {
    /// List runs, newest first
    #[command(alias = "ls")]
    List {
        /// Only this task's
        #[arg(long, value_name = "ID")]
        task: Option<String>,
        /// Only those in this state
        #[arg(long, value_parser = choice("task.v1.Run.State"), ignore_case = true)]
        state: Option<i32>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a run with its output
    #[command(aliases = ["get", "view"])]
    Show { id: String },
    /// Replay and follow a run, and print its result. With --json, print one event a line
    Watch {
        id: String,
        /// Begin after the event with this sequence
        #[arg(long, value_name = "N", default_value_t = 0)]
        after: i64,
    },
    /// Wait for a run to end and print its result, or wait for several and list them
    Wait {
        #[arg(required_unless_present = "all", value_name = "ID")]
        ids: Vec<String>,
        /// Every run that has not ended
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Stop a run
    Cancel { id: String },
    /// Allow the tool call that a run is waiting with
    Approve {
        #[command(flatten)]
        call: Call,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Refuse the tool call that a run is waiting with
    Refuse {
        #[command(flatten)]
        call: Call,
        /// Why, for the model
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// List a run's files, or print one
    Artifacts {
        id: String,
        /// Such as output.md
        name: Option<String>,
    },
    /// Write a run's directory and print its path
    Export {
        id: String,
        /// Default: DATA_DIR/task/TASK_ID/TIMESTAMP
        #[arg(short = 'o', long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
}

#[derive(Args, Debug)]
pub struct Call {
    /// The run
    id: String,
    /// The approval, so that a later call is never taken for the one that you saw. Default: the one pending
    approval_id: Option<String>,
}

impl Runs {
    pub async fn execute(self, target: &Target, printer: Printer) -> anyhow::Result<()> {
        target.with(Need::Records, async |session| self.call(session, &target.folder(), printer).await).await
    }

    async fn call(self, session: &Session, folder: &Folder, printer: Printer) -> anyhow::Result<()> {
        let client = &session.client;
        match self {
            Self::List { task, state, limit } => {
                let request = ListRunsRequest {
                    task_id: task_id(client, task.unwrap_or_default()).await?,
                    state: state.unwrap_or_default(),
                    page_size: limit.page_size(),
                    ..Default::default()
                };
                limit.print(printer, pages!(client.runs(), list_runs, request, runs)).await
            }
            Self::Show { id } => printer.details(&outcome::get(client, &id).await?),
            Self::Watch { id, after } => {
                ending(session, &id).await?;
                outcome::watch(client, &id, after, printer).await
            }
            Self::Wait { ids, .. } if ids.len() == 1 => {
                let run = outcome::wait(client, ending(session, &ids[0]).await?).await?;
                outcome::print_result(&run, printer).and(outcome::verdict(&run))
            }
            Self::Wait { ids, all } => {
                let ids = if all { live(client).await? } else { ids };
                let runs = stream::iter(&ids).map(|id| ending(session, id)).buffered(32).try_collect().await?;
                outcome::wait_for_all(client, runs, printer).await
            }
            Self::Cancel { id } => {
                let run = client.runs().cancel_run(CancelRunRequest { id }).await?.into_inner();
                let done = if run.state().is_final() { "Cancelled" } else { "Asked the worker to stop" };
                printer.changed(&run, "", format!("{done} {}", run.id))
            }
            Self::Approve { call, confirm } => call.resolve(client, printer, Ok(confirm)).await,
            Self::Refuse { call, note } => call.resolve(client, printer, Err(note.unwrap_or_default())).await,
            Self::Artifacts { id, name: None } => printer.list(&directory::list(client, &id).await?),
            Self::Artifacts { id, name: Some(name) } => {
                Ok(terminal::print(String::from_utf8_lossy(&directory::read(client, &id, &name).await?))?)
            }
            Self::Export { id, output } => {
                let run = outcome::get(client, &id).await?;
                let directory = match output {
                    Some(path) => Directory::at(client, &run, &path),
                    None => Directory::in_folder(client, &run, folder)?,
                };
                directory.write().await?;
                let path = directory.path.display().to_string();
                printer.value(&serde_json::json!({ "path": path }), &path)
            }
        }
    }
}

/// Runs move between these states while they are listed, so some are looked at twice.
async fn live(client: &Client) -> anyhow::Result<Vec<String>> {
    let mut ids = BTreeSet::new();
    for state in [State::Queued, State::Running, State::Waiting, State::Queued, State::Running] {
        let request = ListRunsRequest { state: state.into(), ..Default::default() };
        ids.extend(paging::all(pages!(client.runs(), list_runs, request, runs)).await?.into_iter().map(|run| run.id));
    }
    Ok(ids.into_iter().collect())
}

/// The run, unless it would never end because nothing is there to work on it.
async fn ending(session: &Session, id: &str) -> anyhow::Result<Run> {
    let run = outcome::get(&session.client, id).await?;
    if session.server.is_none() && !run.state().is_final() {
        return Err(Exit::Unreachable
            .because(format!("run {id} has not ended, and no server is running; start `legwork serve`")));
    }
    Ok(run)
}

impl Call {
    /// `answer` is an approval, or a refusal with its note.
    async fn resolve(self, client: &Client, printer: Printer, answer: Result<Confirm, String>) -> anyhow::Result<()> {
        let pending = outcome::get(client, &self.id).await?.pending_approval;
        let approval_id = match (self.approval_id, &pending, &answer) {
            (Some(id), ..) => id,
            (None, None, _) => return Err(Exit::Refused.because(format!("run {} waits for no approval", self.id))),
            (None, Some(Approval { id, tool, arguments }), Ok(confirm)) => {
                if !confirm.yes && !Answers::possible() {
                    return Err(Exit::Invalid.because(format!(
                        "there is no terminal to ask at; to allow {tool} with {arguments}, run `legwork runs approve {} {id}`",
                        self.id
                    )));
                }
                confirm.that(format!("Allow {tool} with {arguments}?")).await?;
                id.clone()
            }
            (None, Some(pending), Err(_)) => pending.id.clone(),
        };
        let call = pending.filter(|pending| pending.id == approval_id);
        let call = call.map_or("the call".into(), |call| format!("{} with {}", call.tool, call.arguments));
        let (approve, note) = (answer.is_ok(), answer.err().unwrap_or_default());
        let request = ResolveApprovalRequest { run_id: self.id, approval_id, approve, note };
        let run = client.runs().resolve_approval(request).await?.into_inner();
        printer.changed(&run, "", format!("{} {call}", if approve { "Allowed" } else { "Refused" }))
    }
}
