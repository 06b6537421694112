//! Turns requests into checked values, with their defaults filled in.

use legwork_common::{Error, Owner, Result, check};
use legwork_proto::{
    memory::{Finding, Memory, Provenance, RecallRequest, finding::Type, memory::State},
    time,
};

use crate::{
    index::Filter,
    recall::Query,
    store::{Draft, default_summary},
};

pub const MAX_BATCH: usize = 1_000;
pub const MAX_SOURCE_FINDINGS: usize = 100_000;
const MAX_SOURCE_CHARS: usize = 512;
const DEFAULT_IMPORTANCE: f64 = 0.6;

/// Checks each item of a list, naming it `field[index]` in errors.
pub fn each<T, U>(field: &str, items: Vec<T>, max: usize, check: impl Fn(&str, T) -> Result<U>) -> Result<Vec<U>> {
    if items.len() > max {
        return Err(Error::invalid(field, format!("has {} entries; the limit is {max}", items.len())));
    }
    items.into_iter().enumerate().map(|(index, item)| check(&format!("{field}[{index}]"), item)).collect()
}

pub fn source(field: &str, value: &str) -> Result<()> {
    check::text(field, value, MAX_SOURCE_CHARS)?;
    if value.contains(['\n', '\r']) {
        return Err(Error::invalid(field, "must be one line"));
    }
    Ok(())
}

fn tags(field: &str, tags: Vec<String>) -> Result<Vec<String>> {
    each(field, tags, Draft::MAX_TAGS, |field, tag| check::required(field, &tag, 64).map(|()| tag))
}

/// An id of a task, run or agent, which may be empty.
pub fn optional_name(field: &str, value: &str) -> Result<()> {
    if value.is_empty() { Ok(()) } else { check::name(field, value) }
}

/// May be empty.
fn memory_id(field: &str, value: &str) -> Result<()> {
    let well_formed = |rest: &str| (1..=32).contains(&rest.len()) && rest.bytes().all(|c| c.is_ascii_alphanumeric());
    if value.is_empty() || value.strip_prefix("m_").is_some_and(well_formed) {
        return Ok(());
    }
    Err(Error::invalid(field, "is not a memory's id, which is `m_` and up to 32 letters and digits"))
}

pub fn finding(owner: &Owner, field: &str, finding: Finding) -> Result<Draft> {
    let named = |name: &str| format!("{field}.{name}");
    check::required(&named("content"), &finding.content, 8_000)?;
    check::text(&named("summary"), &finding.summary, 200)?;
    source(&named("source"), &finding.source)?;
    memory_id(&named("supersedes"), &finding.supersedes)?;
    let importance = finding.importance.unwrap_or(DEFAULT_IMPORTANCE);
    check::range(&named("importance"), importance, 0.0, 1.0)?;
    let kind = match check::known(&named("type"), finding.r#type)? {
        Type::Unspecified => Type::Semantic,
        kind => kind,
    };
    let memory = Memory {
        summary: if finding.summary.trim().is_empty() { default_summary(&finding.content) } else { finding.summary },
        content: finding.content,
        r#type: kind.into(),
        tags: tags(&named("tags"), finding.tags)?,
        importance,
        event_time: check::time(&named("event_time"), finding.event_time)?.map(time::from_micros),
        expire_time: check::time(&named("expire_time"), finding.expire_time)?.map(time::from_micros),
        state: State::Active.into(),
        ..Memory::default()
    };
    let origin = Provenance { source: finding.source, supersedes: finding.supersedes, ..Provenance::default() };
    Ok(Draft::new(owner, memory, vec![origin]))
}

/// A finding of `ReplaceSource`.
pub fn passage(owner: &Owner, field: &str, source: &str, passage: Finding) -> Result<Draft> {
    if !passage.source.is_empty() && passage.source != source {
        return Err(Error::invalid(format!("{field}.source"), "must be empty or the same as the request's source"));
    }
    finding(owner, field, Finding { source: source.to_owned(), ..passage })
}

fn storer(field: &str, origin: &Provenance) -> Result<()> {
    optional_name(&format!("{field}.task_id"), &origin.task_id)?;
    optional_name(&format!("{field}.run_id"), &origin.run_id)?;
    optional_name(&format!("{field}.agent_id"), &origin.agent_id)
}

