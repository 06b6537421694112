//! Signing in, requests from elsewhere, and owners.

use legwork_proto::task::{CreateKeyRequest, ListTasksRequest, RevokeKeyRequest, run::State};
use legwork_testkit::{ClientExt, Reply, legwork, task};
use reqwest::Method;

use crate::visitor::{PROOF, Page, Visitor, client};

#[tokio::test]
async fn signing_in_leads_back_to_the_page_and_the_cookie_never_holds_the_key() {
    let legwork = legwork!().env("LEGWORK_LOG", "debug").start().await;
    let (mut visitor, key) = (Visitor::stranger(&legwork), legwork.admin_key());
    let gate = visitor.get("/runs?state=FAILED").await;
    let form = visitor.read(gate.location()).await;
    for wrong in ["lw_wrong", "", "clé\n🔑"] {
        let refused = visitor.submit("/sign-in", &form, &[("key", wrong)]).await;
        assert_eq!((refused.status, refused.headers.get("set-cookie")), (401, None));
    }
    assert_eq!(visitor.submit("/sign-in", &form, &[("key", &key)]).await.location(), "/runs?state=FAILED");

    let signed_in = visitor.sign_in(&format!(" {key}\n")).await;
    let cookie = signed_in.header("set-cookie");
    assert!(cookie.contains("; HttpOnly; SameSite=Lax") && !cookie.contains("Secure"), "{cookie}");
    let id = visitor.cookie.split_once('=').unwrap().1;
    assert!(!cookie.contains(&key[3..]));
    assert!(legwork.with_key(id).tasks().list_tasks(ListTasksRequest::default()).await.is_err());

    let home = visitor.get("/").await;
    assert!(home.status == 200 && !home.html.contains(&key) && !home.html.contains(PROOF));
    assert!(home.header("content-security-policy").starts_with("default-src 'none'; script-src 'self';"));
    assert!([&key, id, PROOF].iter().all(|secret| !legwork.server.log().contains(secret)));

    visitor.post("/sign-out", &[]).await;
    assert_eq!(visitor.get("/").await.location(), "/sign-in", "the old cookie must be dead on the server");
}

#[tokio::test]
async fn signing_in_never_leads_to_another_site() {
    let legwork = legwork!().start().await;
    let (visitor, key) = (Visitor::stranger(&legwork), legwork.admin_key());
    for next in ["https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "/é"] {
        assert_eq!(visitor.post("/sign-in", &[("key", &key), ("next", next)]).await.location(), "/");
    }
}

#[tokio::test]
async fn other_programs_cookies_do_not_hide_ours() {
    let legwork = legwork!().start().await;
    let mut visitor = Visitor::admin(&legwork).await;
    let name = visitor.cookie.split_once('=').unwrap().0;
    visitor.cookie = format!("theme=café; {name}=stale; {}", visitor.cookie);
    visitor.read("/").await;
}

#[tokio::test]
async fn a_revoked_key_ends_its_session() {
    let legwork = legwork!().start().await;
    let request = CreateKeyRequest { owner_id: "default".into(), ..Default::default() };
    let key = legwork.admin.owners().create_key(request).await.unwrap().into_inner();
    let visitor = Visitor::with_key(&legwork, &key.secret).await;
    visitor.read("/tasks").await;
    legwork.admin.owners().revoke_key(RevokeKeyRequest { id: key.id }).await.unwrap();
    assert_eq!(visitor.get("/tasks").await.location(), "/sign-in?next=%2Ftasks");
}

