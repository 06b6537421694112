//! The `input` mapping. It is YAML, except where YAML would change what the model is told.

use std::ops::Range;

use prost_types::Struct;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use crate::{
    ParseError,
    entry::{Entry, prose},
};

pub fn read(entry: &Entry) -> Result<Option<Struct>, ParseError> {
    let document = entry.document();
    // First as it stands, which also refuses what is nested too deeply.
    let mut value: Value = entry.read(&document)?;
    if let Some(mended) = as_typed(&document).filter(|mended| *mended != document) {
        value = entry.read(&mended)?;
    }
    match value {
        Value::Null => Ok(None),
        Value::Object(_) => {
            if let Some(number) = inexact_number(&value) {
                return Err(entry.error(format!("holds {number}, which has too many digits to stay exact; quote it")));
            }
            let object = legwork_proto::json::object_from_json(value);
            object.map(Some).map_err(|error| entry.error(format!("cannot be used: {error}")))
        }
        _ => Err(entry.error("must be a mapping: put `name: value` lines below it, indented")),
    }
}

/// The document with quotes around each bare value that YAML would cut short, as `bug #12`, or respell, as `1.10`.
/// `None` if it is not YAML.
fn as_typed(document: &str) -> Option<String> {
    let (mut mended, mut copied, mut open) = (String::new(), 0, Vec::new());
    for event in Parser::new_from_str(document) {
        let (event, span) = event.ok()?;
        match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => open.push(style),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            // Between brackets people quote their text, as in JSON.
            Event::Scalar { value, style: ScalarStyle::Plain { implicit, .. }, tag: None, .. }
                if open.len() > 1 && open.last() == Some(&StructureStyle::Block) =>
            {
                let place = span.byte_range()?;
                let place = if implicit { before_hash(document, place.start) } else { Some(place) };
                let Some(Range { start, end }) = place else { continue };
                let rest = document.get(end..)?.lines().next().unwrap_or_default();
                let cut = if rest.trim_start().starts_with('#') { prose(rest) } else { "" };
                let value = if implicit { "" } else { &value };
                if start >= copied && (!cut.is_empty() || is_respelt(value) && !rest.trim_start().starts_with(':')) {
                    mended += &format!("{} {}", &document[copied..start], Value::from(format!("{value}{cut}").trim()));
                    copied = end + cut.len();
                }
            }
            _ => {}
        }
    }
    Some(mended + &document[copied..])
}

/// Where the value would stand, if the line at `offset` has only a comment after its colon or dash.
fn before_hash(document: &str, offset: usize) -> Option<Range<usize>> {
    let start = document.get(..offset)?.rfind('\n').map_or(0, |newline| newline + 1);
    let (before, _) = document[start..].lines().next()?.split_once(" #")?;
    let end = start + before.len();
    before.trim_end().ends_with([':', '-']).then_some(end..end)
}

/// A version such as `1.10`, or a code such as `12e3`. `2.0` and `1e-3` are plainly numbers.
fn is_respelt(value: &str) -> bool {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let around = |marks: &[char]| value.split_once(marks).filter(|(before, after)| digits(before) && digits(after));
    around(&['e', 'E']).is_some() || around(&['.']).is_some_and(|(_, after)| after.len() > 1 && after.ends_with('0'))
}

/// A `Struct` holds numbers as doubles, which would change the last digits of a long id.
fn inexact_number(value: &Value) -> Option<&serde_json::Number> {
    match value {
        Value::Number(number) => number.as_i128().is_some_and(|whole| whole.abs() > 1 << 53).then_some(number),
        Value::Array(items) => items.iter().find_map(inexact_number),
        Value::Object(fields) => fields.values().find_map(inexact_number),
        _ => None,
    }
}
