//! The memory service through gRPC, on SQLite or on the PostgreSQL that `LEGWORK_TEST_POSTGRES` names.

mod api;
mod embedders;
mod ranking;
mod real_models;
mod replicas;
mod sources;
mod support;
mod upkeep;
mod vectors;
