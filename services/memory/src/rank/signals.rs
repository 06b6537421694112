//! The first pass, over every memory: keywords, meaning and date, and the shortlist that they give.

use super::{Question, dates::Dates, keywords::Keywords};
use crate::index::{Filter, Index, Slot};

/// The part of a score that comes from meaning. Keywords give the rest.
const MEANING: f32 = 0.7;
/// What a memory from a period that the query names gains.
pub const DATE: f32 = 0.3;
/// Cosines are scaled over at least this range, or in a small store a trifle between two of them would decide.
const LEAST_SPREAD: f32 = 0.1;
/// Once a query has passed the floor, its lesser hits may lie this far below it.
const FLOOR_SLACK: f32 = 0.02;
const SHORTLIST: usize = 100;

pub struct Signals<'a> {
    pub index: &'a Index,
    pub keywords: Keywords<'a>,
    pub dates: Dates,
    pub floor: Option<f32>,
    /// By slot.
    pub eligible: Vec<bool>,
    /// By slot; empty if the query has no vector.
    cosines: Vec<f32>,
    best_cosine: f32,
    spread: f32,
    meaning_share: f32,
}

impl<'a> Signals<'a> {
    pub fn new(index: &'a Index, question: &Question, filter: &Filter) -> Self {
        let active = index.active(question.now.as_microsecond());
        let eligible = index.eligible(&active, filter);
        let meaning = question.meaning.as_ref();
        let cosines = meaning.map(|meaning| index.vectors.cosines(&meaning.vector, &eligible)).unwrap_or_default();
        let known = cosines.iter().filter(|cosine| cosine.is_finite());
        let (worst, best) = known.fold((1f32, -1f32), |(worst, best), &cosine| (worst.min(cosine), best.max(cosine)));
        Self {
            index,
            keywords: Keywords::new(index, question.text, &active),
            dates: Dates::named_in(question.text, question.now),
            floor: meaning.and_then(|meaning| meaning.floor),
            eligible,
            cosines,
            best_cosine: best,
            spread: (best - worst).max(LEAST_SPREAD),
            // A model's vector says little about a script that it cannot read.
            meaning_share: meaning.map_or(0.0, |meaning| MEANING * meaning.understood.powi(2)),
        }
    }

    pub fn cosine(&self, slot: Slot) -> Option<f32> {
        self.cosines.get(slot as usize).copied().filter(|cosine| cosine.is_finite())
    }

    /// How many memories lack a vector to compare with the query's.
    pub fn without_vectors(&self) -> usize {
        self.cosines.iter().zip(&self.eligible).filter(|(cosine, eligible)| **eligible && !cosine.is_finite()).count()
    }

    pub fn closeness(&self, slot: Slot) -> f32 {
        if self.dates.is_empty() {
            return 0.0;
        }
        let entry = &self.index.entries[slot as usize];
        self.dates.closeness(entry.time, entry.dated)
    }

    /// Joins a keyword score from 0 to 1 with the memory's meaning. Where it has no vector, keywords stand in.
    pub fn blend(&self, slot: Slot, keywords: f32) -> f32 {
        let meaning = self.cosine(slot).map_or(keywords, |cosine| 1.0 - (self.best_cosine - cosine) / self.spread);
        self.meaning_share * meaning + (1.0 - self.meaning_share) * keywords
    }

    /// The best of the memories that have anything to do with the query, and those that an identifier names.
    pub fn shortlist(&self, now: i64) -> Vec<Slot> {
        let scores = self.keywords.scores(&self.eligible);
        let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let least_cosine = self.floor.map_or(-1.0, |floor| floor - FLOOR_SLACK);
        let keep_best = |found: &mut Vec<(f32, Slot)>| {
            let id = |slot: Slot| &self.index.entries[slot as usize].id;
            let order = |a: &(f32, Slot), b: &(f32, Slot)| b.0.total_cmp(&a.0).then_with(|| id(a.1).cmp(id(b.1)));
            let bar = found.select_nth_unstable_by(SHORTLIST - 1, order).1.0;
            found.truncate(SHORTLIST);
            bar
        };
        let (mut found, mut bar) = (Vec::new(), f32::NEG_INFINITY);
        for slot in (0..self.eligible.len() as Slot).filter(|&slot| self.eligible[slot as usize]) {
            let (keywords, closeness) = (scores[slot as usize] / best, self.closeness(slot));
            let score = self.blend(slot, keywords) + DATE * closeness;
            if score + super::MOST_STANDING >= bar
                && (keywords > 0.0
                    || self.cosine(slot).is_some_and(|cosine| cosine >= least_cosine)
                    || self.dates.are_the_subject && closeness > 0.0)
            {
                found.push((score + super::standing(&self.index.entries[slot as usize], now), slot));
                if found.len() == 4 * SHORTLIST {
                    bar = keep_best(&mut found);
                }
            }
        }
        if found.len() > SHORTLIST {
            keep_best(&mut found);
        }
        let identified = self.keywords.singled_out().filter(|&slot| self.eligible[slot as usize]);
        found.into_iter().map(|(_, slot)| slot).chain(identified).collect()
    }
}
