//! Checks of request fields. Each error names the field and the limit.

use crate::{Error, Result};

/// Text that may be empty.
pub fn text(field: &str, value: &str, max_chars: usize) -> Result<()> {
    if value.len() > max_chars {
        let chars = value.chars().count();
        if chars > max_chars {
            return Err(Error::invalid(field, format!("has {chars} characters; the limit is {max_chars}")));
        }
    }
    if value.contains('\0') {
        return Err(Error::invalid(field, "contains a NUL character; remove it"));
    }
    Ok(())
}

pub fn required(field: &str, value: &str, max_chars: usize) -> Result<()> {
    if value.trim().is_empty() {
        return Err(Error::invalid(field, "is required"));
    }
    text(field, value, max_chars)
}

/// The id of something to look up.
pub fn id(field: &str, value: &str) -> Result<()> {
    required(field, value, 128)
}

/// An id that the caller chooses. It is safe in a header, a URL and a path.
pub fn name(field: &str, value: &str) -> Result<()> {
    required(field, value, 63)?;
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !value.starts_with(|c: char| c.is_ascii_alphanumeric()) || !value.chars().all(allowed) {
        return Err(Error::invalid(
            field,
            "must be letters, digits, '-', '_' and '.', starting with a letter or digit",
        ));
    }
    Ok(())
}

pub fn range<T: PartialOrd + std::fmt::Display>(field: &str, value: T, min: T, max: T) -> Result<()> {
    // Written this way round so that NaN fails.
    if value >= min && value <= max {
        return Ok(());
    }
    Err(Error::invalid(field, format!("is {value}; it must be from {min} to {max}")))
}

pub fn known<E: TryFrom<i32>>(field: &str, value: i32) -> Result<E> {
    E::try_from(value).map_err(|_| Error::invalid(field, format!("has the unknown value {value}")))
}

/// A time, as microseconds.
pub fn time(field: &str, value: Option<prost_types::Timestamp>) -> Result<Option<i64>> {
    let micros = |time| legwork_proto::time::to_jiff(time).map(|time| time.as_microsecond());
    value
        .map(|time| micros(time).ok_or_else(|| Error::invalid(field, "is not a time in the years 1 to 9999")))
        .transpose()
}
