//! Loading users' files into memory. A note's source is its absolute path.

pub mod json_lines;
mod split;
mod vectors;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use futures::{StreamExt, stream};
use legwork_proto::{
    client::Client,
    memory::{Finding, ListSourcesRequest, ReplaceSourceRequest, ReplaceSourceResponse},
};
pub use vectors::await_vectors;

use crate::{
    commands::paging::{self, pages},
    exit::Exit,
    files,
    terminal::{format::count, note, progress_bar},
};

const EXTENSIONS: [&str; 5] = ["md", "markdown", "mdx", "txt", "text"];
const FILES_AT_ONCE: usize = 8;

/// Read in full before anything is stored, so that a bad file changes nothing.
#[derive(Default)]
pub struct Notes {
    /// Each source's passages.
    files: BTreeMap<String, Vec<String>>,
    folders: Vec<PathBuf>,
}

#[derive(Default, serde::Serialize)]
pub struct Imported {
    pub files: usize,
    pub memories: usize,
    /// Those of `memories` that were there already.
    pub known: usize,
    pub removed: usize,
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (memories, files) = (count(self.memories, "memory"), count(self.files, "file"));
        write!(f, "Loaded {memories} from {files}: {} new, {} removed", self.memories - self.known, self.removed)
    }
}

impl Notes {
    /// Reads the files among `paths`, and the notes below the folders among them but for those in `except`.
    pub fn read(paths: &[PathBuf], except: &[&Path]) -> anyhow::Result<Self> {
        let mut notes = Self::default();
        for path in paths {
            notes.add(path, except).map_err(|error| Exit::Invalid.because(error))?;
        }
        Ok(notes)
    }

    fn add(&mut self, path: &Path, except: &[&Path]) -> anyhow::Result<()> {
        let path = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        let mut found = vec![path.clone()];
        if path.is_dir() {
            let except: Vec<PathBuf> = except.iter().filter_map(|path| path.canonicalize().ok()).collect();
            let others;
            (found, others) = files::below(&path, &EXTENSIONS, &except)?;
            if let Some(example) = others.first() {
                let skipped = count(others.len(), "file");
                note(format!(
                    "Skipped {skipped}, such as {}: only plain .md and .txt files are notes",
                    example.display()
                ));
            } else if found.is_empty() {
                note(format!("warning: {} holds no .md or .txt files", path.display()));
            }
            self.folders.push(path);
        }
        for file in found {
            self.files.insert(file.display().to_string(), split::passages(&files::read_text(&file)?));
        }
        Ok(())
    }

    pub fn were_named(&self) -> bool {
        !self.files.is_empty() || !self.folders.is_empty()
    }

    /// Makes memory match the files: an edited one's old passages go, and so do those of one that left its folder.
    pub async fn import(mut self, client: &Client) -> anyhow::Result<Imported> {
        let mut imported = Imported { files: self.files.len(), ..Imported::default() };
        let mut gone = Vec::new();
        for folder in &self.folders {
            let request = ListSourcesRequest { prefix: folder.join("").display().to_string(), ..Default::default() };
            let sources = paging::all(pages!(client.memory(), list_sources, request, sources)).await?;
            // A source that still exists, or is no note, was stored by name and not as part of the folder.
            let is_gone = |name: &String| {
                let path = Path::new(name);
                !self.files.contains_key(name) && files::has_extension(path, &EXTENSIONS) && !path.is_file()
            };
            gone.extend(sources.into_iter().map(|source| (source.name, Vec::new())).filter(|(name, _)| is_gone(name)));
        }
        let bar = progress_bar("Loading notes", (self.files.len() + gone.len()) as u64);
        // Removals come last, so that the passages of a renamed file keep their ids.
        for sources in [std::mem::take(&mut self.files).into_iter().collect(), gone] {
            let replacing = sources.into_iter().map(|(source, passages)| replace(client, source, passages));
            let mut replaced = stream::iter(replacing).buffered(FILES_AT_ONCE);
            while let Some(response) = replaced.next().await.transpose()? {
                imported.memories += response.results.len();
                imported.known += response.results.iter().filter(|result| result.duplicate).count();
                imported.removed += response.removed as usize;
                bar.inc(1);
            }
        }
        Ok(imported)
    }
}

async fn replace(client: &Client, source: String, passages: Vec<String>) -> anyhow::Result<ReplaceSourceResponse> {
    let findings = passages.into_iter().map(|content| Finding { content, ..Finding::default() }).collect();
    let response = client.memory().replace_source(ReplaceSourceRequest { source: source.clone(), findings }).await;
    let response = response.with_context(|| format!("cannot load {source}"))?.into_inner();
    if response.results.is_empty() && response.removed > 0 {
        note(format!("{source} is empty or gone: erased {}", count(response.removed, "memory")));
    }
    Ok(response)
}
