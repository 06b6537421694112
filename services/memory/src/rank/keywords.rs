//! BM25 over one owner's active memories.

use std::collections::HashSet;

use super::terms;
use crate::index::{Index, Posting, Slot};

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// An identifier in more memories than this is a topic, and ranks as any word does.
const MOST_IDENTIFIED: usize = 10;

pub struct Term<'a> {
    /// As the query has it.
    pub word: String,
    /// It singles out the memories that have it.
    pub identifies: bool,
    rarity: f32,
    postings: &'a [Posting],
}

pub struct Keywords<'a> {
    pub terms: Vec<Term<'a>>,
    lengths: &'a [u16],
    mean_length: f32,
}

impl<'a> Keywords<'a> {
    pub fn new(index: &'a Index, query: &str, active: &[bool]) -> Self {
        let lengths = &index.postings.lengths;
        let count = active.iter().filter(|&&active| active).count() as f32;
        let total: u64 =
            lengths.iter().zip(active).map(|(&length, &active)| u64::from(length * u16::from(active))).sum();
        let (mut terms, mut seen) = (Vec::new(), HashSet::new());
        terms::words(query, |word| {
            let stem = terms::stem(word).into_owned();
            let postings = index.postings.of(&stem);
            if seen.insert(stem) {
                let holders = postings.iter().filter(|posting| active[posting.slot as usize]).count();
                let identifies = terms::is_identifier(word) && (1..=MOST_IDENTIFIED).contains(&holders);
                // A word that no memory has weighs as much as the rarest.
                let holders = holders.max(1) as f32;
                let rarity = (1.0 + ((count - holders).max(0.0) + 0.5) / (holders + 0.5)).ln();
                terms.push(Term { word: word.to_owned(), identifies, rarity, postings });
            }
        });
        Self { terms, lengths, mean_length: total.max(1) as f32 / count.max(1.0) }
    }

    fn weight(&self, term: &Term, posting: &Posting) -> f32 {
        let (count, length) = (f32::from(posting.count), f32::from(self.lengths[posting.slot as usize]));
        term.rarity * count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length / self.mean_length))
    }

    /// By slot.
    pub fn scores(&self, eligible: &[bool]) -> Vec<f32> {
        let mut scores = vec![0.0; eligible.len()];
        for term in &self.terms {
            for posting in term.postings.iter().filter(|posting| eligible[posting.slot as usize]) {
                scores[posting.slot as usize] += self.weight(term, posting);
            }
        }
        scores
    }

    /// What each term adds to one memory's score.
    pub fn weights(&self, slot: Slot) -> Vec<f32> {
        let weight = |term: &Term| {
            let found = term.postings.binary_search_by_key(&slot, |posting| posting.slot);
            found.map_or(0.0, |at| self.weight(term, &term.postings[at]))
        };
        self.terms.iter().map(weight).collect()
    }

    pub fn found(&self, weights: &[f32]) -> impl Iterator<Item = &Term<'a>> {
        self.terms.iter().zip(weights).filter(|(_, weight)| **weight > 0.0).map(|(term, _)| term)
    }

    /// The share of the query that a memory has, with rare words counting for more.
    pub fn coverage(&self, weights: &[f32]) -> f32 {
        let whole: f32 = self.terms.iter().map(|term| term.rarity).sum();
        self.found(weights).map(|term| term.rarity / whole).sum()
    }

    /// The share of the query's identifiers that a memory has.
    pub fn identified(&self, weights: &[f32]) -> f32 {
        let all = self.terms.iter().filter(|term| term.identifies).count();
        self.found(weights).filter(|term| term.identifies).count() as f32 / all.max(1) as f32
    }

    /// The memories that an identifier singles out, removed ones among them.
    pub fn singled_out(&self) -> impl Iterator<Item = Slot> {
        self.terms.iter().filter(|term| term.identifies).flat_map(|term| term.postings).map(|posting| posting.slot)
    }
}
