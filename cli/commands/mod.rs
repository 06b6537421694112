//! The commands. Each group says what it needs, and is then an ordinary client of the API.

mod agents;
pub mod apply;
mod channels;
mod launch;
mod memory;
mod owners;
pub mod paging;
mod runs;
mod system;
mod tasks;
pub mod values;
mod warnings;

use clap::{CommandFactory, Subcommand};

use crate::{
    session::{Need, Target},
    terminal::Printer,
};

#[derive(Subcommand, Debug)]
pub enum Command {
    /// Run a task file once, now, and print its result
    Run(Box<crate::run::Run>),
    /// Start the services and the console
    Serve(Box<crate::server::Serve>),
    /// Create or update tasks from task files, with their schedules
    Apply(apply::Apply),
    /// Create, launch and manage tasks
    #[command(subcommand, alias = "task")]
    Tasks(Box<tasks::Tasks>),
    /// Watch, cancel, approve and export runs
    #[command(subcommand)]
    Runs(runs::Runs),
    /// Set agents' models, tools and budgets
    #[command(subcommand, alias = "agent")]
    Agents(Box<agents::Agents>),
    /// Add to, search and export what the agents remember
    #[command(subcommand)]
    Memory(Box<memory::Memory>),
    /// Manage where outcomes are sent
    #[command(subcommand, alias = "channel")]
    Channels(channels::Channels),
    /// Manage tenants, with the admin key
    #[command(subcommand, alias = "owner")]
    Owners(owners::Owners),
    /// Manage owners' keys, with the admin key
    #[command(subcommand, alias = "key")]
    Keys(owners::Keys),
    /// List what happened to tasks, newest first
    Activity(system::Activity),
    /// Count runs and what they cost
    Stats(system::Stats),
    /// Say whom the key acts as
    Whoami,
    /// Check the database, the memory service, the embedder, the model provider and the MCP servers
    Doctor(system::Doctor),
    /// Exit with 0 if a gRPC port reports SERVING. Needs no key
    Health(system::Health),
    /// Offer memory and tasks to an assistant, as an MCP server on standard input and output
    Mcp,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub async fn execute(self, target: &Target, printer: Printer) -> anyhow::Result<()> {
        macro_rules! call {
            ($command:expr, $need:expr) => {
                target.with($need, async |session| $command.execute(session, printer).await).await
            };
        }
        match self {
            Self::Run(run) => run.execute(target, printer).await,
            Self::Serve(serve) => serve.execute(&target.folder(), &target.setup, target.tls_ca()).await,
            Self::Apply(apply) => apply.execute(target, printer).await,
            Self::Tasks(tasks) => call!(tasks, tasks.need()),
            Self::Runs(runs) => runs.execute(target, printer).await,
            Self::Agents(agents) => call!(agents, agents.need()),
            Self::Memory(memory) => memory.execute(target, printer).await,
            Self::Channels(channels) => call!(channels, channels.need()),
            Self::Owners(owners) => call!(owners, owners.need()),
            Self::Keys(keys) => call!(keys, keys.need()),
            Self::Activity(activity) => call!(activity, Need::Records),
            Self::Stats(stats) => call!(stats, Need::Records),
            Self::Whoami => target.with(Need::Records, async |session| system::whoami(session, printer).await).await,
            Self::Doctor(doctor) => doctor.execute(target, printer).await,
            Self::Health(health) => health.execute(target).await,
            Self::Mcp => crate::mcp::serve(target.clone()).await,
            Self::Completions { shell } => {
                // Written to memory first, as the generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "legwork", &mut script);
                Ok(crate::terminal::print(String::from_utf8(script)?)?)
            }
        }
    }
}
