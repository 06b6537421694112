use jiff::{SignedDuration, Timestamp};
use legwork_taskfile::{ScheduleError, Timetable};
use proptest::prelude::*;

fn times(timetable: &Timetable, after: Timestamp) -> impl Iterator<Item = Timestamp> {
    std::iter::successors(timetable.next_after(after), |&time| timetable.next_after(time))
}

#[track_caller]
fn assert_fires(when: &str, zone: &str, after: &str, expected: &[&str]) {
    let timetable = Timetable::parse(when, zone).unwrap();
    let expected: Vec<Timestamp> = expected.iter().map(|time| time.parse().unwrap()).collect();
    assert_eq!(times(&timetable, after.parse().unwrap()).take(expected.len()).collect::<Vec<_>>(), expected, "{when}");
}

#[test]
fn a_set_time_fires_once_when_the_clocks_change() {
    let zone = "America/New_York";
    assert_fires("30 2 * * *", zone, "2027-03-13T12:00Z", &["2027-03-14T07:00Z", "2027-03-15T06:30Z"]);
    assert_fires("30 1 * * *", zone, "2027-11-06T12:00Z", &["2027-11-07T05:30Z", "2027-11-08T06:30Z"]);
    assert_fires("30 1,13 * * *", zone, "2027-11-07T00:00Z", &["2027-11-07T05:30Z", "2027-11-07T18:30Z"]);
    // Asked during the repeated hour, as after a restart.
    assert_fires("30 1 * * *", zone, "2027-11-07T06:10Z", &["2027-11-08T06:30Z"]);
    assert_fires(
        "@hourly",
        zone,
        "2027-11-07T04:30Z",
        &["2027-11-07T05:00Z", "2027-11-07T06:00Z", "2027-11-07T07:00Z"],
    );
}

#[test]
fn weekdays_count_from_sunday_as_0_or_7() {
    let friday = "2027-01-01T07:00Z";
    assert_fires("0 8 * * 1-5", "", friday, &["2027-01-01T08:00Z", "2027-01-04T08:00Z"]);
    for sunday in ["0 8 * * 0", "0 8 * * 7", "0 8 * * sun", "0 0 8 ? * SUN"] {
        assert_fires(sunday, "", friday, &["2027-01-03T08:00Z", "2027-01-10T08:00Z"]);
    }
}

#[test]
fn each_form_of_when_fires_at_its_time() {
    let firsts = [
        ("@hourly", "2027-01-15T11:00Z"),
        ("@Daily", "2027-01-16T00:00Z"),
        ("@weekly", "2027-01-17T00:00Z"),
        ("@monthly", "2027-02-01T00:00Z"),
        ("@yearly", "2028-01-01T00:00Z"),
        ("@annually", "2028-01-01T00:00Z"),
        ("*/20 * * * * *", "2027-01-15T10:00:20Z"),
        ("0 8 L * *", "2027-01-31T08:00Z"),
        ("0 8 29 2 *", "2028-02-29T08:00Z"),
        ("0 8 * * MON#1", "2027-02-01T08:00Z"),
        ("0 8 1 * MON", "2027-01-18T08:00Z"),
        ("2027-03-01T08:00:00+01:00", "2027-03-01T07:00Z"),
        ("time: 2027-03-01 08:00Z", "2027-03-01T08:00Z"),
    ];
    for (when, first) in firsts {
        assert_fires(when, "", "2027-01-15T10:00:00.5Z", &[first]);
    }
}

#[test]
fn manual_and_past_times_never_fire() {
    let now: Timestamp = "2027-03-01T08:00Z".parse().unwrap();
    for (when, manual) in [("", true), ("@manual", true), ("2027-03-01T08:00:00Z", false)] {
        let timetable = Timetable::parse(when, "").unwrap();
        assert_eq!((timetable.next_after(now), timetable.is_manual()), (None, manual));
    }
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_the_cause() {
    let refusals = [
        ("0 8 30 2 *", "never fires"),
        ("0 8 31 4,6 *", "never fires"),
        ("daily", "@daily"),
        ("@reboot", "@daily"),
        ("0 8 * *", "not a schedule"),
        ("0 0 8 * * * 2030", "not a schedule"),
        ("0 24 * * *", "not valid cron"),
        ("*/0 * * * *", "not valid cron"),
        ("0 8 * * ? *", "not valid cron"),
        ("*/90 * * * *", "step of 90"),
        ("0 8 */2 * 1", "either"),
        ("0 0 8 ? * 2-6", "Quartz"),
        ("2030-01-31T08:00:00", "offset"),
        ("2030-01-31", "offset"),
        ("2030-02-30T08:00:00Z", "not a real time"),
    ];
    for (when, cause) in refusals {
        let refusal = Timetable::parse(when, "").expect_err(when);
        assert!(matches!(&refusal, ScheduleError::When(problem) if problem.contains(cause)), "{refusal}");
    }
    for zone in ["Berlin", "+02:00", "EST", "Etc/Unknown", "../UTC"] {
        assert!(matches!(Timetable::parse("@daily", zone), Err(ScheduleError::TimeZone(_))), "{zone}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_daily_time_fires_once_on_each_day_around_a_clock_change(
        zone in prop::sample::select(&["America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago"][..]),
        (hour, minute, change) in (0..24i8, 0..60i8, 0..6usize),
    ) {
        let timetable = Timetable::parse(&format!("{minute} {hour} * * *"), zone).unwrap();
        let change = timetable.zone().following("2027-01-01T00:00Z".parse().unwrap()).nth(change).unwrap().timestamp();
        let days: Vec<_> = (times(&timetable, change - SignedDuration::from_hours(72)).take(6))
            .map(|time| timetable.zone().to_datetime(time).date())
            .collect();
        prop_assert!(days.windows(2).all(|pair| pair[0].tomorrow().unwrap() == pair[1]), "{days:?}");
    }

    #[test]
    fn whatever_is_accepted_fires_later(
        fields in prop::collection::vec("\\*|\\*|\\*|[0-9]|[0-3][0-9]|\\*/[0-9]|[0-3]-[0-9]|[*/,L#W?固0-9-]{1,4}", 5..7),
        micros in 1_700_000_000_000_000..2_000_000_000_000_000i64,
    ) {
        if let Ok(timetable) = Timetable::parse(&fields.join(" "), "Europe/Berlin") {
            let now = Timestamp::from_microsecond(micros).unwrap();
            prop_assert!(timetable.next_after(now).is_some_and(|next| next > now && next.subsec_nanosecond() == 0));
        }
    }
}
