//! Reading the files that users write, and writing files that are never seen half done.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use anyhow::{Context, ensure};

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
    ensure!(!malformed && !text.contains('\0'), "{} is not UTF-8 text; save it as UTF-8", path.display());
    Ok(text.into_owned())
}

/// Replaces `path` in one step, with mode 0600. `prepare` sees the file before anyone else can.
pub fn replace(path: &Path, content: &[u8], prepare: impl FnOnce(&File) -> io::Result<()>) -> anyhow::Result<File> {
    let write = || -> io::Result<File> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(content)?;
        prepare(file.as_file())?;
        Ok(file.persist(path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
