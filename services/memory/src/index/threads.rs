//! The order of memories in their sources. A thread is a source, or one run's part of an agent's source.

use std::collections::{BTreeMap, BTreeSet};

use super::Slot;
use crate::store::Place;

type Thread = u32;

/// Boilerplate may stand in thousands of sources.
const MOST_NEIGHBOURS: usize = 16;

#[derive(Default)]
pub struct Threads {
    /// By source and run.
    names: BTreeMap<(String, String), Thread>,
    order: BTreeSet<(Thread, i64, Slot)>,
    /// By slot.
    places: Vec<Box<[(Thread, i64)]>>,
}

impl Threads {
    pub fn set(&mut self, slot: Slot, places: Vec<Place>) {
        if self.places.len() <= slot as usize {
            self.places.resize_with(slot as usize + 1, Box::default);
        }
        for &(thread, position) in &self.places[slot as usize] {
            self.order.remove(&(thread, position, slot));
        }
        let number = |place: Place| {
            let next = self.names.len() as Thread;
            let thread = *self.names.entry((place.source, place.run_id)).or_insert(next);
            self.order.insert((thread, place.position, slot));
            (thread, place.position)
        };
        self.places[slot as usize] = places.into_iter().filter(|place| !place.source.is_empty()).map(number).collect();
    }

    pub fn of_source<'a>(&'a self, source: &'a str) -> impl Iterator<Item = Slot> + 'a {
        let threads =
            self.names.range((source.to_owned(), String::new())..).take_while(move |(key, _)| key.0 == source);
        let members = |(_, &thread)| self.order.range((thread, i64::MIN, 0)..(thread + 1, i64::MIN, 0));
        threads.flat_map(members).map(|&(_, _, slot)| slot)
    }

    /// The other memories within `reach` places of this one.
    pub fn around(&self, slot: Slot, reach: i64) -> impl Iterator<Item = Slot> {
        let near = move |&(thread, position): &(Thread, i64)| {
            self.order.range((thread, position - reach, 0)..=(thread, position + reach, Slot::MAX))
        };
        let near = self.places[slot as usize].iter().flat_map(near).map(|&(_, _, other)| other);
        near.filter(move |&other| other != slot).take(MOST_NEIGHBOURS)
    }
}
