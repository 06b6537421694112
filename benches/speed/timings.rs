//! A list of things that were timed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use legwork_testkit::within;

use crate::report::percentile;

const REPEATS: usize = 9;
/// Something slow is not repeated beyond this.
const ENOUGH: Duration = Duration::from_secs(1);

pub struct Timing {
    pub what: String,
    /// The interface.
    pub through: &'static str,
    pub size: usize,
    pub time: Duration,
}

#[derive(Default)]
pub struct Timings(pub Vec<Timing>);

impl Timings {
    pub fn add(&mut self, what: &str, through: &'static str, size: usize, time: Duration) {
        self.0.push(Timing { what: what.to_owned(), through, size, time });
    }

    pub async fn once<T>(
        &mut self,
        what: &str,
        through: &'static str,
        size: usize,
        job: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let began = Instant::now();
        let result = job.await.with_context(|| format!("{what}, through {through}"))?;
        self.add(what, through, size, began.elapsed());
        Ok(result)
    }

    /// Returns the last result.
    pub async fn median<T>(
        &mut self,
        what: &str,
        through: &'static str,
        size: usize,
        job: impl AsyncFn() -> Result<T>,
    ) -> Result<T> {
        let mut times = Vec::new();
        loop {
            let began = Instant::now();
            let result = within(what, job()).await.with_context(|| format!("{what}, through {through}"))?;
            times.push(began.elapsed());
            if times.len() == REPEATS || times.iter().sum::<Duration>() > ENOUGH {
                self.add(what, through, size, percentile(&mut times, 50));
                return Ok(result);
            }
        }
    }
}
