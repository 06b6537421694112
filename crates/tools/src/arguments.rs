//! Reads a model's arguments and checks them against a tool's schema.

use std::sync::{Arc, LazyLock};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use legwork_common::text;
use moka::sync::Cache;
use serde_json::{Map, Value};

const MAX_PROBLEMS: usize = 5;

/// By schema text, because a definition comes back from a run's journal as text.
static VALIDATORS: LazyLock<Cache<String, Arc<Validator>>> = LazyLock::new(|| Cache::new(4_096));

pub fn validator(schema: &str) -> Result<Arc<Validator>, String> {
    if let Some(validator) = VALIDATORS.get(schema) {
        return Ok(validator);
    }
    let parsed = serde_json::from_str(schema).map_err(|error| error.to_string())?;
    let options = jsonschema::options().offline().should_validate_formats(false);
    let validator = Arc::new(options.build(&parsed).map_err(|error| error.to_string())?);
    VALIDATORS.insert(schema.to_owned(), validator.clone());
    Ok(validator)
}

pub fn check(schema: &str, arguments: &str) -> Result<Value, String> {
    let validator = validator(schema).map_err(|error| format!("the tool's schema is unusable: {error}"))?;
    let mut value = parse(arguments)?;
    if validator.is_valid(&value) {
        return Ok(value);
    }
    forgive(&validator, &mut value);
    let problems: Vec<_> = validator.iter_errors(&value).take(MAX_PROBLEMS).map(|error| describe(&error)).collect();
    if problems.is_empty() { Ok(value) } else { Err(problems.join("; ")) }
}

fn parse(arguments: &str) -> Result<Value, String> {
    if arguments.trim().is_empty() {
        return Ok(Map::new().into());
    }
    match serde_json::from_str(&text::mend_json(arguments)) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err("they must be one JSON object".to_owned()),
        Err(error) => Err(format!("they are not valid JSON ({error})")),
    }
}

/// Mends the two slips whose meaning is plain: null for an argument that is left out, and a choice in other letter case.
fn forgive(validator: &Validator, value: &mut Value) {
    let mend = |error: ValidationError| {
        let meant = match (error.instance().as_ref(), error.kind()) {
            (Value::Null, _) => None,
            (Value::String(given), ValidationErrorKind::Enum { options }) => {
                let same = |option: &&Value| option.as_str().is_some_and(|option| option.eq_ignore_ascii_case(given));
                Some(options.as_array()?.iter().find(same)?.clone())
            }
            _ => return None,
        };
        Some((error.instance_path().as_str().to_owned(), meant))
    };
    for (path, meant) in validator.iter_errors(value).filter_map(mend).collect::<Vec<_>>() {
        match (meant, path.rsplit_once('/')) {
            (Some(meant), _) => drop(value.pointer_mut(&path).map(|given| *given = meant)),
            (None, Some((parent, name))) => {
                drop(value.pointer_mut(parent).and_then(Value::as_object_mut).map(|object| object.shift_remove(name)));
            }
            (None, None) => {}
        }
    }
}

/// Names the argument and the limit, and leaves out the value, which may be huge.
fn describe(error: &ValidationError) -> String {
    let path = error.instance_path().as_str().trim_start_matches('/');
    let name = if path.is_empty() { "the object" } else { path };
    let problem = match (error.kind(), error.instance().as_str()) {
        (ValidationErrorKind::MaxLength { limit }, Some(given)) => {
            format!("{name} has {} characters; the limit is {limit}", given.chars().count())
        }
        (ValidationErrorKind::Required { .. } | ValidationErrorKind::AdditionalProperties { .. }, _)
            if !path.is_empty() =>
        {
            format!("in {name}, {}", error.masked())
        }
        _ => error.masked_with(name).to_string(),
    };
    text::shorten(&problem, 400).into_owned()
}
