//! Starting runs, of one task or of many.

use clap::Args;
use futures::{StreamExt, stream};
use legwork_proto::{
    client::Client,
    task::{LaunchTaskRequest, RetryTaskRequest, Run},
};
use prost_types::Struct;

use crate::{
    exit::{self, Exit},
    run::outcome,
    terminal::{Printer, format::count, note},
};

const AT_ONCE: usize = 32;

#[derive(Args, Debug, Default)]
pub struct Start {
    /// Launch, follow the run and print its result. With several, wait for all and list them
    #[arg(short, long)]
    pub watch: bool,
    /// Makes the command safe to repeat
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub request_id: String,
}

#[derive(Clone)]
pub enum How {
    Launch { input: Option<Struct> },
    Retry { carry_feedback: bool },
}

impl Start {
    pub async fn one(self, client: &Client, printer: Printer, id: String, how: How) -> anyhow::Result<()> {
        let run = how.start(client, id, self.request_id).await?;
        if self.watch {
            note(format!("Launched {:?} as {}", run.task_title, run.id));
            return outcome::watch(client, &run.id, 0, printer).await;
        }
        let sentence = format!("Launched {:?}; follow it with `legwork runs watch {}`", run.task_title, run.id);
        printer.changed(&run, &run.id, sentence)
    }

    /// A task that is refused does not keep the others from starting.
    pub async fn many(self, client: &Client, printer: Printer, ids: Vec<String>, how: How) -> anyhow::Result<()> {
        let start = async |id: String| {
            let request_id =
                if self.request_id.is_empty() { String::new() } else { format!("{}/{id}", self.request_id) };
            how.clone().start(client, id.clone(), request_id).await.map_err(|error| error.context(id))
        };
        let (mut runs, mut refusals) = (Vec::new(), Vec::new());
        for outcome in stream::iter(ids).map(start).buffered(AT_ONCE).collect::<Vec<_>>().await {
            match outcome {
                Ok(run) => runs.push(run),
                Err(error) => {
                    note(format!("warning: {}", exit::describe(&error)));
                    refusals.push(Exit::of(&error));
                }
            }
        }
        let launched = format!("Launched {}", count(runs.len(), "run"));
        if self.watch {
            note(launched);
            outcome::wait_for_all(client, runs, printer).await?;
        } else {
            printer.list(&runs)?;
            note(format!("{launched}; `legwork runs wait --all` waits for them"));
        }
        match refusals.first() {
            Some(exit) => Err(exit.because(format!("{} did not start", count(refusals.len(), "task")))),
            None => Ok(()),
        }
    }
}

impl How {
    async fn start(self, client: &Client, id: String, request_id: String) -> anyhow::Result<Run> {
        let mut tasks = client.tasks();
        let run = match self {
            Self::Launch { input } => tasks.launch_task(LaunchTaskRequest { id, input, request_id }).await,
            Self::Retry { carry_feedback } => {
                tasks.retry_task(RetryTaskRequest { id, carry_feedback, request_id }).await
            }
        };
        Ok(run?.into_inner())
    }
}
