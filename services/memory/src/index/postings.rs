//! For each term, the memories that have it.

use std::collections::HashMap;

use super::Slot;
use crate::rank::terms;

const BYTES_PER_WORD: usize = 120;

#[derive(Clone, Copy)]
pub struct Posting {
    pub slot: Slot,
    pub count: u16,
}

#[derive(Default)]
pub struct Postings {
    /// By slot, the number of terms.
    pub lengths: Vec<u16>,
    /// Each is in the order of slots.
    lists: Vec<Vec<Posting>>,
    by_term: HashMap<Box<str>, u32>,
    /// Saves stemming a word more than once.
    by_word: HashMap<Box<str>, u32>,
    total: usize,
}

impl Postings {
    /// Indexes the text of the next slot.
    pub fn push(&mut self, text: &str, tags: &[String]) {
        let slot = self.lengths.len() as Slot;
        let mut length = 0u16;
        for part in std::iter::once(text).chain(tags.iter().map(String::as_str)) {
            terms::words(part, |word| {
                length = length.saturating_add(1);
                let list = self.list_of(word);
                match list.last_mut() {
                    Some(last) if last.slot == slot => last.count = last.count.saturating_add(1),
                    _ => {
                        list.push(Posting { slot, count: 1 });
                        self.total += 1;
                    }
                }
            });
        }
        self.lengths.push(length);
    }

    fn list_of(&mut self, word: &str) -> &mut Vec<Posting> {
        let number = self.by_word.get(word).copied().unwrap_or_else(|| {
            let number = *self.by_term.entry(terms::stem(word).into()).or_insert_with(|| {
                self.lists.push(Vec::new());
                self.lists.len() as u32 - 1
            });
            self.by_word.insert(word.into(), number);
            number
        });
        &mut self.lists[number as usize]
    }

    /// Removed memories are among them.
    pub fn of(&self, term: &str) -> &[Posting] {
        self.by_term.get(term).map_or(&[], |&number| &self.lists[number as usize])
    }

    pub fn bytes(&self) -> usize {
        // A list that grows by doubling is about a third empty.
        self.total * size_of::<Posting>() * 3 / 2 + (self.by_word.len() + self.by_term.len()) * BYTES_PER_WORD
    }
}
