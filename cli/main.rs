//! The `legwork` command.

mod files;
mod server;
mod signals;

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[arg(long, env = "LEGWORK_DATA_DIR", default_value = ".legwork", global = true)]
    data_dir: PathBuf,
    #[arg(long, env = "LEGWORK_TLS_CA", global = true)]
    tls_ca: Option<PathBuf>,
    #[arg(long, env = "LEGWORK_LOG", default_value = "warn,legwork=info", global = true)]
    log: String,
    #[command(flatten)]
    storage: server::Storage,
}

#[derive(Subcommand)]
enum Command {
    Serve(server::Serve),
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&Cli::command().get_matches()).unwrap_or_else(|error| error.exit());
    legwork_common::telemetry::init(&cli.log);
    let Command::Serve(serve) = cli.command;
    match serve.execute(&server::Folder(cli.data_dir), &cli.storage, cli.tls_ca.as_deref()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
