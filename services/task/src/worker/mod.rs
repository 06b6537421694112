//! Performing runs: launching, claiming and leasing them, and doing the I/O that the core asks for.

pub mod briefs;
pub mod control;
pub mod dispatch;
mod driver;
pub mod held;
pub mod hub;
mod journal;
pub mod launch;
pub mod lease;
mod model_call;
mod review;
mod tool_calls;
mod waits;
