//! `legwork memory`.

use std::{
    io::{self, BufWriter, IsTerminal},
    path::PathBuf,
};

use anyhow::Context;
use clap::{Args, Subcommand};
use legwork_proto::{
    client::Client,
    memory::{
        DeleteMemoryRequest, Finding, GetMemoryRequest, GetMemoryStatusRequest, ListMemoriesRequest,
        ListSourcesRequest, RecallRequest, ReplaceSourceRequest, RestoreMemoryRequest, RetractFindingsRequest,
        StoreFindingRequest,
    },
};
use prost_types::Timestamp;

use super::{
    paging::{Limit, pages},
    values::{self, choice},
};
use crate::{
    exit::Exit,
    files::Replacement,
    notes::{
        self, Notes,
        json_lines::{self, JsonLines},
    },
    server::Runs,
    session::{Need, Session, Target},
    terminal::{self, Confirm, Printer, format::count, note},
};

#[derive(Subcommand, Debug)]
pub enum Memory {
    /// Load Markdown, text or JSON Lines. Loading a note again replaces its old passages
    Import {
        /// Files, folders of notes, or `-` for JSON Lines on standard input
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    #[command(flatten)]
    Call(Box<Call>),
}

#[derive(Subcommand, Debug)]
pub enum Call {
    /// Store a finding and print its id
    Add(Add),
    /// Find the memories that best answer a question
    #[command(alias = "search")]
    Recall(Recall),
    /// List memories, newest first
    #[command(alias = "ls")]
    List {
        /// Only those in this state
        #[arg(long, value_parser = choice("memory.v1.Memory.State"), ignore_case = true)]
        state: Option<i32>,
        /// Only those from this source
        #[arg(long, value_parser = source)]
        source: Option<String>,
        /// Only those that this run stored
        #[arg(long, value_name = "ID")]
        run: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a memory and where it came from
    #[command(aliases = ["get", "view"])]
    Show {
        #[arg(value_parser = memory_id)]
        id: String,
    },
    /// Erase memories for good
    #[command(alias = "delete")]
    Forget {
        #[arg(value_name = "ID", value_parser = memory_id, required_unless_present = "source")]
        ids: Vec<String>,
        /// All that came from this source alone
        #[arg(long, value_parser = source, conflicts_with = "ids")]
        source: Option<String>,
        #[command(flatten)]
        confirm: Confirm,
    },
    /// Take what a run stored out of recall, reversibly
    Retract { run_id: String },
    /// Put a superseded, retracted or expired memory back into recall
    Restore {
        #[arg(value_parser = memory_id)]
        id: String,
    },
    /// Print every memory as JSON Lines, which `import` takes back
    Export {
        /// Write to this file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// List the sources that memories came from
    Sources(Limit),
    /// Say how much is stored and whether the embedder works
    Status,
}

#[derive(Args, Debug)]
pub struct Add {
    /// The finding, or `-` for standard input
    content: String,
    /// Default: the start of the content
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// A fact (the default), a method, or something that happened
    #[arg(long, value_parser = choice("memory.v1.Finding.Type"), ignore_case = true)]
    r#type: Option<i32>,
    /// Repeatable
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// From 0 to 1. Default: 0.6
    #[arg(long, value_name = "NUMBER")]
    importance: Option<f64>,
    /// Where it came from
    #[arg(long, value_parser = source)]
    source: Option<String>,
    /// When it happened or held: a date, or a time with an offset
    #[arg(long, value_name = "TIME", value_parser = values::proto_time)]
    event_time: Option<Timestamp>,
    /// When it leaves recall
    #[arg(long, value_name = "TIME", value_parser = values::proto_time)]
    expire_time: Option<Timestamp>,
    /// The memory that it replaces
    #[arg(long, value_name = "ID", value_parser = memory_id)]
    supersedes: Option<String>,
}

#[derive(Args, Debug)]
pub struct Recall {
    #[arg(required = true)]
    query: Vec<String>,
    /// The most to list, up to 100
    #[arg(short = 'L', long, value_name = "N", default_value_t = 10)]
    limit: i32,
    /// Only this type. Repeatable
    #[arg(long = "type", value_name = "TYPE", value_parser = choice("memory.v1.Finding.Type"), ignore_case = true)]
    types: Vec<i32>,
    /// Only those with this tag. Repeatable
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Only those from this source
    #[arg(long, value_parser = source)]
    source: Option<String>,
    /// Only those from this date or time on
    #[arg(long, value_name = "TIME", value_parser = values::proto_time)]
    since: Option<Timestamp>,
    /// Only those from before this date or time
    #[arg(long, value_name = "TIME", value_parser = values::proto_time)]
    before: Option<Timestamp>,
}

/// Also as a result cites it: `[#m_…]`.
fn memory_id(text: &str) -> Result<String, String> {
    Ok(text.trim().trim_matches(['[', '#', ']']).to_owned())
}

/// A note may be named by any path to it.
fn source(text: &str) -> Result<String, String> {
    let file = std::fs::canonicalize(text).ok().filter(|path| path.is_file());
    Ok(file.map_or_else(|| text.to_owned(), |path| path.display().to_string()))
}

impl Memory {
    pub async fn execute(self, target: &Target, printer: Printer) -> anyhow::Result<()> {
        match self {
            Self::Import { paths } => import(paths, target, printer).await,
            Self::Call(call) => target.with(call.need(), async |session| call.execute(session, printer).await).await,
        }
    }
}

async fn import(paths: Vec<PathBuf>, target: &Target, printer: Printer) -> anyhow::Result<()> {
    let (lists, notes): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| json_lines::is_named(path));
    let lists = lists.iter().map(|path| JsonLines::read(path)).collect::<anyhow::Result<Vec<_>>>()?;
    let notes = Notes::read(&notes, &[&target.folder().0])?;
    let import = async |session: &Session| {
        for list in &lists {
            list.check(&session.client).await?;
        }
        let mut imported = notes.import(&session.client).await?;
        for list in lists {
            list.import(&session.client, &mut imported).await?;
        }
        note(imported.to_string());
        notes::await_vectors(&session.client).await?;
        printer.value(&serde_json::to_value(imported)?, "")
    };
    target.with(Need::Everything(Box::new(Runs::idle())), import).await
}

impl Call {
    fn need(&self) -> Need {
        match self {
            Self::Add(_) => Need::Folder,
            Self::Recall(_) | Self::Status => Need::Search,
            _ => Need::Records,
        }
    }

