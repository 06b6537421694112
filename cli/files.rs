//! Reading the files that users write, and writing files that are never seen half done.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

/// `-` is standard input.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = if path == Path::new("-") {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        fs::read(path)
    };
    let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text; save it as UTF-8", path.display());
    ensure!(!text.contains('\0'), "{} holds a NUL character; remove it, or save the file as UTF-8", path.display());
    Ok(text.into_owned())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// The files below `folder` that have one of the extensions, and the others, each by name.
///
/// Hidden files are in neither list. A link is among the others, as it could lead to any file of the user's.
pub fn below(folder: &Path, extensions: &[&str], except: &[PathBuf]) -> anyhow::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && name != "node_modules" && !except.iter().any(|path| path == entry.path())
    };
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for entry in walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry?;
        if entry.file_type().is_file() && has_extension(entry.path(), extensions) {
            found.push(entry.into_path());
        } else if !entry.file_type().is_dir() {
            others.push(entry.into_path());
        }
    }
    Ok((found, others))
}

/// A file with mode 0600 that is written beside its place, and then takes it in one step.
pub struct Replacement<'a> {
    path: &'a Path,
    temporary: NamedTempFile,
}

impl<'a> Replacement<'a> {
    pub fn begin(path: &'a Path) -> anyhow::Result<Self> {
        let temporary = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")));
        Ok(Self { path, temporary: temporary.with_context(|| format!("cannot write {}", path.display()))? })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn finish(self, rest: &[u8]) -> anyhow::Result<File> {
        let Self { path, mut temporary } = self;
        let finished = temporary.write_all(rest).and_then(|()| Ok(temporary.persist(path)?));
        finished.with_context(|| format!("cannot write {}", path.display()))
    }
}
