//! `legwork serve`, its settings, and how clients find it.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path};

use legwork_testkit::{Database, Output, Reply, eventually, legwork};

use crate::{TASK, assert_fails, assert_has, cli, json, value};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn the_data_folder_is_private_and_leads_clients_to_the_server_while_it_runs() {
    let legwork = legwork!().launcher().await;
    let mut server = legwork.serve().await;
    let data = legwork.data_dir();
    assert_eq!((mode(&data), mode(&data.join("admin.key"))), (0o700, 0o600));
    assert_eq!(fs::read_to_string(data.join(".gitignore")).unwrap(), "*\n");
    assert_eq!(value(&legwork, "health").await, "SERVING");
    assert_eq!(value(&legwork, &format!("health {}", server.memory_url())).await, "SERVING");

    server.kill().await;
    assert_fails(cli(&legwork, "health").await, 1, "no server is running");
    assert_fails(cli(&legwork, "tasks launch t_1").await, 6, "legwork serve");

    server.restart().await;
    assert!(server.terminate().await.success());
    assert!(!data.join("server.json").exists());
    assert!(!server.log().contains(&legwork.admin_key()));
}

#[tokio::test]
async fn a_folder_with_the_users_own_files_is_not_hidden_from_git() {
    let legwork = legwork!().launcher().await;
    legwork.write("data/mine.md", "Mine");
    let _server = legwork.serve().await;
    let ignored = fs::read_to_string(legwork.data_dir().join(".gitignore")).unwrap();
    assert!(ignored.contains("/admin.key\n") && !ignored.lines().any(|line| line == "*"), "{ignored}");
}

#[tokio::test]
async fn a_taken_port_or_folder_is_refused_with_the_fix() {
    let legwork = legwork!().database(Database::sqlite()).launcher().await;
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    for flag in ["--listen", "--memory-listen", "--http-listen"] {
        let output = cli(&legwork, &format!("serve {flag} {}", taken.local_addr().unwrap())).await;
        assert_eq!(output.stdout, "");
        assert_fails(output, 1, &format!("choose another address with {flag}"));
    }
    let _server = legwork.serve().await;
    assert_fails(cli(&legwork, "serve").await, 1, "choose another --data-dir");
}

#[tokio::test]
async fn an_empty_variable_is_unset_and_help_shows_no_secret() {
    let empty = ["MODEL", "MAX_RUNS", "LEASE", "TLS_CERT", "URL", "ADMIN_KEY", "RETENTION", "LOG"];
    let builder = empty.iter().fold(legwork!(), |builder, name| builder.env(&format!("LEGWORK_{name}"), ""));
    let legwork = builder.launcher().await;
    let _server = legwork.serve().await;
    assert_eq!(json(&legwork, "whoami").await["ownerId"], "default");

    let mut help = legwork.command(&["serve", "--help"]);
    help.env("LEGWORK_DATABASE_URL", "postgres://me:hunter2@db.example/x").env("LEGWORK_MEMORY_URL", "http://hunter2");
    let help = Output::of(&mut help).await.succeeded();
    assert!(help.contains("LEGWORK_DATABASE_URL_FILE") && !help.contains("hunter2"), "{help}");
}

#[tokio::test]
async fn secrets_and_the_database_url_may_come_from_files() {
    let mut legwork = legwork!().without_env("LEGWORK_DATABASE_URL").launcher().await;
    legwork.write("key", format!("{}\n", "k".repeat(32)));
    legwork.write("url", "mysql://me:hunter2@db.example/x\n");
    legwork.variables.insert("LEGWORK_ADMIN_KEY_FILE".into(), "key".into());
    let server = legwork.serve().await;
    assert_eq!(json(&legwork, "whoami").await["admin"], true);
    assert!(!legwork.data_dir().join("admin.key").exists());
    drop(server);

    let refusal = Output::of(legwork.command(&["serve"]).env("LEGWORK_DATABASE_URL_FILE", "url")).await.failed();
    assert!(refusal.contains("must begin with postgres://") && !refusal.contains("hunter2"), "{refusal}");
}

