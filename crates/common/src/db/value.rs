//! The values that go into a query and come out of a row.

use crate::Owner;

/// A parameter. NULL keeps its type, which PostgreSQL needs.
#[derive(Clone, Debug)]
pub enum Value {
    Text(Option<String>),
    Int(Option<i64>),
    Bool(Option<bool>),
    Blob(Option<Vec<u8>>),
}

macro_rules! parameters {
    ($($from:ty => $variant:ident($convert:expr)),* $(,)?) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(Some($convert(value)))
            }
        }

        impl From<Option<$from>> for Value {
            fn from(value: Option<$from>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )*};
}

parameters! {
    String => Text(String::from),
    &String => Text(String::from),
    &str => Text(String::from),
    &Owner => Text(ToString::to_string),
    i64 => Int(i64::from),
    i32 => Int(i64::from),
    bool => Bool(bool::from),
    Vec<u8> => Blob(Vec::from),
    &[u8] => Blob(Vec::from),
}

/// What [`Row::get`](super::Row::get) can read: `String`, `i64`, `bool`, `Vec<u8>`, their borrowed forms and
/// options of them. Integer columns are BIGINT.
pub trait Column<'r>:
    sqlx::Decode<'r, sqlx::Sqlite>
    + sqlx::Type<sqlx::Sqlite>
    + sqlx::Decode<'r, sqlx::Postgres>
    + sqlx::Type<sqlx::Postgres>
{
}

impl<'r, T> Column<'r> for T where
    T: sqlx::Decode<'r, sqlx::Sqlite>
        + sqlx::Type<sqlx::Sqlite>
        + sqlx::Decode<'r, sqlx::Postgres>
        + sqlx::Type<sqlx::Postgres>
{
}
