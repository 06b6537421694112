//! The database schemas of Legwork's services. A released migration never changes: add the next one.

pub struct Schema {
    /// Names the SQLite file and the table of applied migrations.
    pub service: &'static str,
    pub sqlite: &'static [&'static str],
    pub postgres: &'static [&'static str],
}

macro_rules! schema {
    ($service:literal: $($file:literal),+) => {
        Schema {
            service: $service,
            sqlite: &[$(include_str!(concat!("../", $service, "/sqlite/", $file))),+],
            postgres: &[$(include_str!(concat!("../", $service, "/postgres/", $file))),+],
        }
    };
}

pub const TASK: Schema = schema!("task": "0001_initial.sql");
pub const MEMORY: Schema = schema!("memory": "0001_initial.sql");
