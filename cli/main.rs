//! The `legwork` command.

mod commands;
mod exit;
mod files;
mod mcp;
mod notes;
mod run;
mod server;
mod session;
mod signals;
mod terminal;

use clap::{CommandFactory, FromArgMatches, Parser};
use legwork_common::telemetry;

use crate::{commands::Command, session::Target, terminal::Printer};

const EXAMPLES: &str = "Examples:
  legwork run task.md --notes notes/ --model offline   Run one task, with no server and no key
  legwork serve                                        Start the services and the console
  legwork apply tasks/                                 Create or update tasks, with their schedules
  legwork memory recall \"what changed in pricing?\"     Ask the agents' memory";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// What to log to stderr, such as `debug`. Default: `warn,legwork=info` for `serve`, else `error`
    #[arg(long, env = "LEGWORK_LOG", value_name = "FILTER", global = true, help_heading = "Output")]
    log: Option<String>,
    /// Log as `text`, or as one `json` object a line
    #[arg(long, env = "LEGWORK_LOG_FORMAT", value_name = "FORMAT", global = true, help_heading = "Output")]
    #[arg(default_value = "text", value_parser = ["text", "json"], hide_possible_values = true)]
    log_format: String,
    #[command(flatten)]
    target: Target,
}

impl Cli {
    async fn execute(self) -> anyhow::Result<()> {
        let is_server = matches!(self.command, Command::Serve(_));
        let log_filter = self.log.as_deref().unwrap_or(if is_server { "warn,legwork=info" } else { "error" });
        let settings = telemetry::Settings { log_filter, json_logs: self.log_format == "json", is_server };
        let _telemetry = telemetry::start(settings)?;
        self.command.execute(&self.target, Printer { json: self.json }).await
    }
}

#[tokio::main]
async fn main() {
    let matches = without_empty_variables(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let code = exit::report(cli.execute().await);
    // Dropping the runtime would wait for blocking work, such as a model that is still being downloaded.
    std::process::exit(code)
}

/// Compose files and CI systems pass on an unset variable as an empty one.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |name| std::env::var(name).is_ok_and(|value| value.trim().is_empty());
    let command = command.mut_args(|arg| {
        let empty = arg.get_env().map(ToOwned::to_owned).is_some_and(is_empty);
        if empty { arg.env(None) } else { arg.hide_env_values(true) }
    });
    command.mut_subcommands(without_empty_variables)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_flags_of_a_command_clash() {
        super::Cli::command().debug_assert();
    }
}
