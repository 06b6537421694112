//! A PostgreSQL server of one's own, for tests that restart it and benchmarks that measure it.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::{Command, Stdio},
};

use nix::unistd::{Uid, User};
use tempfile::TempDir;

/// Stopped and deleted when dropped.
pub struct Cluster {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
    /// PostgreSQL refuses to run as root.
    user: Option<User>,
}

impl Cluster {
    /// Where `initdb` is: on the path, or else in Debian's newest version.
    pub fn programs() -> Option<PathBuf> {
        let mut debian: Vec<_> = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path().join("bin"))
            .collect();
        debian.sort();
        let path = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&path).chain(debian.into_iter().rev()).find(|folder| folder.join("initdb").exists())
    }

    /// `settings` are lines of `postgresql.conf`.
    pub fn start(settings: &[&str]) -> Self {
        let user =
            Uid::effective().is_root().then(|| User::from_name("nobody").ok().flatten().expect("a user named nobody"));
        let folder = TempDir::new().expect("a temporary folder");
        chown(folder.path(), user.as_ref().map(|user| user.uid.as_raw()), None).expect("a folder for that user");
        let port = TcpListener::bind("127.0.0.1:0").and_then(|socket| socket.local_addr()).expect("a free port").port();
        let cluster = Self { programs: Self::programs().expect("PostgreSQL's programs"), folder, port, user };
        let options = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync"];
        assert!(cluster.run("initdb", &options));
        let own = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n{}\n",
            settings.join("\n")
        );
        fs::write(cluster.data().join("postgresql.auto.conf"), own).expect("written settings");
        assert!(cluster.run("pg_ctl", &["start", "--log=log"]));
        cluster
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Stops it as a crash would, and returns when it has recovered.
    pub fn crash_and_restart(&self) {
        assert!(self.run("pg_ctl", &["restart", "--mode=immediate", "--log=log"]));
    }

    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let mut command = Command::new(self.programs.join(program));
        command.args(arguments).env("PGDATA", self.data()).current_dir(self.folder.path()).stdout(Stdio::null());
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.status().is_ok_and(|status| status.success())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}