/// Makes the draft a finding of the run that `given` names, if it names one.
pub fn attribute(draft: &mut Draft, given: Provenance) -> Result<()> {
    storer("provenance", &given)?;
    if given.task_id.is_empty() && given.run_id.is_empty() && given.agent_id.is_empty() {
        return Ok(());
    }
    check::id("provenance.task_id", &given.task_id)?;
    check::id("provenance.run_id", &given.run_id)?;
    let supersedes = draft.origins.pop().unwrap_or_default().supersedes;
    let source = format!("agent-task:{}", given.task_id);
    draft.origins.push(Provenance { source, supersedes, position: 0, retracted: false, ..given });
    Ok(())
}

/// A memory as `ListMemories` gave it, or any part of one that has its content.
pub fn exported(owner: &Owner, field: &str, memory: Memory) -> Result<Draft> {
    let named = |name: &str| format!("{field}.{name}");
    let Memory { id, content, summary, r#type, tags, importance, event_time, expire_time, .. } = memory;
    memory_id(&named("id"), &id)?;
    // An export always has ids, and there a zero is meant; elsewhere it stands for a field that was left out.
    let importance = (importance != 0.0 || !id.is_empty()).then_some(importance);
    let (source, supersedes) = (memory.source, memory.supersedes);
    let given = Finding { content, summary, r#type, tags, importance, source, event_time, expire_time, supersedes };
    let mut draft = finding(owner, field, given)?;
    draft.memory.id = id;
    draft.memory.create_time = check::time(&named("create_time"), memory.create_time)?.map(time::from_micros);
    match check::known(&named("state"), memory.state)? {
        State::Expired if expire_time.is_none() => {
            return Err(Error::invalid(named("expire_time"), "is required when the state is EXPIRED"));
        }
        State::Unspecified | State::Active | State::Expired => {}
        state => draft.memory.set_state(state),
    }
    let mut origins = each(&named("provenance"), memory.provenance, 100_000, |field, origin| {
        storer(field, &origin)?;
        self::source(&format!("{field}.source"), &origin.source)?;
        memory_id(&format!("{field}.supersedes"), &origin.supersedes)?;
        check::range(&format!("{field}.position"), origin.position, 0, 1 << 53).map(|()| origin)
    })?;
    let stated = draft.origins.pop().unwrap_or_default();
    if origins.is_empty() {
        origins.push(Provenance::default());
    }
    if origins.iter().all(|origin| origin.supersedes.is_empty()) {
        origins[0].supersedes = stated.supersedes;
    }
    if origins[0].source.is_empty() {
        origins[0].source = stated.source;
    } else if !stated.source.is_empty() && stated.source != origins[0].source {
        return Err(Error::invalid(named("source"), "must be the same as the source of the first provenance"));
    }
    draft.origins = origins;
    Ok(draft)
}

pub fn recall(request: RecallRequest) -> Result<Query> {
    check::required("query", &request.query, 2_000)?;
    check::range("limit", request.limit, 0, 100)?;
    check::range("max_characters", request.max_characters, 0, i32::MAX)?;
    source("source", &request.source)?;
    let types = each("types", request.types, 10, |field, kind| match check::known(field, kind)? {
        Type::Unspecified => Err(Error::invalid(field, "must be SEMANTIC, PROCEDURAL or EPISODIC")),
        kind => Ok(kind),
    })?;
    let start = check::time("start_time", request.start_time)?.unwrap_or(i64::MIN);
    let end = check::time("end_time", request.end_time)?.unwrap_or(i64::MAX);
    if end < start {
        return Err(Error::invalid("end_time", "must not be before start_time"));
    }
    Ok(Query {
        text: request.query,
        limit: if request.limit == 0 { 10 } else { request.limit as usize },
        max_characters: if request.max_characters == 0 { usize::MAX } else { request.max_characters as usize },
        filter: Filter {
            types,
            tags: tags("tags", request.tags)?,
            source: Some(request.source).filter(|source| !source.is_empty()),
            times: start..end,
        },
    })
}
