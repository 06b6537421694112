//! Keys and tokens: making, keeping and comparing them.

use std::{env, fs, io, io::Write, path::Path};

use anyhow::{Context, bail};
pub use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const MIN_CHARS: usize = 32;

pub fn generate(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// A fast hash is enough: generated secrets have 192 random bits.
pub fn hash(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

pub fn matches(given: &str, expected: &SecretString) -> bool {
    hash(given).ct_eq(&hash(expected.expose_secret())).into()
}

/// The value of `variable`, or the content of the file that `{variable}_FILE` names. Empty counts as unset.
pub fn from_env(variable: &str) -> anyhow::Result<Option<SecretString>> {
    let set = |name: &str| env::var(name).ok().filter(|value| !value.trim().is_empty());
    match (set(variable), set(&format!("{variable}_FILE"))) {
        (Some(_), Some(_)) => bail!("both {variable} and {variable}_FILE are set; unset one"),
        (Some(value), None) => Ok(Some(value.trim().into())),
        (None, Some(path)) => read(Path::new(&path)).map(Some).with_context(|| format!("{variable}_FILE")),
        (None, None) => Ok(None),
    }
}

pub fn read(path: &Path) -> anyhow::Result<SecretString> {
    Ok(fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?.trim().into())
}

/// The secret from the environment, or else from `path`, which the first process to start creates with mode 0600.
pub fn load_or_create(variable: &str, path: &Path) -> anyhow::Result<SecretString> {
    let (secret, origin) = match from_env(variable)? {
        Some(secret) => (secret, variable.to_owned()),
        None => {
            create_once(path).with_context(|| format!("cannot create {}", path.display()))?;
            (read(path)?, path.display().to_string())
        }
    };
    let text = secret.expose_secret();
    if text.len() < MIN_CHARS || !text.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        bail!("{origin} must hold {MIN_CHARS} or more printable ASCII characters, as a gRPC header carries no others");
    }
    Ok(secret)
}

/// Writes a new secret to `path` unless one is there.
fn create_once(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    writeln!(file, "{}", generate("lw_"))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}
