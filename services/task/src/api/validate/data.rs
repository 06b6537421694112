//! Free-form data: a task's `input` and `metadata`.

use legwork_common::{Error, Result};
use prost::Message;
use prost_types::{Struct, Value, value::Kind};

const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 24;

pub fn data(field: &str, data: Option<&Struct>) -> Result<()> {
    let Some(data) = data else { return Ok(()) };
    object(data, 1).map_err(|problem| Error::invalid(field, problem))?;
    match data.encoded_len() {
        ..=MAX_BYTES => Ok(()),
        bytes => Err(Error::invalid(field, format!("has {bytes} bytes; the limit is 256 KiB"))),
    }
}

fn object(object: &Struct, depth: usize) -> Result<(), &'static str> {
    object.fields.keys().try_for_each(|key| text(key))?;
    members(object.fields.values(), depth)
}

fn members<'a>(mut values: impl Iterator<Item = &'a Value>, depth: usize) -> Result<(), &'static str> {
    if depth > MAX_DEPTH {
        return Err("is nested too deeply; the limit is 24 levels");
    }
    values.try_for_each(|value| match &value.kind {
        None => Err("has a value of no kind; use null for nothing"),
        Some(Kind::NumberValue(number)) if !number.is_finite() => Err("has a number that is not finite"),
        Some(Kind::StringValue(string)) => text(string),
        Some(Kind::StructValue(inner)) => object(inner, depth + 1),
        Some(Kind::ListValue(list)) => members(list.values.iter(), depth + 1),
        Some(_) => Ok(()),
    })
}

fn text(text: &str) -> Result<(), &'static str> {
    if text.contains('\0') { Err("contains a NUL character; remove it") } else { Ok(()) }
}
