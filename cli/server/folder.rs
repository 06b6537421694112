//! The data folder: its secrets, and how a running server is found in it.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::PathBuf,
};

use anyhow::Context;
use legwork_common::secret::{self, SecretString};

use super::Address;

pub const ADMIN_KEY_VARIABLE: &str = "LEGWORK_ADMIN_KEY";
/// For a folder that also holds files of the user's, which `*` would hide from git.
const OWN_FILES: &str =
    "/admin.key\n/service.token\n/server.json\n/local.lock\n/task.*\n/memory.db*\n/memory.lock\n/task/\n";

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

/// Keeps `server.json` locked. A file without its lock is a crashed server's, whose port may now be anyone's.
pub struct Announcement {
    path: PathBuf,
    file: File,
}

impl Folder {
    pub fn create(&self) -> anyhow::Result<()> {
        let path = &self.0;
        let create = || -> std::io::Result<()> {
            fs::create_dir_all(path)?;
            let empty = fs::read_dir(path)?.next().is_none();
            if empty {
                // A mounted volume may belong to another user, whose choice of mode then stands.
                let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o700));
            }
            let ignore = path.join(".gitignore");
            if !ignore.exists() {
                fs::write(ignore, if empty { "*\n" } else { OWN_FILES })?;
            }
            Ok(())
        };
        create()
            .with_context(|| format!("cannot use {} as the data folder (choose another --data-dir)", path.display()))
    }

    pub fn admin_key_path(&self) -> PathBuf {
        self.0.join("admin.key")
    }

    pub fn admin_key(&self) -> anyhow::Result<SecretString> {
        secret::load_or_create(ADMIN_KEY_VARIABLE, &self.admin_key_path())
    }

    pub fn service_token(&self) -> anyhow::Result<SecretString> {
        secret::load_or_create("LEGWORK_SERVICE_TOKEN", &self.0.join("service.token"))
    }

    pub fn announce(&self, address: &Address) -> anyhow::Result<Announcement> {
        let path = self.server_file();
        let replacement = crate::files::Replacement::begin(&path)?;
        replacement.file().lock()?;
        let file = replacement.finish(&serde_json::to_vec_pretty(address)?)?;
        Ok(Announcement { path, file })
    }

    /// The task service that is running on this folder.
    pub fn server(&self) -> Option<Address> {
        let file = File::open(self.server_file()).ok()?;
        let held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        held.then(|| serde_json::from_reader(std::io::BufReader::new(file)).ok())?
    }

    pub fn has_data(&self) -> bool {
        self.0.join("task.db").exists() || self.0.join("memory.db").exists()
    }

    /// The lock that commands take in turn to run the services on SQLite. `None` while another holds it.
    pub fn take_turn(&self) -> anyhow::Result<Option<File>> {
        let path = self.0.join("local.lock");
        let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock {}", path.display())),
        }
    }

    fn server_file(&self) -> PathBuf {
        self.0.join("server.json")
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        // A replica that shares the folder may have put its own file there since.
        if let (Ok(ours), Ok(there)) = (self.file.metadata(), fs::metadata(&self.path))
            && ours.ino() == there.ino()
        {
            let _ = fs::remove_file(&self.path);
        }
    }
}
