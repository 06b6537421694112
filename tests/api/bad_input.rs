//! Bad values for every field of every call, made from the descriptors.
//!
//! A value is appended to a good request's encoding, where protobuf lets the later one win.

use legwork_testkit::json;
use prost::{Message, encoding};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MethodDescriptor, ReflectMessage};
use prost_types::{Duration, FieldMask, Struct, Timestamp, value};
use tonic::Code;
use tonic_types::StatusExt;

use crate::support::{Api, Scene, calls, method};

/// Past every limit on text, and on a list.
const HUGE: usize = 1_000_001;
const MANY: usize = 100_001;

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    /// `INVALID_ARGUMENT`, naming the field.
    Refused,
    /// `INVALID_ARGUMENT` from the decoder, which may not know the field.
    Unreadable,
    /// Taken, or refused clearly.
    Either,
}
use Verdict::*;

struct Case {
    /// From the request down to the field.
    path: Vec<String>,
    what: &'static str,
    verdict: Verdict,
    encoded: Vec<u8>,
}

fn delimited(field: &FieldDescriptor, bytes: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut encoded = Vec::new();
    encoding::bytes::encode(field.number(), &bytes.into(), &mut encoded);
    encoded
}

fn integer(field: &FieldDescriptor, value: i64) -> Vec<u8> {
    let mut encoded = Vec::new();
    encoding::int64::encode(field.number(), &value, &mut encoded);
    encoded
}

fn double(field: &FieldDescriptor, value: f64) -> Vec<u8> {
    let mut encoded = Vec::new();
    encoding::double::encode(field.number(), &value, &mut encoded);
    encoded
}

fn object(key: &str, kind: Option<value::Kind>) -> Struct {
    Struct { fields: [(key.to_owned(), prost_types::Value { kind })].into() }
}

fn nested(levels: usize) -> Struct {
    (1..levels).fold(Struct::default(), |inner, _| object("a", Some(value::Kind::StructValue(inner))))
}

