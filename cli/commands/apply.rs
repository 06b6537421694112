//! `legwork apply`, and reading a task file.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Context;
use clap::Args;
use legwork_proto::task::{ApplyTaskFileRequest, ListTasksRequest, Task, schedule::Status};
use legwork_taskfile::Timetable;

use super::{
    launch::{How, Start},
    paging::{self, pages},
    warnings,
};
use crate::{
    exit::Exit,
    files,
    session::{Need, Session, Target},
    terminal::{Printer, format::count, note},
};

#[derive(Args, Debug)]
pub struct Apply {
    /// Task files, folders of them, or `-` for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The IANA zone for files that name none. Default: this machine's
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Only check the files, and print the tasks that they describe
    #[arg(long)]
    dry_run: bool,
    /// Also start a run of each that is not disabled, and list the runs
    #[arg(long, conflicts_with = "dry_run")]
    launch: bool,
    /// Launch, and wait for all the runs. It fails unless all succeed
    #[arg(short, long, conflicts_with = "dry_run")]
    watch: bool,
}

pub struct TaskFile {
    path: PathBuf,
    content: String,
    pub task: Task,
}

impl TaskFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let content = files::read_text(path).map_err(|error| Exit::Invalid.because(error))?;
        let task = legwork_taskfile::parse(&content)
            .map_err(|error| Exit::Invalid.because(format!("{}: {error}", path.display())))?;
        Ok(Self { path: path.to_owned(), content, task })
    }
}

/// This machine's IANA zone. Empty, which means UTC, if it has none.
pub fn local_zone() -> String {
    let zone = jiff::tz::TimeZone::system();
    zone.iana_name().filter(|name| Timetable::parse("", name).is_ok()).unwrap_or_default().to_owned()
}

impl Apply {
    pub async fn execute(self, target: &Target, printer: Printer) -> anyhow::Result<()> {
        let files = self.read()?;
        let time_zone = self.timezone.unwrap_or_else(local_zone);
        if self.dry_run {
            let tasks = files.into_iter().map(|file| preview(file.task, &time_zone));
            return printer.list(&tasks.collect::<anyhow::Result<Vec<_>>>()?);
        }
        let launch = self.launch || self.watch;
        let apply = async |session: &Session| {
            let scheduled =
                if files.iter().any(|file| has_timetable(&file.task)) { scheduled(session).await? } else { vec![] };
            let mut tasks = Vec::new();
            for TaskFile { path, content, .. } in files {
                let request = ApplyTaskFileRequest { content, time_zone: time_zone.clone() };
                let applied = session.client.tasks().apply_task_file(request).await;
                let place = || format!("{} (after {} applied)", path.display(), count(tasks.len(), "file"));
                tasks.push(applied.with_context(place)?.into_inner());
            }
            warn_of_renames(&scheduled, &tasks);
            warnings::about(session, &tasks).await?;
            if !launch {
                return printer.list(&tasks);
            }
            let ids = tasks.into_iter().filter(|task| !is_disabled(task)).map(|task| task.id).collect();
            Start { watch: self.watch, ..Start::default() }
                .many(&session.client, printer, ids, How::Launch { input: None })
                .await
        };
        target.with(if launch { Need::Server } else { Need::Folder }, apply).await
    }

    /// Reports every file's mistake, and applies none unless all are sound.
    fn read(&self) -> anyhow::Result<Vec<TaskFile>> {
        let mut paths = Vec::new();
        for path in &self.paths {
            if path.is_dir() {
                let (found, _) = files::below(path, &["md", "markdown"], &[])?;
                paths.extend(found.into_iter().filter(|path| !is_plain_document(path)));
            } else {
                paths.push(path.clone());
            }
        }
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        let mut titles = HashMap::new();
        for path in paths {
            match TaskFile::read(&path) {
                Err(error) => problems.push(error.to_string()),
                Ok(file) => match titles.insert(file.task.title.clone(), path.clone()) {
                    None => files.push(file),
                    Some(other) if other == path => {}
                    Some(other) => problems.push(format!(
                        "{} has the title of {}, and would replace its task; change one",
                        path.display(),
                        other.display()
                    )),
                },
            }
        }
        if files.is_empty() && problems.is_empty() {
            problems.push("found no task files; in a folder, they are the .md files with front matter".into());
        }
        if problems.is_empty() { Ok(files) } else { Err(Exit::Invalid.because(problems.join("\nerror: "))) }
    }
}

fn is_disabled(task: &Task) -> bool {
    task.schedule.as_ref().is_some_and(|schedule| schedule.status() == Status::Disabled)
}

fn has_timetable(task: &Task) -> bool {
    task.schedule.as_ref().is_some_and(|schedule| !schedule.when.is_empty())
}

async fn scheduled(session: &Session) -> anyhow::Result<Vec<Task>> {
    let request = ListTasksRequest { scheduled: true, ..Default::default() };
    paging::all(pages!(session.client.tasks(), list_tasks, request, tasks)).await
}

/// A file with a new title makes a new task, and the old one goes on firing.
fn warn_of_renames(scheduled_before: &[Task], applied: &[Task]) {
    let ids = |tasks: &[Task]| tasks.iter().map(|task| task.id.clone()).collect::<HashSet<_>>();
    let (old_ids, applied_ids) = (ids(scheduled_before), ids(applied));
    let left: HashMap<_, _> =
        scheduled_before.iter().filter(|old| !applied_ids.contains(&old.id)).map(|old| (&old.body, old)).collect();
    for new in applied.iter().filter(|task| warnings::fires(task) && !old_ids.contains(&task.id)) {
        if let Some(old) = left.get(&new.body).filter(|old| old.input == new.input) {
            note(format!(
                "warning: {:?} has the same body as {:?} and fires too; if you renamed it, run `legwork tasks pause {}`",
                old.title, new.title, old.id
            ));
        }
    }
}

/// A README or a note among task files: it would pass as a task only by its heading.
fn is_plain_document(path: &Path) -> bool {
    let Ok(text) = files::read_text(path) else { return false };
    let plain = !legwork_taskfile::has_front_matter(&text);
    if plain {
        note(format!("Skipped {}, which has no front matter", path.display()));
    }
    plain
}

/// The task with its next fire time, as the server would work it out.
fn preview(mut task: Task, default_zone: &str) -> anyhow::Result<Task> {
    let schedule = task.schedule.get_or_insert_default();
    if schedule.time_zone.is_empty() {
        schedule.time_zone = default_zone.to_owned();
    }
    let timetable =
        Timetable::parse(&schedule.when, &schedule.time_zone).map_err(|error| Exit::Invalid.because(error))?;
    if matches!(schedule.status(), Status::Unspecified | Status::Enabled) {
        schedule.next_fire_time = timetable.next_after(jiff::Timestamp::now()).map(legwork_proto::time::from_jiff);
    }
    Ok(task)
}
