use legwork_proto::{
    json::to_json,
    task::{Task, schedule::Status, task::Priority},
};
use legwork_taskfile::{has_front_matter, parse};
use proptest::prelude::*;
use serde_json::json;

const CLEAN: &str = "---\ntitle: Weekly digest\nsessionId: research\nwhen: 0 8 * * *\nstatus: enabled\nkind: agent\n\
                     review: true\n---\n\nSum up the week.\n\n---\n\ntitle: stays in the body\n";

fn with(settings: &str) -> String {
    format!("---\ntitle: T\n{settings}\n---\nBody")
}

fn task(settings: &str) -> Task {
    parse(&with(settings)).unwrap()
}

#[test]
fn every_key_reaches_its_field() {
    let task = task(
        "description: >\n  Two\n  lines\nsessionId: team\nwhen: '@daily'\ntimezone: Europe/Berlin\nstatus: paused\n\
         agent: dev\npriority: high\nreview: true\nmaxRounds: 5\nreviewModel: ollama/llama3:8b\n\
         input:\n  country: no\n  zip: 01067\n  assets:\n  - btc\n  - eth\n  limit: 5",
    );
    assert_eq!((task.priority(), task.schedule.as_ref().unwrap().status()), (Priority::High, Status::Paused));
    let expected = json!({
        "title": "T", "description": "Two lines", "body": "Body", "agentId": "dev", "priority": "HIGH",
        "input": { "assets": ["btc", "eth"], "country": "no", "limit": 5.0, "zip": "01067" },
        "review": { "enabled": true, "maxRounds": 5, "model": "ollama/llama3:8b" },
        "schedule": { "when": "@daily", "timeZone": "Europe/Berlin", "status": "PAUSED" },
        "sessionId": "team",
    });
    assert_eq!(to_json(&task).unwrap(), expected);
}

#[test]
fn input_reaches_the_model_as_it_was_typed() {
    let typed = "input:\n  issue: It's bug #12 # a comment\n  tag: #sale\n  versions:\n    - 1.10\n    - 12e3\n    - 1.5\n  \
                 count: 7 # a comment\n  notes: |\n    v: 1.10\n    - see #3\n  flow: [2.50]";
    let expected = json!({
        "issue": "It's bug #12", "tag": "#sale", "versions": ["1.10", "12e3", 1.5], "count": 7.0,
        "notes": "v: 1.10\n- see #3\n", "flow": [2.5],
    });
    assert_eq!(to_json(&task(typed)).unwrap()["input"], expected);
}

#[test]
fn input_is_otherwise_yaml() {
    for (typed, expected) in [
        (
            "list: #of firms\n    - a\n    - #sale\n    - #first\n      b: 1.5",
            json!({"list": ["a", "#sale", {"b": 1.5}]}),
        ),
        ("lang: C# developers and\n    their tools", json!({"lang": "C# developers and their tools"})),
        ("\"q q\": What of\n    order #12 and why", json!({"q q": "What of order #12 and why"})),
        ("q:\n    固 #12", json!({"q": "固 #12"})),
        ("notes: \"first\n    note: see #3\"", json!({"notes": "first note: see #3"})),
        ("t: {\n    a: 1.10,\n    lang: C#\n    }", json!({"t": {"a": 1.1, "lang": "C#"}})),
        (
            "C#:\n    n: 2.0\n    e: 1e-3\n    none:\n    #a comment\n    last:",
            json!({"C#": {"n": 2.0, "e": 0.001, "none": null, "last": null}}),
        ),
        ("v: &v 1.10\n  w: *v\n  b: |\n    use v: 1.10", json!({"v": "1.10", "w": "1.10", "b": "use v: 1.10\n"})),
    ] {
        assert_eq!(to_json(&task(&format!("input:\n  {typed}"))).unwrap()["input"], expected, "{typed}");
    }
}

#[test]
fn bare_values_mean_what_they_say() {
    for when in ["@daily", "*/5 * * * *", "0 8 * * MON#1", "time:2030-01-31T08:00:00+01:00"] {
        assert_eq!(task(&format!("when: {when} # a comment")).schedule.unwrap().when, when);
    }
    let titles = [
        ("Q3: outlook", "Q3: outlook"),
        ("Fix bug #12", "Fix bug #12"),
        ("Digest  # shown in Slack", "Digest"),
        ("[Draft] 100% *new* & true", "[Draft] 100% *new* & true"),
        ("\"Quiet\" week", "\"Quiet\" week"),
        ("\"A # B\" # why", "A # B"),
        ("'It''s'", "It's"),
        ("“Curly”", "Curly"),
        ("007", "007"),
        ("null", "null"),
        ("Runs over\n  two lines", "Runs over two lines"),
    ];
    for (written, meant) in titles {
        assert_eq!(parse(&format!("---\ntitle: {written}\n---\nBody")).unwrap().title, meant);
    }
}

