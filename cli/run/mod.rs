//! `legwork run`, and what other commands share with it to follow a run.

mod attend;
pub mod directory;
mod events;
pub mod outcome;
mod progress;

use std::{path::PathBuf, time::Duration};

use clap::Args;
pub use directory::Directory;
pub use events::Events;
use legwork_proto::{
    client::Client,
    memory::RetractFindingsRequest,
    task::{
        self, CreateTaskRequest, GetAgentRequest, ListDeliveriesRequest, Schedule, Task, delivery, failure::Reason,
        schedule::Status,
    },
};
use tokio::{sync::Notify, time::Instant};

use crate::{
    commands::apply::{TaskFile, local_zone},
    exit::{self, Exit},
    notes::{self, Notes},
    server::{Network, Runs},
    session::{Need, Session, Target},
    signals::Signals,
    terminal::{Printer, note},
};

const DELIVERY_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Args, Debug)]
#[command(mut_args = hide_network)]
pub struct Run {
    /// A task file, or `-` for standard input. Its schedule is left out
    file: PathBuf,
    /// Load this folder's Markdown and text files into memory first. Repeatable
    #[arg(long, value_name = "DIR")]
    notes: Vec<PathBuf>,
    #[command(flatten)]
    runs: Runs,
    #[command(flatten)]
    _network: Network,
}

/// They are accepted, so that one set of flags serves `serve` and `run`, but a run takes free ports.
fn hide_network(arg: clap::Arg) -> clap::Arg {
    let network = arg.get_help_heading() == Some("Network");
    if network { arg.hide(true) } else { arg }
}

impl Run {
    pub async fn execute(self, target: &Target, printer: Printer) -> anyhow::Result<()> {
        let task = self.task()?;
        let notes = Notes::read(&self.notes, &[&self.file, &target.folder().0])?;
        let mut signals = Signals::new()?;
        let session = signals.unless_stopped(target.open(Need::Everything(Box::new(self.runs.clone())))).await?;
        let mut directory = None;
        let outcome = async {
            signals.unless_stopped(prepare(&session, notes)).await?;
            let client = &session.client;
            // Not interrupted: a run whose launch was cut off could not be cancelled.
            let run = launch(client, task.clone()).await?;
            let directory = directory.insert(Directory::in_folder(client, &run, &target.folder()));
            let run = follow(client, &run, directory, &mut signals).await?;
            let printed = outcome::print_result(&run, printer);
            if let Err(error) = signals.unless_stopped(settle(&session, &task, &run)).await {
                note(format!("warning: {}", exit::describe(&error)));
            }
            outcome::verdict(&run).and(printed)
        }
        .await;
        let closed = signals.unless_stopped(session.close()).await;
        let last_line = directory.map(|directory| match directory {
            Ok(directory) => format!("Run directory: {}", directory.path.display()),
            Err(error) => format!("warning: no run directory was written: {}", exit::describe(&error)),
        });
        exit::with_last_line(outcome.and(closed), last_line)
    }

    /// A fresh task that fires only now.
    fn task(&self) -> anyhow::Result<Task> {
        let mut task = TaskFile::read(&self.file)?.task;
        let schedule = task.schedule.unwrap_or_default();
        if schedule.status() == Status::Disabled {
            let file = self.file.display();
            return Err(
                Exit::Refused.because(format!("{file} has `status: disabled`; make it `paused` to run it by hand"))
            );
        }
        let time_zone = if schedule.time_zone.is_empty() { local_zone() } else { schedule.time_zone };
        task.schedule = Some(Schedule { time_zone, ..Schedule::default() });
        if let Some(model) = self.runs.model.as_ref().filter(|model| task.model.is_empty() || !is_default(model)) {
            task.model.clone_from(model);
        }
        Ok(task)
    }
}

/// The variable is a default, as it is for a server, so a file's or an agent's own model goes before it.
fn is_default(model: &str) -> bool {
    std::env::var("LEGWORK_MODEL").is_ok_and(|default| default == model)
}

async fn prepare(session: &Session, notes: Notes) -> anyhow::Result<()> {
    if let Some(url) = &session.server {
        note(format!("Using the server at {url}, with its own settings"));
    }
    let has_notes = notes.were_named();
    if has_notes {
        note(notes.import(&session.client).await?.to_string());
    }
    if has_notes || session.server.is_none() {
        notes::await_vectors(&session.client).await?;
    }
    Ok(())
}

async fn launch(client: &Client, mut task: Task) -> anyhow::Result<task::Run> {
    if !task.agent_id.is_empty() && is_default(&task.model) {
        let agent = client.agents().get_agent(GetAgentRequest { id: task.agent_id.clone() }).await?.into_inner();
        if agent.overrides.iter().any(|field| field == "model") {
            task.model.clear();
        }
    }
    let request = CreateTaskRequest { task: Some(task), launch: true, ..Default::default() };
    let task = client.tasks().create_task(request).await?.into_inner();
    let run = outcome::get(client, &task.latest_run_id).await?;
    note(format!("Running {:?} on {} as {}", task.title, run.model, run.id));
    Ok(run)
}

/// Returns the ended run. A directory that cannot be written becomes the error, and never costs the result.
async fn follow(
    client: &Client,
    run: &task::Run,
    directory: &mut anyhow::Result<Directory>,
    signals: &mut Signals,
) -> anyhow::Result<task::Run> {
    let changed = Notify::new();
    let writing = async {
        match &directory {
            Ok(directory) => directory.keep_current(&changed).await,
            Err(_) => std::future::pending().await,
        }
    };
    tokio::select! {
        attended = attend::attend(client, &run.id, signals, &changed) => attended?,
        never = writing => match never {},
    }
    if let Ok(written) = directory
        && let Err(error) = written.write().await
    {
        *directory = Err(error);
    }
    outcome::get(client, &run.id).await
}

/// Sees through what follows a run, as services that stop with this command would leave it until their next start.
async fn settle(session: &Session, task: &Task, run: &task::Run) -> anyhow::Result<()> {
    let client = &session.client;
    if session.server.is_none() && run.failure.as_ref().is_some_and(|it| it.reason() == Reason::ReviewRejected) {
        client.memory().retract_findings(RetractFindingsRequest { run_id: run.id.clone() }).await?;
    }
    if task.session_id.is_empty() {
        return Ok(());
    }
    let deadline = Instant::now() + DELIVERY_PATIENCE;
    let deliveries = loop {
        let request = ListDeliveriesRequest { run_id: run.id.clone(), page_size: 500, ..Default::default() };
        let deliveries = client.channels().list_deliveries(request).await?.into_inner().deliveries;
        if Instant::now() > deadline || deliveries.iter().all(|it| it.state() != delivery::State::Pending) {
            break deliveries;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    let channel = &task.session_id;
    note(match deliveries.iter().find(|it| it.state() != delivery::State::Delivered) {
        None if deliveries.is_empty() => format!("warning: nothing was sent to the channel {channel:?}"),
        None => format!("Delivered to {channel}"),
        Some(it) if it.state() == delivery::State::Failed => format!("warning: not delivered: {}", it.last_error),
        Some(it) => format!(
            "warning: not yet delivered to {channel}; it is tried again while `legwork serve` runs. {}",
            it.last_error
        ),
    });
    Ok(())
}
