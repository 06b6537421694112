//! Every version's database must open in this one. `fixtures/VERSION/DATABASE/` holds its dumps and the owner's key.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use legwork_testkit::Database;

use crate::{execute, postgres, sample, shell};

/// Plain statements, so that loading needs no client program.
const DUMP_SQLITE: &str = r#"for name in task memory; do sqlite3 data/$name.db .dump >"$OUT"/$name.sql; done"#;
const DUMP_POSTGRES: &str = r#"pg_dump --inserts --no-owner --no-privileges --file=dump "$LEGWORK_DATABASE_URL"
    grep -v -e '^--' -e '^\\' -e '^$' -e '^SET transaction_timeout' dump >"$OUT"/both.sql"#;

fn all_versions() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/operations/fixtures")
}

fn kind(database: &Database) -> &'static str {
    if database.url().is_some() { "postgres" } else { "sqlite" }
}

async fn open(version: &Path, database: Database) {
    let folder = version.join(kind(&database));
    let legwork = sample::installation(database).await;
    for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
        if let Some(service) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".sql") {
            execute(&legwork, service, &fs::read_to_string(&path).unwrap()).await;
        }
    }
    sample::verify(&legwork, &fs::read_to_string(folder.join("key.txt")).unwrap()).await;
}

#[tokio::test]
async fn every_versions_database_opens_and_its_interrupted_run_finishes() {
    assert!(all_versions().join(env!("CARGO_PKG_VERSION")).exists(), "docs/operations.md says how to make its fixture");
    for version in fs::read_dir(all_versions()).unwrap() {
        open(&version.unwrap().path(), Database::new().await).await;
    }
}

/// With `LEGWORK_KEEP_FIXTURES` set, the dumps become this version's fixture.
#[tokio::test]
#[ignore = "needs PostgreSQL, pg_dump and sqlite3"]
async fn dumps_of_this_version_open() {
    let scratch = tempfile::tempdir().unwrap();
    let version = match env::var_os("LEGWORK_KEEP_FIXTURES") {
        Some(_) => all_versions().join(env!("CARGO_PKG_VERSION")),
        None => scratch.path().to_owned(),
    };
    for (database, dump) in [(Database::sqlite(), DUMP_SQLITE), (postgres().await, DUMP_POSTGRES)] {
        let folder = version.join(kind(&database));
        fs::create_dir_all(&folder).unwrap();
        let mut legwork = sample::installation(database).await;
        let mut server = legwork.serve().await;
        fs::write(folder.join("key.txt"), sample::fill(&legwork, &server).await).unwrap();
        // It hands the run back, so no lease ties the dump to this machine's clock.
        server.terminate().await;
        legwork.variables.insert("OUT".into(), folder.display().to_string());
        shell(&legwork, dump).await;
    }
    open(&version, Database::sqlite()).await;
    open(&version, postgres().await).await;
}