#[test]
fn a_file_as_people_save_it_is_the_same_task() {
    let clean = parse(CLEAN).unwrap();
    assert_eq!(clean.body, "Sum up the week.\n\n---\n\ntitle: stays in the body");
    let variants = [
        format!("\u{feff}{CLEAN}"),
        format!("\n \n{CLEAN}\n\n"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace("review: true", "Review: Yes"),
        CLEAN.replace("review: true", "# checked\n\nreview:true\t"),
        CLEAN.replace("sessionId: ", "session_id :\u{a0}"),
        CLEAN.replace("0 8 * * *", "\"0  8\t* * *\""),
        CLEAN.replacen("---\n", "--- \n", 2),
    ];
    for variant in variants {
        assert_eq!(parse(&variant).as_ref(), Ok(&clean), "{variant:?}");
    }
}

#[test]
fn input_may_be_pasted_json_or_indented_with_tabs() {
    let expected = task("input: {a: {b: 1}}");
    assert_eq!(task("input: {\n  \"a\": {\"b\": 1}\n}"), expected);
    assert_eq!(task("input:\n\ta:\n\t\tb: 1"), expected);
}

#[test]
fn a_heading_is_enough_for_a_title() {
    let plain = "# Prices\n\nWhat changed?\n\n```\n---\ntitle: an example\n```";
    let task = parse(plain).unwrap();
    assert_eq!((task.title.as_str(), task.body.lines().next()), ("Prices", Some("What changed?")));
    assert!(!has_front_matter(plain) && has_front_matter(CLEAN) && has_front_matter(&CLEAN[4..]));
}

#[test]
fn a_mistake_names_its_line_and_its_fix() {
    let mistakes = [
        (with("reveiw: true"), 3, "did you mean `review`?"),
        (with("schedule: @daily"), 3, "did you mean `when`?"),
        (with("colour: red"), 3, "the keys are title, description"),
        (with("kind: script"), 3, "run commands on the server"),
        (with("review: maybe"), 3, "one of true, false"),
        (with("maxRounds: 0"), 3, "from 1 to 20"),
        (with("when: 0 8 30 2 *"), 3, "never fires"),
        (with("timezone: Mars/Olympus"), 3, "not an IANA zone"),
        (with("review: true\nReview: false"), 4, "already set on line 3"),
        (with("  review: true"), 3, "remove the indent"),
        (with("review true"), 3, "`key: value`"),
        (with("description: \"open"), 3, "not valid YAML"),
        (with("input: words"), 3, "must be a mapping"),
        (with("input:\n  a: 1\n  a: 2"), 5, "not valid YAML"),
        (with("input: {id: 12345678901234567891}"), 3, "quote it"),
        ("---\ntitle: T\nBody".into(), 1, "does not end"),
        ("title: T\n---\nBody".into(), 1, "put one above"),
        (format!("# Notes\n{CLEAN}"), 1, "must come first"),
        ("---\nreview: true\n---\nBody".into(), 1, "no title"),
        ("---\ntitle: T\n---\n\n".into(), 4, "no body"),
        (format!("\n# {}\nBody", "固".repeat(201)), 2, "the limit is 200"),
        (with("agent: a\0b"), 3, "NUL"),
        (" \n".into(), 1, "empty"),
    ];
    for (file, line, fix) in mistakes {
        let error = parse(&file).expect_err(&file);
        assert!(error.line == line && error.message.contains(fix), "{file:?} gave {error}");
    }
}

#[test]
fn input_built_to_exhaust_the_parser_is_refused() {
    let laughs: String = (1..30).map(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    assert!(parse(&with(&format!("input:\n  a0: &a0 x\n{laughs}"))).is_err());
    assert!(parse(&with(&format!("input: {{a: {}{}}}", "[".repeat(50_000), "]".repeat(50_000)))).is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_is_a_task_or_an_error_on_one_of_its_lines(
        lines in prop::collection::vec(
            "( {0,2}(title|when|input|review|description|x)[:：] ?)?(---|[|>\"'“”#\\[\\]{}&*!@ \ta固-]{0,8})", 0..10),
    ) {
        let text = format!("---\n{}\n---\nBody", lines.join("\n"));
        match parse(&text) {
            Ok(task) => prop_assert!(!task.title.is_empty() && task.body.ends_with("Body")),
            Err(error) => prop_assert!((1..=text.lines().count()).contains(&error.line), "{error}"),
        }
    }

    #[test]
    fn a_quoted_title_and_any_body_come_back_unchanged(
        title in "[a-z][ -~固é]{0,40}[a-z]",
        body in "[a-z](\n|\n---\n|title: x|[ -~固]){0,60}[a-z]",
    ) {
        let task = parse(&format!("---\ntitle: {}\n---\n{body}\n", json!(title))).unwrap();
        prop_assert_eq!((task.title, task.body), (title, body));
    }
}
