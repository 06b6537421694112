//! The pure core of a run: fold the journal into a [`State`], then ask [`next`] what to do. No I/O and no clock.

mod brief;
mod budget;
mod calls;
mod conversation;
mod ending;
mod entry;
pub mod prompts;
mod retry;
mod state;
mod step;
#[cfg(test)]
mod tests;

pub use brief::{Brief, ReviewBrief, Seat};
pub use ending::Ending;
pub use entry::{Entry, Launch};
pub use retry::discard;
pub use state::State;
pub use step::{Step, next};
