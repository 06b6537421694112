//! BM25 over one owner's active memories.

use super::terms;
use crate::index::{Index, Slot};

const K1: f32 = 1.2;
const B: f32 = 0.75;

pub struct Term {
    /// As the query has it.
    pub word: String,
    pub stem: String,
    pub rarity: f32,
}

pub struct Keywords {
    pub terms: Vec<Term>,
    /// By slot.
    pub scores: Vec<f32>,
}

pub fn score(index: &Index, query: &str, active: &[bool], eligible: &[bool]) -> Keywords {
    let lengths = &index.postings.lengths;
    let live = lengths.iter().zip(active).map(|(&length, &active)| (u64::from(active), u64::from(length)));
    let (count, total) =
        live.fold((0, 0), |(count, total), (active, length)| (count + active, total + active * length));
    let mean_length = total.max(1) as f32 / count.max(1) as f32;
    let mut keywords = Keywords { terms: Vec::new(), scores: vec![0.0; active.len()] };
    terms::words(query, |word| {
        let stem = terms::stem(word).into_owned();
        if keywords.terms.iter().any(|term| term.stem == stem) {
            return;
        }
        let postings = index.postings.of(&stem);
        let holders = postings.iter().filter(|posting| active[posting.slot as usize]).count() as f32;
        let rarity = (1.0 + (count as f32 - holders + 0.5) / (holders + 0.5)).ln();
        for posting in postings.iter().filter(|posting| eligible[posting.slot as usize]) {
            let (count, length) = (f32::from(posting.count), f32::from(lengths[posting.slot as usize]));
            let saturation = K1 * (1.0 - B + B * length / mean_length);
            keywords.scores[posting.slot as usize] += rarity * count * (K1 + 1.0) / (count + saturation);
        }
        keywords.terms.push(Term { word: word.to_owned(), stem, rarity });
    });
    keywords
}

impl Keywords {
    pub fn found_in(&self, index: &Index, slot: Slot) -> impl Iterator<Item = &Term> {
        let has = move |term: &&Term| index.postings.of(&term.stem).binary_search_by_key(&slot, |p| p.slot).is_ok();
        self.terms.iter().filter(has)
    }
}
