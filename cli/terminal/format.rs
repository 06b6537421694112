//! Values as people read them.

use jiff::tz::TimeZone;
use legwork_proto::task::{Run, Usage};
use prost_types::Timestamp;

/// An enum value's name, such as `slot skipped`. Empty for the zero value.
pub fn word(name: &str) -> String {
    if name.ends_with("_UNSPECIFIED") { String::new() } else { name.to_lowercase().replace('_', " ") }
}

pub fn time(time: Option<Timestamp>) -> String {
    time_in(time, TimeZone::system())
}

pub fn time_in(time: Option<Timestamp>, zone: TimeZone) -> String {
    let time = time.and_then(legwork_proto::time::to_jiff);
    time.map(|time| time.to_zoned_datetime(zone).strftime("%F %T %Z").to_string()).unwrap_or_default()
}

pub fn duration(duration: Option<prost_types::Duration>) -> String {
    let duration = duration.and_then(|duration| std::time::Duration::try_from(duration).ok());
    duration.map(|duration| seconds(duration.as_secs_f64())).unwrap_or_default()
}

fn seconds(seconds: f64) -> String {
    if seconds < 60.0 {
        return format!("{seconds:.1}s");
    }
    humantime::format_duration(std::time::Duration::from_secs(seconds as u64)).to_string()
}

pub fn took(run: &Run) -> String {
    let micros = legwork_proto::time::to_micros;
    let span = run.start_time.zip(run.end_time).map(|(start, end)| micros(end).saturating_sub(micros(start)));
    span.map(|span| seconds(span as f64 / 1e6)).unwrap_or_default()
}

pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 1.0 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

pub fn cost(usage: Option<Usage>) -> String {
    usage.map(|usage| usage.cost_usd.map_or("cost unknown".into(), dollars)).unwrap_or_default()
}

pub fn usage(usage: Option<Usage>) -> String {
    let Some(Usage { input_tokens, output_tokens, .. }) = usage else { return String::new() };
    format!("{input_tokens} tokens in, {output_tokens} out, {}", cost(usage))
}

/// "1 note", "2 memories".
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    match (number.to_string(), noun.strip_suffix('y')) {
        (number, _) if number == "1" => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ies"),
        (number, None) => format!("{number} {noun}s"),
    }
}