#[tokio::test]
async fn only_the_consoles_own_pages_change_anything() {
    let legwork = legwork!().start().await;
    let visitor = Visitor::admin(&legwork).await;
    let (own, key) = (visitor.origin.as_str(), legwork.admin_key());
    let post = async |path, headers: &[(&str, &str)], proof: &str| {
        let request = visitor.request(Method::POST, path).form(&[("title", "New"), ("key", &key), ("proof", proof)]);
        Page::of(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))).await.status
    };
    let elsewhere: [&[_]; 6] = [
        &[],
        &[("origin", "null")],
        &[("origin", "https://a.example")],
        &[("origin", "http://127.0.0.1:1")],
        &[("origin", own), ("sec-fetch-site", "same-site")],
        &[("sec-fetch-site", "cross-site")],
    ];
    for headers in elsewhere {
        for path in ["/tasks/new", "/sign-in", "/sign-out"] {
            assert_eq!(post(path, headers, PROOF).await, 403, "{path} {headers:?}");
        }
    }
    // A server on another port gets the cookie and can send any header, but lacks the proof.
    assert_eq!(post("/tasks/new", &[("origin", own), ("sec-fetch-site", "same-origin")], "").await, 403);
    assert!(visitor.read("/tasks").await.contains("No tasks yet"));

    let behind_a_proxy = [("origin", "https://legwork.example"), ("sec-fetch-site", "same-origin")];
    assert_eq!(post("/tasks/new", &behind_a_proxy, PROOF).await, 303);
}

#[tokio::test]
async fn an_owner_neither_sees_nor_changes_what_is_anothers() {
    let legwork = legwork!().replies([Reply::silence()]).start().await;
    let run = legwork.launch(task("Private title")).await;
    let memory = legwork.remember("Private fact").await;
    let (owner, other) =
        (Visitor::admin(&legwork).await, Visitor::with_key(&legwork, &legwork.owner_key("b").await).await);
    for path in ["/", "/tasks", "/runs", "/memory", "/memory?q=private+fact"] {
        assert!(owner.read(path).await.contains("Private"), "{path}");
        assert!(!other.read(path).await.contains("Private"), "{path}");
    }
    let (task, run_page) = (format!("/tasks/{}", run.task_id), format!("/runs/{}", run.id));
    let memory = format!("/memory/{}", memory.id);
    for (page, views, actions) in [
        (&task, &["", "/edit"][..], &["/launch", "/retry", "/status", "/delete"][..]),
        (&run_page, &["", "/live", "/events/1", "/artifacts/input.md"], &["/cancel", "/approval"]),
        (&memory, &[""], &["/forget", "/restore"]),
    ] {
        for view in views {
            assert_eq!(other.get(&format!("{page}{view}")).await.status, 404, "{page}{view}");
        }
        for action in actions {
            let refused = other.post(&format!("{page}{action}"), &[("approval_id", "a")]).await;
            assert_eq!(refused.status, 404, "{page}{action}");
        }
        owner.read(page).await;
    }
    assert_ne!(legwork.get_run(&run.id).await.state(), State::Cancelled);
}

#[tokio::test]
async fn metrics_need_no_key_and_name_no_task() {
    let legwork = legwork!().start().await;
    legwork.run(task("Private title")).await;
    let metrics = Visitor::stranger(&legwork).read("/metrics").await;
    assert!(metrics.contains("# TYPE legwork_") && !metrics.contains("Private"), "{metrics}");
}

#[tokio::test]
async fn over_tls_the_cookie_is_secure_and_a_silent_client_is_no_obstacle() {
    let launcher = legwork!().env("LEGWORK_TLS_CERT", "tls.pem").env("LEGWORK_TLS_KEY", "tls.key").launcher().await;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    launcher.write("tls.pem", made.cert.pem());
    launcher.write("tls.key", made.signing_key.serialize_pem());
    let server = launcher.serve().await;
    let origin = server.console_url().to_owned();
    let _silent = tokio::net::TcpStream::connect(origin.strip_prefix("https://").unwrap()).await.unwrap();

    let root = reqwest::Certificate::from_pem(made.cert.pem().as_bytes()).unwrap();
    let mut visitor = Visitor { origin, cookie: String::new(), http: client().tls_certs_only([root]).build().unwrap() };
    assert!(visitor.sign_in(&launcher.admin_key()).await.header("set-cookie").ends_with("; Secure"));
    visitor.read("/").await;
}
