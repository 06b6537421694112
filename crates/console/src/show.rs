//! Numbers, times and names as people read them.

use jiff::Timestamp;
use legwork_common::text;
use legwork_proto::{
    task::{Run, Task, Usage},
    time::to_jiff,
};

type Time = Option<prost_types::Timestamp>;

const NOTHING: &str = "–";

/// `REVIEW_REJECTED` as "Review rejected".
pub fn label(api_name: &str) -> String {
    if api_name == "STATE_UNSPECIFIED" {
        return "Not run yet".into();
    }
    let (first, rest) = api_name.split_at_checked(1).unwrap_or_default();
    format!("{first}{}", rest.to_lowercase().replace('_', " "))
}

pub fn number(value: &i64) -> String {
    match value {
        ..1_000 => value.to_string(),
        _ => format!("{},{:03}", number(&(value / 1_000)), value % 1_000),
    }
}

/// "1 run", "2 runs".
pub fn counted(count: &i64, one: &str, many: &str) -> String {
    format!("{} {}", number(count), if *count == 1 { one } else { many })
}

/// With more places for the small sums that one call costs.
pub fn dollars(usd: &f64) -> String {
    if *usd > 0.0 && *usd < 0.1 {
        return if *usd < 0.000_05 { "<$0.0001".into() } else { format!("${usd:.4}") };
    }
    let cents = (usd * 100.0).round() as i64;
    format!("${}.{:02}", number(&(cents / 100)), cents % 100)
}

pub fn cost(usage: &Option<Usage>) -> String {
    usage.and_then(|usage| usage.cost_usd).map_or(NOTHING.into(), |usd| dollars(&usd))
}

pub fn tokens(usage: &Option<Usage>) -> String {
    let usage = usage.unwrap_or_default();
    format!("{} in · {} out", number(&usage.input_tokens), number(&usage.output_tokens))
}

fn span(seconds: f64) -> String {
    let whole = seconds as i64;
    match whole {
        ..1 => format!("{:.0} ms", seconds.max(0.0) * 1e3),
        1..60 => format!("{seconds:.1} s"),
        60..3_600 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", whole / 3_600, whole / 60 % 60),
    }
}

pub fn duration(duration: &prost_types::Duration) -> String {
    span(duration.seconds as f64 + f64::from(duration.nanos) / 1e9)
}

/// Up to now, if there is no end yet.
pub fn between(start: &Time, end: &Time) -> String {
    let end = end.and_then(to_jiff).unwrap_or_else(Timestamp::now);
    start.and_then(to_jiff).map_or(NOTHING.into(), |start| span(end.duration_since(start).as_secs_f64()))
}

/// "5 min ago" or "in 3 h".
pub fn relative(time: &Time) -> String {
    let Some(time) = time.and_then(to_jiff) else { return NOTHING.into() };
    let seconds = Timestamp::now().duration_since(time).as_secs();
    let distance = match seconds.abs() {
        ..60 => return if seconds < 0 { "in under a minute" } else { "just now" }.into(),
        apart @ 60..3_600 => format!("{} min", apart / 60),
        apart @ 3_600..172_800 => format!("{} h", apart / 3_600),
        apart => format!("{} days", apart / 86_400),
    };
    if seconds < 0 { format!("in {distance}") } else { format!("{distance} ago") }
}

/// In UTC, by `strftime`'s rules. The page's script moves times to the reader's zone.
pub fn utc(time: &Time, format: &str) -> String {
    time.and_then(to_jiff).map_or(NOTHING.into(), |time| time.strftime(format).to_string())
}

/// The start of a text, on one line.
pub fn line(text: &str) -> String {
    text::one_line(&text::shorten(text.trim(), 200))
}

/// What a run came to, in a line.
pub fn gist(run: &Run) -> String {
    match (&run.failure, &run.pending_approval) {
        (Some(failure), _) => line(&format!("{}: {}", label(failure.reason().as_str_name()), failure.message)),
        (_, Some(approval)) => format!("Asks to call {}", approval.tool),
        _ => line(&run.summary),
    }
}

/// The task's `when`, unless it is only launched by hand.
pub fn timetable(task: &Task) -> Option<&str> {
    Some(task.schedule.as_ref()?.when.as_str()).filter(|when| !["", "@manual"].contains(when))
}

/// Empty for an empty object.
pub fn object(object: &Option<prost_types::Struct>) -> String {
    let object = object.as_ref().filter(|object| !object.fields.is_empty());
    object.map(legwork_proto::json::object_to_json).map_or(String::new(), |json| format!("{json:#}"))
}

/// A tool's arguments, indented. Characters that hide or reorder text are escaped, as someone may approve by them.
pub fn arguments(json: &str) -> String {
    let indented = serde_json::from_str::<serde_json::Value>(json).map_or(json.to_owned(), |json| format!("{json:#}"));
    text::escape(&indented, text::is_hidden)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_keep_the_places_that_matter() {
        let shown = [0.0, 0.000_01, 0.003_14, 0.5, 999.999, 1_234_567.8].map(|usd| dollars(&usd));
        assert_eq!(shown, ["$0.00", "<$0.0001", "$0.0031", "$0.50", "$1,000.00", "$1,234,567.80"]);
    }

    #[test]
    fn arguments_show_characters_that_would_hide_text() {
        assert_eq!(arguments("\"a\u{202e}b\u{e0041}\""), r#""a\u202eb\udb40\udc41""#);
        assert_eq!(arguments("{broken"), "{broken");
    }
}
