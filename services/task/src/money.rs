//! Money is counted in whole nano-dollars, so that ledgers add up exactly.

pub type Nanos = i64;

pub fn from_usd(usd: f64) -> Nanos {
    (usd * 1e9).round() as Nanos
}

pub fn to_usd(amount: Nanos) -> f64 {
    amount as f64 / 1e9
}

/// As a message shows it: `$5`, `$0.0312`.
pub fn show(amount: Nanos) -> String {
    format!("${}", format!("{:.6}", to_usd(amount)).trim_end_matches('0').trim_end_matches('.'))
}
