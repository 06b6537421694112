//! `legwork tasks`.

use clap::{Args, Subcommand};
use futures::future::try_join_all;
use legwork_proto::{
    client::Client,
    task::{
        CreateTaskRequest, DeleteTaskRequest, GetTaskRequest, ListTasksRequest, Review, Schedule, Task,
        UpdateTaskRequest, run::State, schedule::Status,
    },
};
use prost_types::Struct;

use super::{
    apply::local_zone,
    launch::{How, Start},
    paging::{self, Limit, pages},
    values::{self, Changed, choice},
    warnings,
};
use crate::{
    exit::Exit,
    run::outcome,
    session::{Need, Session},
    terminal::{Confirm, Printer, next_run, note},
};

#[derive(Subcommand, Debug)]
pub enum Tasks {
    /// List tasks, newest first
    #[command(alias = "ls")]
    List {
        /// Only those whose latest run is in this state
        #[arg(long, value_parser = choice("task.v1.Run.State"), ignore_case = true)]
        state: Option<i32>,
        /// Only this agent's
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// Only those of this priority
        #[arg(long, value_parser = choice("task.v1.Task.Priority"), ignore_case = true)]
        priority: Option<i32>,
        /// Only this task's children
        #[arg(long, value_name = "ID")]
        parent: Option<String>,
        /// Only those whose title contains this
        #[arg(short = 'S', long, value_name = "TEXT")]
        search: Option<String>,
        /// Only those that will fire, soonest first
        #[arg(long)]
        scheduled: bool,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a task
    #[command(aliases = ["get", "view"])]
    Show { id: String },
    /// Create a task and print its id
    #[command(mut_arg("title", |title| title.required(true)))]
    Create {
        #[command(flatten)]
        fields: Fields,
        /// Also start a run
        #[arg(long)]
        launch: bool,
        #[command(flatten)]
        start: Start,
    },
    /// Change the fields that flags name
    #[command(alias = "edit")]
    Update {
        id: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Delete a task with its runs. Its findings stay in memory
    Delete {
        id: String,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Start a run and print its id, or start one for each of several tasks and list them
    Launch {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// A JSON object, or @FILE, in place of the task's input for this run
        #[arg(long, value_name = "JSON", value_parser = values::object)]
        input: Option<Struct>,
        #[command(flatten)]
        start: Start,
    },
    /// Start a run with the input of the last one, and print its id
    Retry {
        #[arg(required_unless_present = "failed", value_name = "ID")]
        ids: Vec<String>,
        /// Every task whose latest run failed
        #[arg(long, conflicts_with = "ids")]
        failed: bool,
        /// With --failed, only those whose title contains this
        #[arg(short = 'S', long, value_name = "TEXT", conflicts_with = "ids")]
        search: Option<String>,
        /// Show the model how the last run failed, with its draft and the reviewer's feedback
        #[arg(long)]
        carry_feedback: bool,
        #[command(flatten)]
        start: Start,
    },
    /// Stop a task's schedule. It can still be launched by hand
    Pause { id: String },
    /// Let a paused or disabled task fire again
    Resume { id: String },
}

#[derive(Args, Debug, Default)]
pub struct Fields {
    /// Up to 200 characters
    #[arg(short, long)]
    title: Option<String>,
    /// What the task is for
    #[arg(short, long, value_name = "TEXT")]
    description: Option<String>,
    /// What to do
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the body from a file, or `-` for standard input
    #[arg(short = 'F', long, value_name = "FILE", value_parser = values::file, conflicts_with = "body")]
    body_file: Option<String>,
    /// The agent that does it. Default: research
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// PROVIDER/NAME, in place of the agent's model
    #[arg(long)]
    model: Option<String>,
    /// Queued runs of higher priority start first
    #[arg(long, value_parser = choice("task.v1.Task.Priority"), ignore_case = true)]
    priority: Option<i32>,
    /// The task to group it under
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Data for the model: a JSON object, or @FILE
    #[arg(long, value_name = "JSON", value_parser = values::object)]
    input: Option<Struct>,
    /// Data for you, which the model never sees: a JSON object, or @FILE
    #[arg(long, value_name = "JSON", value_parser = values::object)]
    metadata: Option<Struct>,
    /// Have a reviewer approve the output
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    review: Option<bool>,
    /// How many drafts the reviewer may see
    #[arg(long, value_name = "N")]
    max_rounds: Option<i32>,
    /// The reviewer's model
    #[arg(long, value_name = "MODEL")]
    review_model: Option<String>,
    /// Cron, @daily and the like, @manual, or one ISO time with an offset
    #[arg(long)]
    when: Option<String>,
    /// The IANA zone of the schedule. Default for a new task: this machine's
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// A paused task never fires; a disabled one refuses launches too
    #[arg(long, value_parser = choice("task.v1.Schedule.Status"), ignore_case = true)]
    status: Option<i32>,
    /// The channel that gets each run's outcome
    #[arg(long, value_name = "ID", alias = "session-id")]
    channel: Option<String>,
}

impl Fields {
    fn into_task(self, id: String) -> (Task, Changed) {
        let mut set = Changed::default();
        let task = Task {
            id,
            title: set.take("title", self.title),
            description: set.take("description", self.description),
            body: set.take("body", self.body.or(self.body_file)),
            agent_id: set.take("agent_id", self.agent),
            model: set.take("model", self.model),
            priority: set.take("priority", self.priority),
            parent_task_id: set.take("parent_task_id", self.parent),
            input: set.optional("input", self.input),
            metadata: set.optional("metadata", self.metadata),
            review: Some(Review {
                enabled: set.take("review.enabled", self.review),
                max_rounds: set.take("review.max_rounds", self.max_rounds),
                model: set.take("review.model", self.review_model),
            }),
            schedule: Some(Schedule {
                when: set.take("schedule.when", self.when),
                time_zone: set.take("schedule.time_zone", self.timezone),
                status: set.take("schedule.status", self.status),
                next_fire_time: None,
            }),
            session_id: set.take("session_id", self.channel),
            ..Task::default()
        };
        (task, set)
    }
}

impl Tasks {
    pub fn need(&self) -> Need {
        match self {
            Self::Create { launch: false, start: Start { watch: false, .. }, .. } => Need::Folder,
            Self::Create { .. } | Self::Launch { .. } | Self::Retry { .. } => Need::Server,
            _ => Need::Records,
        }
    }

    pub async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let client = &session.client;
        let status = |status: Status| Fields { status: Some(status.into()), ..Fields::default() };
        match self {
            Self::List { state, agent, priority, parent, search, scheduled, limit } => {
                let request = ListTasksRequest {
                    page_size: limit.page_size(),
                    state: state.unwrap_or_default(),
                    agent_id: agent.unwrap_or_default(),
                    priority: priority.unwrap_or_default(),
                    parent_task_id: parent.unwrap_or_default(),
                    title_contains: search.unwrap_or_default(),
                    scheduled,
                    ..Default::default()
                };
                limit.print(printer, pages!(client.tasks(), list_tasks, request, tasks)).await
            }
            Self::Show { id } => {
                let id = task_id(client, id).await?;
                printer.details(client.tasks().get_task(GetTaskRequest { id }).await?.get_ref())
            }
            Self::Create { mut fields, launch, start } => {
                fields.timezone.get_or_insert_with(local_zone);
                let request = CreateTaskRequest {
                    task: Some(fields.into_task(String::new()).0),
                    launch: launch || start.watch,
                    request_id: start.request_id,
                };
                let task = client.tasks().create_task(request).await?.into_inner();
                if start.watch {
                    note(saved("Created", &task));
                    return outcome::watch(client, &task.latest_run_id, 0, printer).await;
                }
                printer.changed(&task, &task.id, saved("Created", &task))?;
                warnings::about(session, &[task]).await
            }
            Self::Update { id, fields } => update(session, printer, id, fields, "Updated").await,
            Self::Pause { id } => update(session, printer, id, status(Status::Paused), "Paused").await,
            Self::Resume { id } => update(session, printer, id, status(Status::Enabled), "Resumed").await,
            Self::Delete { id, confirm } => {
                // Whoever names a run does not mean its task and all the other runs.
                let id = if id.starts_with("r_") { id } else { task_id(client, id).await? };
                let title = client.tasks().get_task(GetTaskRequest { id: id.clone() }).await?.into_inner().title;
                confirm.that(format!("Delete {title:?} with all its runs?")).await?;
                client.tasks().delete_task(DeleteTaskRequest { id }).await?;
                note(format!("Deleted {title:?}"));
                Ok(())
            }
            Self::Launch { ids, input, start } => start_named(client, printer, ids, start, How::Launch { input }).await,
            Self::Retry { ids, failed: false, carry_feedback, start, .. } => {
                start_named(client, printer, ids, start, How::Retry { carry_feedback }).await
            }
            Self::Retry { search, carry_feedback, start, .. } => {
                let (state, title_contains) = (State::Failed.into(), search.unwrap_or_default());
                let request = ListTasksRequest { state, title_contains, ..Default::default() };
                let failed = paging::all(pages!(client.tasks(), list_tasks, request, tasks)).await?;
                let ids = failed.into_iter().rev().map(|task| task.id).collect();
                start.many(client, printer, ids, How::Retry { carry_feedback }).await
            }
        }
    }
}

fn saved(verb: &str, task: &Task) -> String {
    let next = if warnings::fires(task) { format!("; next run {}", next_run(task)) } else { String::new() };
    format!("{verb} {:?}{next}", task.title)
}

async fn update(session: &Session, printer: Printer, id: String, fields: Fields, verb: &str) -> anyhow::Result<()> {
    let (task, changed) = fields.into_task(task_id(&session.client, id).await?);
    let request = UpdateTaskRequest { task: Some(task), update_mask: changed.into_mask()? };
    let task = session.client.tasks().update_task(request).await?.into_inner();
    printer.changed(&task, "", saved(verb, &task))?;
    warnings::about(session, &[task]).await
}

/// `name` is a task's id, the id of one of its runs, or a title that only one task has.
pub async fn task_id(client: &Client, name: String) -> anyhow::Result<String> {
    if name.starts_with("t_") || name.is_empty() {
        return Ok(name);
    }
    if name.starts_with("r_") {
        return Ok(outcome::get(client, &name).await?.task_id);
    }
    let request = ListTasksRequest { title_contains: name.clone(), ..Default::default() };
    let mut tasks = paging::all(pages!(client.tasks(), list_tasks, request, tasks)).await?;
    tasks.retain(|task| task.title == name);
    match tasks.len() {
        0 => Err(Exit::NotFound.because(format!("no task has the id or title {name:?}"))),
        1 => Ok(tasks.remove(0).id),
        many => Err(Exit::Invalid.because(format!("{many} tasks have the title {name:?}; name one by its id"))),
    }
}

async fn start_named(
    client: &Client,
    printer: Printer,
    names: Vec<String>,
    start: Start,
    how: How,
) -> anyhow::Result<()> {
    let mut ids = try_join_all(names.into_iter().map(|name| task_id(client, name))).await?;
    if ids.len() == 1 {
        start.one(client, printer, ids.remove(0), how).await
    } else {
        start.many(client, printer, ids, how).await
    }
}
