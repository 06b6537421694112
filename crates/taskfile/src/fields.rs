//! The keys of the front matter, and the task that they make.

use legwork_proto::task::{Review, Schedule, Task, schedule::Status, task::Priority};

use crate::{ParseError, ScheduleError, Timetable, entry::Entry, input, layout, quoted};

/// Above what a file with every field at its limit takes.
const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_TITLE_CHARS: usize = 200;
const MAX_ROUNDS: i32 = 20;

type Setter = fn(&mut Task, &Entry) -> Result<(), ParseError>;

const KEYS: [(&str, Setter); 14] = [
    ("title", |task, entry| entry.text().map(|text| task.title = text)),
    ("description", |task, entry| entry.text().map(|text| task.description = text)),
    ("sessionId", |task, entry| entry.word().map(|word| task.session_id = word.unwrap_or_default())),
    ("agent", |task, entry| entry.word().map(|word| task.agent_id = word.unwrap_or_default())),
    ("model", |task, entry| entry.word().map(|word| task.model = word.unwrap_or_default())),
    ("reviewModel", |task, entry| entry.word().map(|word| review(task).model = word.unwrap_or_default())),
    ("when", set_when),
    ("timezone", set_time_zone),
    ("status", set_status),
    ("kind", check_kind),
    ("priority", set_priority),
    ("review", set_review),
    ("maxRounds", set_max_rounds),
    ("input", |task, entry| input::read(entry).map(|input| task.input = input)),
];

/// `schedule.time_zone` is empty unless the file names a zone.
pub fn parse(content: &str) -> Result<Task, ParseError> {
    if content.len() > MAX_FILE_BYTES {
        return Err(ParseError::new(1, format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let lines = layout::lines(content);
    if let Some(index) = lines.iter().position(|line| line.contains('\0')) {
        return Err(ParseError::new(index + 1, "the line holds a NUL character; save the file as UTF-8 text"));
    }
    let layout = layout::split(&lines)?;

    let mut task = Task { review: Some(Review::default()), schedule: Some(Schedule::default()), ..Task::default() };
    let mut set_on_line = [None; KEYS.len()];
    for entry in &layout.entries {
        let index = key_index(entry.key).ok_or_else(|| unknown_key(entry))?;
        if let Some(line) = set_on_line[index].replace(entry.line) {
            return Err(entry.error(format!("is already set on line {line}; remove one of the two")));
        }
        KEYS[index].1(&mut task, entry)?;
    }

    let blank = |line: &&&str| line.trim().is_empty();
    let mut start = layout.body.iter().take_while(blank).count();
    let mut title_line = key_index("title").and_then(|index| set_on_line[index]).unwrap_or(1);
    if task.title.is_empty()
        && let Some(heading) =
            layout.body.get(start).and_then(|line| line.trim().strip_prefix('#')?.strip_prefix(char::is_whitespace))
    {
        task.title = heading.trim().to_owned();
        title_line = layout.body_line + start;
        start += 1 + layout.body[start + 1..].iter().take_while(blank).count();
    }
    check_title(&task.title).map_err(|problem| ParseError::new(title_line, problem))?;
    task.body = layout.body[start..].join("\n").trim_end().to_owned();
    if task.body.is_empty() {
        let line = layout.body_line.min(lines.len());
        return Err(ParseError::new(line, "the task has no body; say what to do below the title and settings"));
    }
    Ok(task)
}

fn check_title(title: &str) -> Result<(), String> {
    match title.chars().count() {
        0 => Err("the task has no title; give `title:` in the front matter, or begin with a `# Heading`".into()),
        1..=MAX_TITLE_CHARS => Ok(()),
        chars => Err(format!("the title has {chars} characters; the limit is {MAX_TITLE_CHARS}")),
    }
}

/// `session_id`, `Session ID` and `sessionId` are one key.
fn canonical(key: &str) -> String {
    key.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).take(64).flat_map(char::to_lowercase).collect()
}

fn key_index(key: &str) -> Option<usize> {
    let key = canonical(key);
    // What the commands call it.
    let key = if key == "channel" { "sessionId" } else { &key };
    KEYS.iter().position(|(name, _)| name.eq_ignore_ascii_case(key))
}

pub fn is_known(key: &str) -> bool {
    key.starts_with(char::is_alphabetic) && key_index(key).is_some()
}

fn unknown_key(entry: &Entry) -> ParseError {
    const SYNONYMS: [(&str, &str); 6] = [
        ("schedule", "when"),
        ("cron", "when"),
        ("name", "title"),
        ("tz", "timezone"),
        ("channel", "sessionId"),
        ("rounds", "maxRounds"),
    ];
    let key = canonical(entry.key);
    let names = KEYS.map(|(name, _)| name);
    let nearest = (names.iter().map(|name| (*name, *name)).chain(SYNONYMS))
        .map(|(spelling, name)| (strsim::damerau_levenshtein(&key, &canonical(spelling)), name))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= (key.len() / 3).max(1));
    let hint = match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None => format!("the keys are {}", names.join(", ")),
    };
    ParseError::new(entry.line, format!("{} is not a known key; {hint}", quoted(entry.key)))
}

