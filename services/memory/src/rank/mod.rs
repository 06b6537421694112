//! Ranking, as pure functions of an index and a question.

mod dates;
mod keywords;
pub mod terms;

use std::sync::Arc;

use crate::{
    embed::Meaning,
    index::{Filter, Index},
};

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
    pub hits: Vec<Hit>,
    pub without_vectors: usize,
}

pub fn rank(index: &Index, question: &Question, filter: &Filter, limit: usize) -> Ranking {
    let active = index.active(question.now.as_microsecond());
    let eligible = index.eligible(&active, filter);
    let keywords = keywords::score(index, question.text, &active, &eligible);
    let mut slots: Vec<_> = (0..active.len()).filter(|&slot| keywords.scores[slot] > 0.0).collect();
    slots.sort_by(|&a, &b| keywords.scores[b].total_cmp(&keywords.scores[a]));
    let hit = |slot: usize| Hit {
        id: index.entries[slot].id.clone(),
        score: keywords.scores[slot],
        reasons: keywords.found_in(index, slot as u32).map(|term| format!("has the word {}", term.word)).collect(),
    };
    Ranking { hits: slots.into_iter().take(limit).map(hit).collect(), without_vectors: 0 }
}