fn values(field: &FieldDescriptor) -> Vec<(&'static str, Verdict, Vec<u8>)> {
    let data = |key, kind| delimited(field, object(key, kind).encode_to_vec());
    let string = |text: String| Some(value::Kind::StringValue(text));
    let time = |seconds, nanos| delimited(field, Timestamp { seconds, nanos }.encode_to_vec());
    let duration = |seconds, nanos| delimited(field, Duration { seconds, nanos }.encode_to_vec());
    let mask = |path: &str, count| delimited(field, FieldMask { paths: vec![path.into(); count] }.encode_to_vec());
    match field.kind() {
        Kind::String => vec![
            ("NUL", Refused, delimited(field, "a\0b")),
            ("huge", Refused, delimited(field, "x".repeat(HUGE))),
            ("not UTF-8", Unreadable, delimited(field, *b"a\xff")),
            ("empty", Either, delimited(field, "")),
            ("blank", Either, delimited(field, " \n\t")),
            ("other scripts", Either, delimited(field, "固İß مرحبا 👩‍🔬\u{202e}")),
            ("quotes and wildcards", Either, delimited(field, r#"'"%_\$1{now}../"#)),
        ],
        Kind::Enum(_) => vec![("unknown", Refused, integer(field, 99)), ("negative", Refused, integer(field, -1))],
        Kind::Int32 | Kind::Int64 => vec![
            ("negative", Refused, integer(field, -1)),
            ("zero", Either, integer(field, 0)),
            ("largest", Either, integer(field, if field.kind() == Kind::Int32 { i32::MAX.into() } else { i64::MAX })),
        ],
        Kind::Double => vec![
            ("NaN", Refused, double(field, f64::NAN)),
            ("infinite", Refused, double(field, f64::INFINITY)),
            ("negative", Refused, double(field, -1.0)),
            ("largest", Refused, double(field, f64::MAX)),
            ("tiny", Either, double(field, f64::MIN_POSITIVE)),
        ],
        Kind::Bool => vec![("neither true nor false", Either, integer(field, 7))],
        Kind::Message(message) => match message.full_name() {
            "google.protobuf.Struct" => vec![
                ("25 levels", Refused, delimited(field, nested(25).encode_to_vec())),
                ("200 levels", Unreadable, delimited(field, nested(200).encode_to_vec())),
                ("huge", Refused, data("a", string("x".repeat(HUGE)))),
                ("NUL", Refused, data("a", string("\0".into()))),
                ("NUL in a key", Refused, data("\0", string("a".into()))),
                ("NaN", Refused, data("a", Some(value::Kind::NumberValue(f64::NAN)))),
                ("no kind", Refused, data("a", None)),
                ("other scripts", Either, data("固", string("👩‍🔬".into()))),
            ],
            "google.protobuf.Timestamp" => vec![
                ("latest", Refused, time(i64::MAX, 0)),
                ("earliest", Refused, time(i64::MIN, 0)),
                ("negative nanos", Refused, time(1, -1)),
            ],
            "google.protobuf.Duration" => vec![
                ("negative", Refused, duration(-1, 0)),
                ("zero", Refused, duration(0, 0)),
                ("longest", Refused, duration(i64::MAX, i32::MAX)),
                ("shortest", Refused, duration(i64::MIN, i32::MIN)),
                ("too many nanos", Refused, duration(1, i32::MAX)),
            ],
            "google.protobuf.FieldMask" => vec![
                ("NUL", Refused, mask("\0", 1)),
                ("empty", Refused, mask("", 1)),
                ("deep", Refused, mask(&"model.".repeat(MANY), 1)),
                ("repeated", Either, mask("model", MANY)),
            ],
            other => {
                assert!(other.starts_with("legwork."), "add bad values for {other}");
                Vec::new()
            }
        },
        other => panic!("add bad values for {other:?}"),
    }
}

/// Such a field may be ignored, whatever it holds.
fn is_output_only(field: &FieldDescriptor) -> bool {
    let file = field.parent_message().parent_file();
    let places = &file.file_descriptor_proto().source_code_info.as_ref().expect("the contract's comments").location;
    places.iter().any(|place| place.path == field.path() && place.leading_comments().contains("Output only"))
}

/// What to append to `good`, for each of its fields at any depth.
fn cases(good: &DynamicMessage) -> Vec<Case> {
    let mut all = Vec::new();
    for field in good.descriptor().fields() {
        let case = |(what, verdict, encoded)| Case { path: Vec::new(), what, verdict, encoded };
        let mut own: Vec<_> = values(&field).into_iter().map(case).collect();
        if field.is_list() {
            let item = if matches!(field.kind(), Kind::Enum(_)) { integer(&field, 1) } else { delimited(&field, "") };
            own.push(case(("many", Refused, item.repeat(MANY))));
        }
        if let Some(kind) = field.kind().as_message().filter(|kind| kind.full_name().starts_with("legwork.")) {
            let value = good.get_field(&field);
            let inner = value.as_list().map_or(Some(&*value), <[_]>::first).and_then(|value| value.as_message());
            let inner = inner.cloned().unwrap_or_else(|| DynamicMessage::new(kind.clone()));
            let wrap = |case: Case| Case {
                encoded: delimited(&field, [inner.encode_to_vec(), case.encoded].concat()),
                ..case
            };
            own.extend(cases(&inner).into_iter().map(wrap));
        }
        let ignored = is_output_only(&field);
        for mut case in own {
            case.path.insert(0, field.name().to_owned());
            if ignored && case.verdict == Refused {
                case.verdict = Either;
            }
            all.push(case);
        }
    }
    all
}

/// Returns how many requests it made, and what was wrong with the answers.
async fn try_call(api: &Api, call: &MethodDescriptor, scene: &Scene) -> (usize, Vec<String>) {
    let good = DynamicMessage::deserialize(call.input(), scene.request(call.name())).unwrap();
    let whole = |case: Case| Case { encoded: [good.encode_to_vec(), case.encoded].concat(), ..case };
    let mut cases: Vec<_> = cases(&good).into_iter().map(whole).collect();
    cases.push(Case { path: Vec::new(), what: "nothing at all", verdict: Either, encoded: Vec::new() });
    // Refusals first, so that what they leave behind would be seen, and what the others change cannot cause one.
    cases.sort_by_key(|case| case.verdict == Either);

    let (count, mut faults) = (cases.len(), Vec::new());
    let mut before = Some(scene.snapshot().await);
    for Case { path, what, verdict, encoded } in cases {
        if let Some(before) = before.take_if(|_| verdict == Either) {
            assert_eq!(scene.snapshot().await, before, "a refused {} changed something", call.name());
        }
        let answer = api.send(call, encoded).await;
        let fine = answer.as_ref().map_or_else(
            |status| {
                let clear = status.get_details_error_info().is_some() && status.message().chars().count() <= 1_000;
                // On the task service's port, a finding's provenance is refused as a whole.
                let names = path.last().into_iter().chain(path.first().filter(|name| *name == "provenance"));
                let named = names.into_iter().any(|name| status.message().contains(name));
                clear
                    && match status.code() {
                        Code::InvalidArgument => verdict != Refused || named,
                        Code::NotFound | Code::AlreadyExists | Code::FailedPrecondition => verdict == Either,
                        _ => false,
                    }
            },
            |_| verdict == Either,
        );
        if !fine {
            let answer =
                answer.map_or_else(|status| format!("{:?}: {}", status.code(), status.message()), |_| "OK".into());
            faults.push(format!("{} with {} {what}: {answer:.200}", call.name(), path.join(".")));
        }
    }
    (count, faults)
}

async fn try_services(services: &[&str]) {
    let legwork = Scene::builder().start().await;
    let scene = Scene::new(&legwork, "ann").await;
    let admin = Api::admin(&legwork);
    let memory = Api::at(legwork.memory_url()).with_key(&legwork.service_token()).naming_owner("bob");
    let (mut requests, mut faults) = (0, Vec::new());
    for call in calls().iter().filter(|call| services.contains(&call.parent_service().name())) {
        let clients = match (call.parent_service().name(), call.name()) {
            ("OwnerService" | "SystemService", _) => vec![&admin],
            (_, "PurgeOwner") => vec![&memory],
            (_, "StoreFinding") => vec![&scene.api, &memory],
            _ => vec![&scene.api],
        };
        for api in clients {
            let (count, found) = try_call(api, call, &scene).await;
            requests += count;
            faults.extend(found);
        }
        for run in scene.api.list("ListRuns", json!({})).await {
            assert_ne!(scene.api.wait(&run).await["failure"]["reason"], "INTERNAL");
            scene.api.settled_deliveries(&run).await;
        }
    }
    println!("{requests} requests");
    assert!(requests > 100 && faults.is_empty(), "of {requests} requests:\n{}", faults.join("\n"));
    assert!(!legwork.server.log().contains("panicked"));
}

fn services() -> Vec<String> {
    legwork_proto::json::POOL.services().map(|service| service.name().to_owned()).collect()
}

#[tokio::test]
async fn every_field_of_the_task_api_is_checked() {
    try_services(&services().iter().map(String::as_str).filter(|name| *name != "MemoryService").collect::<Vec<_>>())
        .await;
}

#[tokio::test]
async fn every_field_of_the_memory_api_is_checked() {
    try_services(&["MemoryService"]).await;
}

#[tokio::test]
async fn a_task_at_every_limit_is_taken_and_kept_whole() {
    let legwork = Scene::builder().start().await;
    let api = Api::admin(&legwork);
    let input = (1..24).fold(json!({"n": 1.5}), |inner, _| json!({"a": inner}));
    let task = json!({"title": "固".repeat(200), "description": "😀".repeat(100_000), "input": input});
    let id = api.create(task.clone()).await;
    let changed = api.ok("UpdateTask", json!({"task": {"id": id, "metadata": input}})).await;
    assert_eq!([&changed["title"], &changed["input"], &changed["metadata"]], [&task["title"], &input, &input]);
    assert!(changed["description"] == task["description"]);
    assert_eq!(api.wait(&api.ok("LaunchTask", json!({"id": id})).await).await["state"], "SUCCEEDED");

    api.refuses("CreateTask", json!({"task": {"title": "固".repeat(201)}}), "INVALID_FIELD", "limit is 200").await;
    let garbage = api.send(&method("CreateTask"), vec![0xff; 16]).await.unwrap_err();
    assert_eq!(garbage.code(), Code::InvalidArgument, "{garbage}");
}