fn review(task: &mut Task) -> &mut Review {
    task.review.get_or_insert_default()
}

fn schedule(task: &mut Task) -> &mut Schedule {
    task.schedule.get_or_insert_default()
}

fn check_schedule(entry: &Entry, when: &str, time_zone: &str) -> Result<(), ParseError> {
    match Timetable::parse(when, time_zone) {
        Ok(_) => Ok(()),
        Err(ScheduleError::When(problem) | ScheduleError::TimeZone(problem)) => Err(entry.error(problem)),
    }
}

fn set_when(task: &mut Task, entry: &Entry) -> Result<(), ParseError> {
    let when = entry.word()?.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    check_schedule(entry, &when, "")?;
    schedule(task).when = when;
    Ok(())
}

fn set_time_zone(task: &mut Task, entry: &Entry) -> Result<(), ParseError> {
    let zone = entry.word()?.unwrap_or_default();
    check_schedule(entry, "", &zone)?;
    schedule(task).time_zone = zone;
    Ok(())
}

fn set_status(task: &mut Task, entry: &Entry) -> Result<(), ParseError> {
    let choices = [("enabled", Status::Enabled), ("paused", Status::Paused), ("disabled", Status::Disabled)];
    schedule(task).set_status(entry.choice(&choices)?.unwrap_or_default());
    Ok(())
}

fn check_kind(_: &mut Task, entry: &Entry) -> Result<(), ParseError> {
    if entry.word()?.is_some_and(|kind| kind.eq_ignore_ascii_case("script")) {
        return Err(entry.error(
            "is script, which Legwork refuses: anyone with a key could run commands on the server. \
             Use `kind: agent`, and offer commands through an MCP server",
        ));
    }
    entry.choice(&[("agent", ())]).map(drop)
}

fn set_priority(task: &mut Task, entry: &Entry) -> Result<(), ParseError> {
    use Priority::*;
    let choices = [("low", Low), ("medium", Medium), ("high", High), ("critical", Critical)];
    task.set_priority(entry.choice(&choices)?.unwrap_or_default());
    Ok(())
}

fn set_review(task: &mut Task, entry: &Entry) -> Result<(), ParseError> {
    let choices = [("true", true), ("false", false), ("yes", true), ("no", false), ("on", true), ("off", false)];
    review(task).enabled = entry.choice(&choices)?.unwrap_or_default();
    Ok(())
}

fn set_max_rounds(task: &mut Task, entry: &Entry) -> Result<(), ParseError> {
    let Some(word) = entry.word()? else { return Ok(()) };
    review(task).max_rounds =
        (word.parse().ok().filter(|rounds| (1..=MAX_ROUNDS).contains(rounds))).ok_or_else(|| {
            entry.error(format!("is {}; it must be a whole number from 1 to {MAX_ROUNDS}", quoted(&word)))
        })?;
    Ok(())
}
