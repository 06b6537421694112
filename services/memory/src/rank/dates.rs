//! Finds the periods that a query names, in English and in UTC.

use std::ops::Range;

use jiff::{
    Span, Timestamp, ToSpan,
    civil::{Date, Weekday},
    tz::Offset,
};

use super::terms;

const DAY: i64 = 86_400_000_000;
/// Things are often written down a few days after they happen.
const FADE: i64 = 7 * DAY;
/// How far back "in June" reaches.
const YEARS_BACK: i16 = 20;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 10] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
/// The stems of words that ask for anything at all.
const NO_TOPIC: [&str; 10] = ["happen", "learn", "find", "store", "note", "new", "news", "event", "anyth", "everyth"];

#[derive(Debug, Default)]
pub struct Dates {
    periods: Vec<Period>,
    /// The query asks about nothing but the time: "what happened yesterday?"
    pub are_the_subject: bool,
}

#[derive(Debug)]
struct Period {
    micros: Range<i64>,
    /// Counted from today, as "last week" is. Only such a period speaks of when something was stored.
    relative: bool,
}

/// How many words were read, and the first day and length of each period that they name.
type Reading = (usize, Vec<(Date, Span)>);

impl Dates {
    pub fn named_in(query: &str, now: Timestamp) -> Self {
        let today = Offset::UTC.to_datetime(now).date();
        let query = query.to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty());
        let words: Vec<_> = words.collect();
        let (mut dates, mut at, mut has_topic) = (Self::default(), 0, false);
        while at < words.len() {
            let (previous, ahead) = (at.checked_sub(1).map_or("", |before| words[before]), &words[at..]);
            let relative = relative(ahead, today).map(|reading| (reading, true));
            let Some(((read, periods), relative)) =
                relative.or_else(|| Some((absolute(previous, ahead, today)?, false)))
            else {
                terms::words(words[at], |word| has_topic |= !NO_TOPIC.contains(&&*terms::stem(word)));
                at += 1;
                continue;
            };
            let micros = |date: Date| Some(Offset::UTC.to_timestamp(date.into()).ok()?.as_microsecond());
            let period = |(first, length): (Date, Span)| {
                Some(Period { micros: micros(first)?..micros(first.checked_add(length).ok()?)?, relative })
            };
            dates.periods.extend(periods.into_iter().filter_map(period));
            at += read;
        }
        dates.are_the_subject = !has_topic;
        dates
    }

    pub fn is_empty(&self) -> bool {
        self.periods.is_empty()
    }

    /// 1 for a time in a named period, fading to 0 over the week after it. Unless `dated`, it is a time of storing.
    pub fn closeness(&self, time: i64, dated: bool) -> f32 {
        let begun = self.periods.iter().filter(|period| (dated || period.relative) && time >= period.micros.start);
        let closeness = |period: &Period| match time - period.micros.end {
            ..0 => 1.0,
            _ if period.relative => 0.0,
            late => 1.0 - (late + DAY) as f32 / (FADE + DAY) as f32,
        };
        begun.map(closeness).fold(0.0, f32::max)
    }
}

fn absolute(previous: &str, words: &[&str], today: Date) -> Option<Reading> {
    let word = |index: usize| words.get(index).copied().unwrap_or_default();
    let dates = |year: Option<i16>, month: i8, day: i8, length: Span| {
        let years = year.map_or(today.year() - YEARS_BACK..=today.year() + 1, |year| year..=year);
        years.filter_map(|year| Some((Date::new(year, month, day).ok()?, length))).collect::<Vec<_>>()
    };
    let with_year = |read: usize, month: i8, day: i8, length: Span| {
        let year = year(word(read));
        Some((read + usize::from(year.is_some()), dates(year, month, day, length)))
    };
    if let Some(year) = word(0).get(..4).and_then(year) {
        return match word(0).len() {
            4 => Some((1, dates(Some(year), 1, 1, 1.year()))),
            7 => Some((1, vec![(format!("{}-01", word(0)).parse().ok()?, 1.month())])),
            _ => Some((1, vec![(word(0).get(..10)?.parse().ok()?, 1.day())])),
        };
    }
    if let Some(quarter) = ["q1", "q2", "q3", "q4"].iter().position(|name| *name == word(0)) {
        return with_year(1, quarter as i8 * 3 + 1, 1, 3.months());
    }
    if let Some(day) = day(word(0)) {
        let at = if word(1) == "of" { 2 } else { 1 };
        return with_year(at + 1, month(word(at))?, day, 1.day());
    }
    let month = month(word(0))?;
    if let Some(day) = day(word(1)) {
        return with_year(2, month, day, 1.day());
    }
    // Alone, "may" and "march" are more often verbs, and "Jan" and "April" people.
    let introduced = ["in", "during", "of", "since", "early", "mid", "late", "last", "this"].contains(&previous);
    let introduced = introduced && word(0) == MONTHS[month as usize - 1] && (previous, word(0)) != ("this", "may");
    if introduced || year(word(1)).is_some() { with_year(1, month, 1, 1.month()) } else { None }
}

