//! Parsers for the values of flags.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{Timestamp, civil};
use legwork_proto::json;
use prost_types::{FieldMask, Struct};

use crate::{exit::Exit, files};

/// A value of the contract's enum `name`, such as `task.v1.Task.Priority`, by its lower-case name.
pub fn choice(name: &str) -> impl TypedValueParser<Value = i32> {
    let descriptor = json::POOL.get_enum_by_name(&format!("legwork.{name}")).expect("the enum is part of the contract");
    let names: Vec<String> = descriptor.values().skip(1).map(|value| value.name().to_lowercase()).collect();
    PossibleValuesParser::new(names.into_iter().map(|name| &*name.leak()))
        .map(move |name| descriptor.get_value_by_name(&name.to_uppercase()).map_or(0, |value| value.number()))
}

/// A time with an offset, or a date, which means its start in UTC.
pub fn time(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let date = || text.parse::<civil::Date>().ok().filter(|_| !text.contains(':'))?.in_tz("UTC").ok();
    (text.parse().ok().or_else(|| Some(date()?.timestamp())))
        .ok_or_else(|| "write it as 2030-01-31 or, with an offset, as 2030-01-31T08:00:00+01:00".into())
}

pub fn proto_time(text: &str) -> Result<prost_types::Timestamp, String> {
    time(text).map(legwork_proto::time::from_jiff)
}

/// A JSON object, or `@FILE` for one in a file.
pub fn object(text: &str) -> Result<Struct, String> {
    let text = match text.strip_prefix('@') {
        Some(path) => file(path)?,
        None => text.to_owned(),
    };
    let object: serde_json::Map<_, _> =
        serde_json::from_str(&text).map_err(|error| format!("it must be a JSON object: {error}"))?;
    json::object_from_json(object.into()).map_err(|error| error.to_string())
}

/// The content of a file, or of standard input for `-`.
pub fn file(path: &str) -> Result<String, String> {
    files::read_text(Path::new(path)).map_err(|error| format!("{error:#}"))
}

/// The fields that flags set, for an update's mask.
#[derive(Default)]
pub struct Changed(pub Vec<String>);

impl Changed {
    /// The flag's value, or the field's empty value if it was not given.
    pub fn take<T: Default>(&mut self, path: &str, flag: Option<T>) -> T {
        self.optional(path, flag).unwrap_or_default()
    }

    pub fn optional<T>(&mut self, path: &str, flag: Option<T>) -> Option<T> {
        flag.inspect(|_| self.0.push(path.to_owned()))
    }

    pub fn into_mask(self) -> anyhow::Result<Option<FieldMask>> {
        if self.0.is_empty() {
            return Err(Exit::Invalid.because("nothing to change; --help lists the flags"));
        }
        Ok(Some(FieldMask { paths: self.0 }))
    }
}
