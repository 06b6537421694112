//! The calendar that schedules, prompts and journals see. Leases use the database's clock instead.

use jiff::{SignedDuration, Timestamp, tz::Offset};

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock(pub SignedDuration);

impl Clock {
    pub fn now(self) -> Timestamp {
        Timestamp::now().saturating_add(self.0).unwrap_or(Timestamp::MAX)
    }

    pub fn micros(self) -> i64 {
        self.now().as_microsecond()
    }
}

pub fn instant(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros).unwrap_or(Timestamp::MAX)
}

/// The UTC month, as YYYYMM.
pub fn month(micros: i64) -> i64 {
    let date = Offset::UTC.to_datetime(instant(micros));
    i64::from(date.year()) * 100 + i64::from(date.month())
}

pub const DAY: i64 = 86_400_000_000;
