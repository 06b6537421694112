//! Task files and schedules, through the crate's public API.

mod files;
mod schedules;

use proptest::{prelude::ProptestConfig, test_runner::RngSeed};

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() }
}