fn relative(words: &[&str], today: Date) -> Option<Reading> {
    let back = |span: Span| today.checked_sub(span).ok();
    let one = |read, first: Date, length| Some((read, vec![(first, length)]));
    let calendar = |read, unit: &str, ago: i32| {
        let (first, length) = unit_around(unit, today)?;
        one(read, first.checked_sub(length.checked_mul(ago.into()).ok()?).ok()?, length)
    };
    let rolling = |read, unit: &str, count: i32| {
        let first = back(unit_around(unit, today)?.1.checked_mul(count.into()).ok()?)?;
        one(read, first, first.until(today.tomorrow().ok()?).ok()?)
    };
    match *words {
        ["today" | "tonight", ..] => calendar(1, "day", 0),
        ["yesterday", ..] => calendar(1, "day", 1),
        ["tomorrow", ..] => calendar(1, "day", -1),
        ["last" | "past", number, unit, ..] if count(number).is_some() => rolling(3, unit, count(number)?),
        // "The last week of May" is not counted from today.
        ["last", _, "of", ..] => None,
        ["last" | "on", name, ..] if WEEKDAYS.contains(&name) => {
            let weekday = Weekday::from_monday_zero_offset(WEEKDAYS.iter().position(|day| *day == name)? as i8).ok()?;
            one(2, today.nth_weekday(-1, weekday).ok()?, 1.day())
        }
        ["past", unit, ..] => rolling(2, unit, 1),
        ["this", unit, ..] => calendar(2, unit, 0),
        ["last", unit, ..] => calendar(2, unit, 1),
        ["next", unit, ..] => calendar(2, unit, -1),
        [number, unit, "ago", ..] => calendar(3, unit, count(number)?),
        _ => None,
    }
}

/// The first day and the length of the day, week, month, quarter or year that has `date` in it.
fn unit_around(unit: &str, date: Date) -> Option<(Date, Span)> {
    Some(match unit.strip_suffix('s').unwrap_or(unit) {
        "day" | "morning" | "night" => (date, 1.day()),
        "week" => (date.checked_sub(date.weekday().to_monday_zero_offset().days()).ok()?, 1.week()),
        "month" => (date.first_of_month(), 1.month()),
        "quarter" => (Date::new(date.year(), (date.month() - 1) / 3 * 3 + 1, 1).ok()?, 3.months()),
        "year" => (date.first_of_year(), 1.year()),
        _ => return None,
    })
}

fn count(word: &str) -> Option<i32> {
    let spelled = NUMBERS.iter().position(|number| *number == word).map(|index| index as i32 + 1);
    if word == "a" { Some(1) } else { spelled.or(word.parse().ok()).filter(|count| (1..1_000).contains(count)) }
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1900..2200).contains(year))
}

fn month(word: &str) -> Option<i8> {
    let named = |name: &&str| {
        *name == word || word.len() == 3 && name.starts_with(word) || word == "sept" && *name == "september"
    };
    MONTHS.iter().position(named).map(|index| index as i8 + 1)
}

fn day(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// Asked on Wednesday, 10 March 2027.
    fn dates(query: &str) -> Dates {
        Dates::named_in(query, "2027-03-10T15:00:00Z".parse().unwrap())
    }

    fn micros(date: &str) -> i64 {
        format!("{date}T00:00:00Z").parse::<Timestamp>().unwrap().as_microsecond()
    }

    #[test]
    fn each_way_of_naming_a_period_is_read() {
        for (query, first, end) in [
            ("on 8 May, 2023?", "2023-05-08", "2023-05-09"),
            ("May 8th 2023", "2023-05-08", "2023-05-09"),
            ("the 8th of May 2023", "2023-05-08", "2023-05-09"),
            ("2023-05-08", "2023-05-08", "2023-05-09"),
            ("2023-05", "2023-05-01", "2023-06-01"),
            ("the last week of Sept. 2023", "2023-09-01", "2023-10-01"),
            ("Q4 2026", "2026-10-01", "2027-01-01"),
            ("sales in 2025", "2025-01-01", "2026-01-01"),
            ("yesterday", "2027-03-09", "2027-03-10"),
            ("last week", "2027-03-01", "2027-03-08"),
            ("last Friday", "2027-03-05", "2027-03-06"),
            ("last quarter", "2026-10-01", "2027-01-01"),
            ("three months ago", "2026-12-01", "2027-01-01"),
            ("the past 5 days", "2027-03-05", "2027-03-11"),
        ] {
            let found: Vec<_> = dates(query).periods.into_iter().map(|period| period.micros).collect();
            assert_eq!(found, vec![micros(first)..micros(end)], "{query}");
        }
    }

    #[test]
    fn a_month_without_a_year_is_that_month_of_any_year() {
        let june = dates("camping in June");
        assert_eq!(june.closeness(micros("2021-06-20"), true), 1.0);
        assert_eq!(june.closeness(micros("2021-08-20"), true), 0.0);
        assert!(!june.are_the_subject && dates("did anything happen in June?").are_the_subject);
    }

    #[test]
    fn words_that_only_look_like_dates_are_not() {
        for query in ["this may help", "did April march", "port 8080", "ERR-2023", "31 February 2023", "last call"] {
            assert!(dates(query).is_empty(), "{query}");
        }
    }

    #[test]
    fn a_time_of_storing_counts_only_for_a_period_counted_from_today() {
        assert_eq!(dates("yesterday").closeness(micros("2027-03-09"), false), 1.0);
        assert_eq!(dates("the 2027 forecast").closeness(micros("2027-03-09"), false), 0.0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn closeness_stays_from_zero_to_one(
            query in "((last|past|in|of|may|q1|years|week|ago|999|31st|2024|2024-02|2024-固|-5|\\PC{1,4}) ){0,8}",
            time in -62_135_596_800_000_000..253_402_207_200_000_000i64,
        ) {
            prop_assert!((0.0..=1.0).contains(&dates(&query).closeness(time, true)));
        }
    }
}
