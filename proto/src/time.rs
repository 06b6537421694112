//! Protobuf times as jiff times and as the microseconds that the databases hold.

use prost_types::Timestamp;

pub fn now_micros() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

pub fn from_micros(micros: i64) -> Timestamp {
    Timestamp { seconds: micros.div_euclid(1_000_000), nanos: (micros.rem_euclid(1_000_000) * 1_000) as i32 }
}

pub fn to_micros(time: Timestamp) -> i64 {
    time.seconds.saturating_mul(1_000_000).saturating_add(i64::from(time.nanos / 1_000))
}

pub fn from_jiff(time: jiff::Timestamp) -> Timestamp {
    from_micros(time.as_microsecond())
}

/// `None` for a time outside the years 1 to 9999, which protobuf does not allow.
pub fn to_jiff(time: Timestamp) -> Option<jiff::Timestamp> {
    const YEAR_ONE: i64 = -62_135_596_800;
    if time.seconds < YEAR_ONE || !(0..1_000_000_000).contains(&time.nanos) {
        return None;
    }
    jiff::Timestamp::new(time.seconds, time.nanos).ok()
}
