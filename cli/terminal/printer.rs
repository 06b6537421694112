//! Messages of the API as tables, as details or as JSON.

use std::io::{self, IsTerminal};

use comfy_table::{ColumnConstraint, ContentArrangement, Row, Table, presets};
use legwork_common::text::shorten;
pub use legwork_proto::json::to_json;
use prost::Name;
use serde_json::Value;

use legwork_common::text::one_line;

use super::{harmless, note, print};

/// A message that has a row in a table.
pub trait Listed: Name {
    /// What a list of them is called.
    const PLURAL: &str;
    /// The last column is free text, which is cut to fit the terminal.
    const COLUMNS: &[&str];

    fn row(&self) -> Vec<String>;
}

/// A message that can be shown by itself.
pub trait Details: Name {
    /// Those with an empty value are left out.
    fn fields(&self) -> Vec<(&'static str, String)>;

    /// Long text that follows the fields.
    fn text(&self) -> String {
        String::new()
    }
}

#[derive(Clone, Copy)]
pub struct Printer {
    pub json: bool,
}

impl Printer {
    /// Aligned under a header on a terminal, and as bare tab-separated lines in a pipe.
    pub fn list<T: Listed>(self, items: &[T]) -> anyhow::Result<()> {
        if self.json {
            return print_json(&items.iter().map(to_json).collect::<Result<Value, _>>()?);
        }
        let rows = items.iter().map(|item| item.row().iter().map(|cell| harmless(&one_line(cell))).collect::<Vec<_>>());
        if items.is_empty() {
            note(format!("No {}.", T::PLURAL));
        } else if io::stdout().is_terminal() {
            print(table(T::COLUMNS, rows))?;
        } else {
            print(rows.map(|row| row.join("\t")).collect::<Vec<_>>().join("\n"))?;
        }
        Ok(())
    }

    pub fn details<T: Details>(self, item: &T) -> anyhow::Result<()> {
        if self.json {
            return print_json(&to_json(item)?);
        }
        let mut fields = item.fields();
        fields.retain(|(_, value)| !value.is_empty());
        let width = fields.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
        for (name, value) in fields {
            print(format!("{name:width$}  {}", value.replace(['\n', '\t'], " ")))?;
        }
        match item.text().trim_end() {
            "" => Ok(()),
            text => Ok(print(format!("\n{text}"))?),
        }
    }

    /// The answer to a change: `result`, such as a new id, for a script to capture, and `sentence` for a person.
    pub fn changed(self, item: &impl Name, result: &str, sentence: impl AsRef<str>) -> anyhow::Result<()> {
        note(sentence);
        self.value(&to_json(item)?, result)
    }

    /// `json` or, without `--json`, `text` unless it is empty.
    pub fn value(self, json: &Value, text: &str) -> anyhow::Result<()> {
        match text {
            _ if self.json => print_json(json),
            "" => Ok(()),
            text => Ok(print(text)?),
        }
    }
}

fn print_json(value: &Value) -> anyhow::Result<()> {
    Ok(print(format!("{value:#}"))?)
}

fn table(columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_truncation_indicator("…");
    table.set_content_arrangement(ContentArrangement::Dynamic).set_header(columns);
    for cells in rows {
        let mut row = Row::from(cells.iter().map(|cell| shorten(cell, 300)));
        row.max_height(1);
        table.add_row(row);
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        // A cut id cannot be copied, and a narrow terminal must not squeeze the text out.
        column.set_constraint(if index + 1 < columns.len() {
            ColumnConstraint::ContentWidth
        } else {
            ColumnConstraint::LowerBoundary(comfy_table::Width::Fixed(24))
        });
    }
    table.trim_fmt()
}
