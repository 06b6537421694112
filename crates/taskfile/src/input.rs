//! The `input` mapping. It is YAML, except where YAML would change what the model is told.

use prost_types::Struct;
use serde_json::Value;

use crate::{
    ParseError,
    entry::{Entry, prose},
};

pub fn read(entry: &Entry) -> Result<Option<Struct>, ParseError> {
    let mut value: Value = entry.yaml()?;
    // Pasted JSON quotes its own text.
    if !entry.value.starts_with('{') {
        let mut texts = Vec::new();
        gather_texts(&value, &mut texts);
        let texts = texts.join("\n");
        let mend =
            |line: &&str| as_typed(line).filter(|_| !texts.contains(line.trim())).unwrap_or_else(|| (*line).into());
        let more: Vec<String> = entry.more.iter().map(mend).collect();
        if more != entry.more {
            value = Entry { more: more.iter().map(String::as_str).collect(), ..*entry }.yaml()?;
        }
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

/// The line with its bare value in quotes, if YAML would cut `bug #12` short or turn `1.10` into 1.1.
fn as_typed(line: &str) -> Option<String> {
    let item = line.trim_start().trim_start_matches("- ").trim_start();
    let value = match item.split_once(": ") {
        Some((key, value)) if !key.contains(['"', '\'', '{', '[', '#']) => value.trim_start(),
        None if item.len() < line.trim_start().len() => item,
        _ => return None,
    };
    let typed = prose(value.trim_end());
    let is_bare = !typed.starts_with(['"', '\'', '{', '[', '|', '>', '&', '*', '!']);
    let is_respelt = || {
        let is_whole = typed.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        !is_whole && serde_saphyr::from_str::<f64>(typed).is_ok_and(|number| number.to_string() != typed)
    };
    (is_bare && (typed.contains('#') || is_respelt()))
        .then(|| format!("{}'{}'", &line[..line.len() - value.len()], typed.replace('\'', "''")))
}

/// A line that stands in one of these is part of a block of text, and no `name: value`.
fn gather_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| gather_texts(item, texts)),
        Value::Object(fields) => fields.values().for_each(|item| gather_texts(item, texts)),
        _ => {}
    }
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
