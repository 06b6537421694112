//! Legwork's task file and schedule parsers.