#[tokio::test]
async fn the_config_is_read_only_when_named_and_an_unknown_key_names_its_line() {
    let legwork = legwork!().without_env("LEGWORK_CONFIG").launcher().await;
    legwork.write("legwork.toml", "[mcp.git]\ncomand = \"hunter2\"\n");
    drop(legwork.serve().await);
    let refusal = cli(&legwork, "serve --config legwork.toml").await.failed();
    assert!(refusal.contains("line 2: unknown field `comand`") && !refusal.contains("hunter2"), "{refusal}");
    assert_fails(cli(&legwork, "serve --retention 0s").await, 2, "leave it out to keep all runs");
}

#[tokio::test]
async fn plaintext_beyond_loopback_is_warned_of() {
    let legwork = legwork!().launcher().await;
    assert!(!legwork.serve().await.log().contains("without TLS"));
    let legwork = legwork!().flag("--http-listen", "0.0.0.0:0").launcher().await;
    assert_has(&legwork.serve().await.log(), "without TLS");
}

/// A launcher whose servers hold a new self-signed certificate for `host`, in `cert.pem`.
async fn with_certificate(host: &str) -> legwork_testkit::Launcher {
    let builder = legwork!().env("LEGWORK_TLS_CERT", "cert.pem").env("LEGWORK_TLS_KEY", "key.pem");
    let legwork = builder.replies([Reply::complete("Done")]).launcher().await;
    let made = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
    legwork.write("cert.pem", made.cert.pem());
    legwork.write("key.pem", made.signing_key.serialize_pem());
    legwork.write("other.pem", rcgen::generate_simple_self_signed([host.to_owned()]).unwrap().cert.pem());
    legwork
}

#[tokio::test]
async fn one_process_serves_tls_with_a_certificate_for_its_public_name() {
    let legwork = with_certificate("legwork.example").await;
    let server = legwork.serve().await;
    assert!([server.url(), server.memory_url(), server.console_url()].iter().all(|url| url.starts_with("https://")));
    legwork.write("task.md", TASK);
    legwork.write("notes/a.md", "Cells got cheaper.");
    assert_eq!(value(&legwork, "run task.md --notes notes").await, "Done");
    assert_eq!(value(&legwork, &format!("health {}", server.url())).await, "SERVING");
    assert_fails(cli(&legwork, &format!("health {} --tls-cert other.pem", server.url())).await, 1, "certificate");
}

#[tokio::test]
async fn separate_services_and_clients_trust_the_named_authority_only() {
    let mut legwork = with_certificate("127.0.0.1").await;
    legwork.variables.insert("LEGWORK_TLS_CA".into(), "cert.pem".into());
    let memory = legwork.serve_memory().await;
    let task = legwork.serve_task(memory.memory_url()).await;
    let url = task.url();
    assert_has(&value(&legwork, &format!("memory add Cheaper --url {url}")).await, "m_");
    assert_fails(cli(&legwork, &format!("whoami --url {url} --tls-ca other.pem")).await, 6, "certificate");
    assert_fails(cli(&legwork, &format!("whoami --url {}", url.replace("https", "http"))).await, 6, "cannot reach");
}

#[tokio::test]
async fn doctor_names_what_is_broken() {
    let mut legwork = legwork!().apart().start().await;
    let report = value(&legwork, "doctor").await;
    assert!(report.lines().count() >= 5 && report.lines().all(|line| line.starts_with('✓')), "{report}");

    legwork.memory_server.as_mut().unwrap().kill().await;
    let output = cli(&legwork, "doctor").await;
    assert_has(&output.stdout, "✗ memory");
    assert_fails(output, 1, "failed");
    let health = "health --service legwork.memory.v1.MemoryService";
    eventually("health to follow", async || cli(&legwork, health).await.stderr.contains("NOT_SERVING").then_some(()))
        .await;
}
