//! Ranking, as pure functions of an index and a question. A first pass over every memory gives a shortlist
//! (`signals`); here each memory on it is scored in the light of its neighbours.

mod dates;
mod keywords;
mod signals;
pub mod terms;

use std::sync::Arc;

use self::signals::{DATE, Signals};
use crate::{
    embed::Meaning,
    index::{Entry, Filter, Index, Slot},
};

/// How many places before and after a memory its neighbours stand.
const REACH: i64 = 2;
/// What a query word counts for when it is not in a memory but next to it, as a subject is beside "it" and "there".
const NEARBY_WORD: f32 = 0.6;
/// The part of what a memory lacks against its best neighbour that it gains.
const NEIGHBOUR: f32 = 0.5;
/// A memory that ends by asking keeps this much of its score: it is like the query, but seldom the answer.
const ASKING: f32 = 0.9;
/// For having all of the query's words.
const ALL_WORDS: f32 = 0.3;
const IDENTIFIER: f32 = 0.5;
/// Importance and freshness are worth so little that they only break near-ties.
const IMPORTANCE: f32 = 0.01;
const FRESHNESS: f32 = 0.004;
const MOST_STANDING: f32 = IMPORTANCE + FRESHNESS;
const FRESHNESS_HALVED_MICROS: f32 = 90.0 * 86_400e6;
/// A memory with this share of the query's words passes the floor whatever its vector says.
const COVERAGE_FLOOR: f32 = 0.3;

pub struct Question<'a> {
    pub text: &'a str,
    pub meaning: Option<Meaning>,
    pub now: jiff::Timestamp,
}

pub struct Hit {
    pub id: Arc<str>,
    pub score: f32,
    pub reasons: Vec<String>,
}

pub struct Ranking {
    /// Best first.
    pub hits: Vec<Hit>,
    pub without_vectors: usize,
}

struct Candidate {
    slot: Slot,
    /// What each of the query's terms is worth in it.
    weights: Vec<f32>,
    /// Indexes of other candidates.
    neighbours: Vec<usize>,
}

pub fn rank(index: &Index, question: &Question, filter: &Filter, limit: usize) -> Ranking {
    let now = question.now.as_microsecond();
    let signals = Signals::new(index, question, filter);
    let mut candidates = with_neighbours(&signals, signals.shortlist(now));
    if !candidates.iter().any(|candidate| passes_floor(&signals, candidate)) {
        candidates.clear();
    }

    let words: Vec<_> = candidates.iter().map(|candidate| words_in_context(candidate, &candidates)).collect();
    let best_words = words.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let own: Vec<_> =
        candidates.iter().zip(words).map(|(one, words)| signals.blend(one.slot, words / best_words)).collect();
    let entry = |candidate: &Candidate| &index.entries[candidate.slot as usize];
    let score = |(at, candidate): (usize, &Candidate)| {
        let Candidate { slot, weights, neighbours } = candidate;
        let helper = neighbours.iter().copied().filter(|&other| own[other] > own[at]);
        let helper = helper.max_by(|&a, &b| own[a].total_cmp(&own[b]));
        let lifted = own[at] + helper.map_or(0.0, |helper| NEIGHBOUR * (own[helper] - own[at]));
        let score = lifted * if entry(candidate).asks { ASKING } else { 1.0 }
            + ALL_WORDS * signals.keywords.coverage(weights).powi(4)
            + IDENTIFIER * signals.keywords.identified(weights)
            + DATE * signals.closeness(*slot)
            + standing(entry(candidate), now);
        (score, at, helper)
    };
    let mut scored: Vec<_> = candidates.iter().enumerate().map(score).collect();
    scored
        .sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| entry(&candidates[a.1]).id.cmp(&entry(&candidates[b.1]).id)));

    let hit = |(score, at, helper): (f32, usize, Option<usize>)| {
        let candidate = &candidates[at];
        let reasons = reasons(&signals, candidate, helper.map(|helper| entry(&candidates[helper])));
        Hit { id: entry(candidate).id.clone(), score, reasons }
    };
    Ranking { hits: scored.into_iter().take(limit).map(hit).collect(), without_vectors: signals.without_vectors() }
}

fn with_neighbours(signals: &Signals, mut slots: Vec<Slot>) -> Vec<Candidate> {
    let around = |slot| signals.index.threads.around(slot, REACH).filter(|&other| signals.eligible[other as usize]);
    slots.extend(slots.iter().copied().flat_map(around).collect::<Vec<_>>());
    slots.sort_unstable();
    slots.dedup();
    let candidate = |&slot: &Slot| Candidate {
        slot,
        weights: signals.keywords.weights(slot),
        neighbours: around(slot).filter_map(|other| slots.binary_search(&other).ok()).collect(),
    };
    slots.iter().map(candidate).collect()
}

/// Judged on raw signals, since scaling makes any best hit look good.
fn passes_floor(signals: &Signals, Candidate { slot, weights, .. }: &Candidate) -> bool {
    let coverage = signals.keywords.coverage(weights);
    let by_itself = match (signals.cosine(*slot), signals.floor) {
        (None, _) => coverage > 0.0,
        (Some(_), None) => true,
        (Some(cosine), Some(floor)) => cosine >= floor || coverage >= COVERAGE_FLOOR,
    };
    by_itself
        || signals.keywords.identified(weights) > 0.0
        || signals.dates.are_the_subject && signals.closeness(*slot) > 0.0
}

/// BM25, where a memory that has some of the query's words may borrow the others from its neighbours.
fn words_in_context(candidate: &Candidate, all: &[Candidate]) -> f32 {
    if candidate.weights.iter().all(|&weight| weight == 0.0) {
        return 0.0;
    }
    let weight = |(term, &own): (usize, &f32)| {
        candidate.neighbours.iter().map(|&other| NEARBY_WORD * all[other].weights[term]).fold(own, f32::max)
    };
    candidate.weights.iter().enumerate().map(weight).sum()
}

fn standing(entry: &Entry, now: i64) -> f32 {
    IMPORTANCE * entry.importance + FRESHNESS / (1.0 + now.abs_diff(entry.time) as f32 / FRESHNESS_HALVED_MICROS)
}

fn reasons(signals: &Signals, candidate: &Candidate, helper: Option<&Entry>) -> Vec<String> {
    let words: Vec<_> = signals.keywords.found(&candidate.weights).map(|term| term.word.as_str()).collect();
    let reasons = [
        (!words.is_empty()).then(|| format!("has the words {}", legwork_common::text::shorten(&words.join(", "), 200))),
        signals.cosine(candidate.slot).map(|cosine| format!("meaning: cosine {cosine:.2}")),
        helper.map(|helper| format!("stands next to the better match {}", helper.id)),
        (signals.closeness(candidate.slot) > 0.0).then(|| "dates from the period in the query, or just after".into()),
    ];
    reasons.into_iter().flatten().collect()
}
