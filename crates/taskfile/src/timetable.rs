//! The times at which a task fires.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{Timestamp, civil, tz::TimeZone};

use crate::quoted;

const MAX_WHEN_BYTES: usize = 1_000;
const NICKNAMES: [(&str, &str); 6] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];
const FORMS: &str = "use cron such as `0 8 * * 1-5`, one of @hourly, @daily, @weekly, @monthly, @yearly and @manual, \
                     or a time such as 2030-01-31T08:00:00+01:00";

/// Each message continues a sentence that begins with the field's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error("when {0}")]
    When(String),
    #[error("time zone {0}")]
    TimeZone(String),
}

#[derive(Clone, Debug)]
pub struct Timetable {
    rule: Rule,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Rule {
    Manual,
    Once(Timestamp),
    Cron(Box<Cron>),
}

impl Timetable {
    /// An empty `when` is `@manual`, and an empty zone is UTC.
    pub fn parse(when: &str, time_zone: &str) -> Result<Self, ScheduleError> {
        let (when, time_zone) = (when.trim(), time_zone.trim());
        let rule = rule(when).map_err(|problem| ScheduleError::When(format!("is {}, {problem}", quoted(when))))?;
        let zone = zone(time_zone)
            .map_err(|problem| ScheduleError::TimeZone(format!("is {}, {problem}", quoted(time_zone))))?;
        Ok(Self { rule, zone })
    }

    /// The first time strictly after `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.rule {
            Rule::Manual => None,
            Rule::Once(at) => (*at > time).then_some(*at),
            Rule::Cron(cron) => {
                let second = Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
                cron.find_next_occurrence(&second, false).ok().map(|next| next.timestamp())
            }
        }
    }

    pub fn is_manual(&self) -> bool {
        matches!(self.rule, Rule::Manual)
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }
}

fn zone(name: &str) -> Result<TimeZone, &'static str> {
    if name.is_empty() {
        return Ok(TimeZone::UTC);
    }
    // The zone database has these two, as fixed offsets, which is rarely what their writer means.
    if name.eq_ignore_ascii_case("EST") || name.eq_ignore_ascii_case("MST") {
        return Err("which does not say whether summer time applies; name a place, such as America/New_York");
    }
    let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or("which is not an IANA zone; name one such as Europe/Berlin, America/New_York or UTC")
}

fn rule(when: &str) -> Result<Rule, String> {
    if when.len() > MAX_WHEN_BYTES {
        return Err(format!("which is longer than {MAX_WHEN_BYTES} characters"));
    }
    let when = when.to_ascii_lowercase();
    if when.is_empty() || when == "@manual" {
        return Ok(Rule::Manual);
    }
    if let Some(time) = when.strip_prefix("time:") {
        return once(time.trim());
    }
    if when.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.bytes().all(|b| b.is_ascii_digit())) {
        return once(&when);
    }
    let pattern = NICKNAMES.iter().find(|(name, _)| *name == when).map_or(when.as_str(), |(_, pattern)| pattern);
    cron(pattern).map(|cron| Rule::Cron(Box::new(cron)))
}

fn once(time: &str) -> Result<Rule, String> {
    match time.parse() {
        Ok(time) => Ok(Rule::Once(time)),
        Err(_) if time.parse::<civil::DateTime>().is_ok() => {
            Err("which needs a time of day and an offset, as in 2030-01-31T08:00:00Z or 2030-01-31T08:00:00+01:00"
                .into())
        }
        Err(_) => Err("which is not a real time in the form 2030-01-31T08:00:00+01:00".into()),
    }
}

fn cron(pattern: &str) -> Result<Cron, String> {
    let fields: Vec<&str> = pattern.split_whitespace().collect();
    if !(5..=6).contains(&fields.len()) || !pattern.chars().all(|c| c.is_ascii() || c.is_whitespace()) {
        return Err(format!("which is not a schedule; {FORMS}"));
    }
    refuse_ambiguity(&fields)?;
    // With this rule a job at set times, such as `30 1,13 * * *`, fires once when the clocks change.
    let parser = CronParser::builder()
        .seconds(Seconds::Optional)
        .year(Year::Disallowed)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    let cron = parser.parse(&fields.join(" ")).map_err(|error| {
        let cause = error.to_string();
        let cause = cause.trim_end_matches('.');
        format!("which is not valid cron ({cause}); the fields are [second] minute hour day month weekday")
    })?;
    // The search stops at croner's last year. The calendar repeats every 28 years, so 50 hold every kind of day.
    let start = civil::date((croner::YEAR_UPPER_LIMIT - 50) as i16, 1, 1).at(0, 0, 0, 0);
    match cron.find_next_occurrence(&start, true) {
        Ok(_) => Ok(cron),
        Err(_) => Err("which never fires, because no such day exists; `L` as the day is a month's last".into()),
    }
}

/// Refuses what cron programs read in different ways, or what does not do what it seems to say.
fn refuse_ambiguity(fields: &[&str]) -> Result<(), String> {
    const SPANS: [(&str, u32); 6] =
        [("weekday", 7), ("month", 12), ("day", 31), ("hour", 24), ("minute", 60), ("second", 60)];
    for (field, (name, span)) in fields.iter().rev().zip(SPANS) {
        let mut steps = field.split(',').filter_map(|part| part.split_once('/')?.1.parse::<u32>().ok());
        if let Some(step) = steps.find(|&step| step > span) {
            return Err(format!("whose step of {step} does not fit the {name} field, which starts over after {span}"));
        }
    }
    let (day, weekday) = (fields[fields.len() - 3], fields[fields.len() - 1]);
    let restricts = |field: &str| field != "*" && field != "?";
    if restricts(day) && restricts(weekday) && (day.starts_with('*') || weekday.starts_with('*')) {
        return Err("which some cron programs fire when both day and weekday match, and others when either does; \
                    put `*` in one of the two"
            .into());
    }
    if fields.len() == 6 && day == "?" && weekday.split(',').any(|part| part.starts_with(|c: char| c.is_ascii_digit()))
    {
        return Err("which looks like Quartz, where Sunday is 1 and not 0; name the weekdays, as in MON-FRI".into());
    }
    Ok(())
}
