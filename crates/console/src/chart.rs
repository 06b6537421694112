//! Bar charts by day, laid out in percentages so that they fit any width.

use askama::Template;
use jiff::civil::Date;
use legwork_proto::task::stats::Day;

use crate::show;

const ENDINGS: [&str; 3] = ["succeeded", "failed", "cancelled"];

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: &'static str,
    legend: &'static [&'static str],
    /// The axis, from the top down.
    ticks: [String; 3],
    columns: Vec<Column>,
    width: f64,
}

struct Column {
    date: String,
    description: String,
    left: f64,
    bars: Vec<Bar>,
}

struct Bar {
    class: &'static str,
    top: f64,
    height: f64,
}

/// A day's values by class, from the bottom up, and the same in words.
type Stack = (Vec<(&'static str, f64)>, String);

impl Chart {
    pub fn runs(days: &[Day]) -> Self {
        let stack = |day: &Day| {
            let counts = [(ENDINGS[0], day.succeeded), (ENDINGS[1], day.failed), (ENDINGS[2], day.cancelled)];
            let words = counts.map(|(state, count)| format!("{} {state}", show::number(&count))).join(", ");
            (counts.map(|(state, count)| (state, count as f64)).into(), words)
        };
        Self { legend: &ENDINGS, ..Self::new("Runs by day", days, stack, 4.0, |runs| show::number(&(runs as i64))) }
    }

    pub fn spend(days: &[Day]) -> Self {
        let stack = |day: &Day| (vec![("spend", day.cost_usd)], show::dollars(&day.cost_usd));
        Self::new("Spend by day", days, stack, 0.2, |usd| show::dollars(&usd))
    }

    fn new(title: &'static str, days: &[Day], stack: fn(&Day) -> Stack, least: f64, tick: fn(f64) -> String) -> Self {
        let total = |day| stack(day).0.iter().map(|(_, value)| value).sum();
        let ceiling = round_up(days.iter().map(total).fold(least, f64::max));
        let width = 100.0 / days.len().max(1) as f64;
        let column = |(place, day): (usize, &Day)| {
            let (values, description) = stack(day);
            let mut top = 100.0;
            let bar = |(class, value): (_, f64)| {
                let height = value / ceiling * 100.0;
                top -= height;
                Bar { class, top, height }
            };
            let bars = values.into_iter().filter(|(_, value)| *value > 0.0).map(bar).collect();
            let date = day.date.parse::<Date>().map_or(day.date.clone(), |date| date.strftime("%b %-d").to_string());
            Column { date, description, left: place as f64 * width, bars }
        };
        let columns = days.iter().enumerate().map(column).collect();
        Self { title, legend: &[], ticks: [ceiling, ceiling / 2.0, 0.0].map(tick), columns, width }
    }
}

/// The next round number that has a round half.
fn round_up(value: f64) -> f64 {
    let magnitude = 10f64.powf(value.log10().floor());
    [1.0, 2.0, 4.0, 6.0, 8.0]
        .map(|step| step * magnitude)
        .into_iter()
        .find(|top| *top >= value)
        .unwrap_or(10.0 * magnitude)
}
