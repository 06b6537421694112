//! The gRPC API and Agent Task Mode, through the real binary.

mod agents;
mod artifacts;
mod bad_input;
mod credentials;
mod daily_digest;
mod delivery;
mod launch;
mod limits;
mod main_job;
mod many_schedules;
mod owners;
mod review;
mod schedules;
mod support;
mod system;
mod task_files;
mod tasks;
