//! A form's fields as text, so that a refused form comes back as it was typed.
//!
//! Fields are named by their paths in the API, which makes the changed ones an update mask.

use std::{collections::BTreeMap, str::FromStr};

use axum::{Extension, http::StatusCode};
use legwork_common::Error;
use legwork_proto::json;
use prost_types::{FieldMask, Struct};
use tonic::Status;

use crate::failure::{Refusal, Result};

/// The hidden field of an edit form that holds the values it was opened with.
const OPENED_WITH: &str = "opened_with";

pub type Posted = Extension<Form>;

#[derive(Clone, Default)]
pub struct Form {
    values: BTreeMap<String, String>,
    pub refusal: Option<Refusal>,
}

impl Form {
    /// Reads a query string or a posted body.
    pub fn parse(encoded: &[u8]) -> Self {
        Self::with(url::form_urlencoded::parse(encoded))
    }

    pub fn with<N: Into<String>, V: AsRef<str>>(values: impl IntoIterator<Item = (N, V)>) -> Self {
        // Browsers send every line break as CRLF, whatever they were given.
        let line_feeds = |text: &str| text.replace("\r\n", "\n").replace('\r', "\n");
        let values = values.into_iter().map(|(name, value)| (name.into(), line_feeds(value.as_ref())));
        Self { values: values.collect(), refusal: None }
    }

    /// A form that will know what the user changed, even if someone else edits the same thing meanwhile.
    pub fn for_editing(mut self) -> Self {
        let opened_with = serde_json::json!(self.values).to_string();
        self.values.insert(OPENED_WITH.into(), opened_with);
        self
    }

    /// `None` if nothing changed, since the API takes an empty mask to mean every field.
    pub fn changes(&self) -> Option<FieldMask> {
        let before: BTreeMap<String, String> = serde_json::from_str(self.get(OPENED_WITH)).ok()?;
        // A one-line field drops the line breaks of its value.
        let changed =
            |(name, old): &(String, String)| ![old, &old.replace('\n', "")].iter().any(|old| *old == self.get(name));
        let paths: Vec<_> = before.into_iter().filter(changed).map(|(name, _)| name).collect();
        (!paths.is_empty()).then_some(FieldMask { paths })
    }

    pub fn refused(mut self, status: Status) -> Result<Self> {
        self.refusal = Some(status.try_into()?);
        Ok(self)
    }

    pub fn status(&self) -> StatusCode {
        self.refusal.as_ref().map_or(StatusCode::OK, |refusal| refusal.status)
    }

    /// Whether the refusal is about this field. The API's path may begin with the message's name.
    pub fn is_wrong(&self, name: &str) -> bool {
        self.refusal.as_ref().is_some_and(|Refusal { field, .. }| {
            field == name || field.split_once('.').is_some_and(|(_, path)| path == name)
        })
    }

    /// As typed; empty if absent.
    pub fn get(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }

    /// The fields that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn trimmed(&self, name: &str) -> String {
        self.get(name).trim().to_owned()
    }

    pub fn is_on(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    /// Items between commas or line breaks.
    pub fn list(&self, name: &str) -> Vec<String> {
        self.get(name).split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    /// An enum's number from its name in the API; zero, which means unset, for any other text.
    pub fn choice<E: Into<i32>>(&self, name: &str, from_name: fn(&str) -> Option<E>) -> i32 {
        from_name(self.get(name)).map_or(0, Into::into)
    }

    /// `None` if empty. `expected` completes "must be …".
    pub fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Error> {
        let text = Some(self.get(name).trim()).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|_| Error::invalid(name, format!("must be {expected}")))).transpose()
    }

    /// `None` if empty.
    pub fn object(&self, name: &str) -> Result<Option<Struct>, Error> {
        if self.get(name).trim().is_empty() {
            return Ok(None);
        }
        let object = serde_json::from_str(self.get(name)).and_then(json::object_from_json);
        object.map(Some).map_err(|error| Error::invalid(name, format!("must be a JSON object: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn posted_back(opened: &Form, typed: &[(&str, &str)]) -> Form {
        Form::with(typed.iter().copied().chain([(OPENED_WITH, opened.get(OPENED_WITH))]))
    }

    #[test]
    fn what_a_browser_does_to_line_breaks_is_no_change() {
        let opened = Form::with([("body", "a\nb\rc"), ("title", "one\ntwo")]).for_editing();
        assert_eq!(posted_back(&opened, &[("body", "a\r\nb\r\nc"), ("title", "onetwo")]).changes(), None);
    }

    #[test]
    fn an_unticked_box_and_an_edit_are_the_only_changes() {
        let opened = Form::with([("review.enabled", "on"), ("title", "a"), ("body", "b")]).for_editing();
        let changes = posted_back(&opened, &[("title", "a"), ("body", "c"), ("proof", "x")]).changes().unwrap();
        assert_eq!(changes.paths, ["body", "review.enabled"]);
    }
}