    async fn execute(self, session: &Session, printer: Printer) -> anyhow::Result<()> {
        let client = &session.client;
        if session.server.is_none() && matches!(self.need(), Need::Search) {
            notes::await_vectors(client).await?;
        }
        let mut memory = client.memory();
        match self {
            Self::Add(add) => add.execute(client, printer).await,
            Self::Recall(recall) => recall.execute(client, printer).await,
            Self::List { state, source, run, limit } => {
                let request = ListMemoriesRequest {
                    page_size: limit.page_size(),
                    state: state.unwrap_or_default(),
                    source: source.unwrap_or_default(),
                    run_id: run.unwrap_or_default(),
                    ..Default::default()
                };
                limit.print(printer, pages!(memory, list_memories, request, memories)).await
            }
            Self::Show { id } => printer.details(memory.get_memory(GetMemoryRequest { id }).await?.get_ref()),
            Self::Forget { source: Some(source), confirm, .. } => {
                confirm.that(format!("Erase all that came from {source}, for good?")).await?;
                let erased =
                    memory.replace_source(ReplaceSourceRequest { source, findings: Vec::new() }).await?.into_inner();
                printer.changed(&erased, "", format!("Erased {}", count(erased.removed, "memory")))
            }
            Self::Forget { ids, confirm, .. } => {
                confirm.that(format!("Erase {} for good?", count(ids.len(), "memory"))).await?;
                for id in ids {
                    memory.delete_memory(DeleteMemoryRequest { id: id.clone() }).await?;
                    note(format!("Erased {id}"));
                }
                Ok(())
            }
            Self::Retract { run_id } => {
                let done = memory.retract_findings(RetractFindingsRequest { run_id }).await?.into_inner();
                let sentence = format!("Retracted {} and restored {}", count(done.retracted, "memory"), done.restored);
                printer.changed(&done, "", sentence)
            }
            Self::Restore { id } => {
                let restored = memory.restore_memory(RestoreMemoryRequest { id }).await?.into_inner();
                printer.changed(&restored, "", format!("Restored {}", restored.id))
            }
            Self::Export { output } => export(client, output).await,
            Self::Sources(limit) => {
                let request = ListSourcesRequest { page_size: limit.page_size(), ..Default::default() };
                limit.print(printer, pages!(memory, list_sources, request, sources)).await
            }
            Self::Status => printer.details(memory.get_memory_status(GetMemoryStatusRequest {}).await?.get_ref()),
        }
    }
}

async fn export(client: &Client, output: Option<PathBuf>) -> anyhow::Result<()> {
    let written = match output {
        None => json_lines::export(client, BufWriter::new(io::stdout())).await.context("cannot export")?,
        Some(path) => {
            // An earlier export stays whole unless this one is.
            let replacement = Replacement::begin(&path)?;
            let place = || format!("cannot export to {}", path.display());
            let written = json_lines::export(client, BufWriter::new(replacement.file())).await.with_context(place)?;
            replacement.file().sync_all().with_context(place)?;
            replacement.finish(&[])?;
            written
        }
    };
    note(format!("Exported {}", count(written, "memory")));
    Ok(())
}

impl Add {
    async fn execute(self, client: &Client, printer: Printer) -> anyhow::Result<()> {
        let content = match self.content.as_str() {
            "-" => values::file("-").map_err(|problem| Exit::Invalid.because(problem))?.trim().to_owned(),
            _ => self.content,
        };
        let finding = Finding {
            content,
            summary: self.summary.unwrap_or_default(),
            r#type: self.r#type.unwrap_or_default(),
            tags: self.tags,
            importance: self.importance,
            source: self.source.unwrap_or_default(),
            event_time: self.event_time,
            expire_time: self.expire_time,
            supersedes: self.supersedes.unwrap_or_default(),
        };
        let request = StoreFindingRequest { finding: Some(finding), ..Default::default() };
        let stored = client.memory().store_finding(request).await?.into_inner();
        let memory = stored.memory.unwrap_or_default();
        printer.changed(&memory, &memory.id, if stored.duplicate { "Already in memory" } else { "Stored" })
    }
}

impl Recall {
    async fn execute(self, client: &Client, printer: Printer) -> anyhow::Result<()> {
        let request = RecallRequest {
            query: self.query.join(" "),
            limit: self.limit,
            types: self.types,
            tags: self.tags,
            source: self.source.unwrap_or_default(),
            start_time: self.since,
            end_time: self.before,
            ..Default::default()
        };
        let response = client.memory().recall(request).await?.into_inner();
        if !response.notice.is_empty() {
            note(&response.notice);
        }
        if printer.json || response.hits.is_empty() || !io::stdout().is_terminal() {
            return printer.list(&response.hits);
        }
        // A table would cut off the very text that was asked for.
        for hit in response.hits {
            let memory = hit.memory.unwrap_or_default();
            let content = memory.content.replace('\n', "\n  ");
            let why = hit.reasons.join("; ");
            terminal::print(format!(
                "[#{}]  {:.3}  {}\n  {content}\n  ({why})\n\n",
                memory.id, hit.score, memory.source
            ))?;
        }
        Ok(())
    }
}
