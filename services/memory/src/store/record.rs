//! A memory as the store holds it, and what makes two of them the same.

use std::borrow::Cow;

use legwork_common::{Owner, text};
use legwork_proto::{
    memory::{Memory, Provenance, memory::State},
    time::to_micros,
};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

pub type Fingerprint = [u8; 16];

/// A checked memory that is yet to be stored.
pub struct Draft {
    /// Without source, supersedes and provenance, which all follow from `origins`.
    pub memory: Memory,
    pub origins: Vec<Provenance>,
    pub(super) fingerprint: Fingerprint,
}

impl Draft {
    pub const MAX_TAGS: usize = 10;

    pub fn new(owner: &Owner, memory: Memory, origins: Vec<Provenance>) -> Self {
        Self { fingerprint: fingerprint(owner, &memory), memory, origins }
    }
}

/// Equal for memories of one owner, type and event time whose content differs only in letter case and spacing.
pub(super) fn fingerprint(owner: &Owner, memory: &Memory) -> Fingerprint {
    let mut content = text::one_line(&memory.content);
    if !content.is_ascii() {
        // By way of capitals, so that "ß" and "SS" meet.
        content = content.to_uppercase().nfc().collect();
    }
    let event_time = memory.event_time.map(to_micros);
    let digest = Sha256::digest(format!("{owner} {} {event_time:?} {}", memory.r#type, content.to_lowercase()));
    std::array::from_fn(|index| digest[index])
}

pub fn default_summary(content: &str) -> String {
    text::shorten(&text::one_line(text::head(content.trim_start(), 1_000)), 200).into_owned()
}

/// The content, after the summary if that says something of its own.
pub fn searchable_text(memory: &Memory) -> Cow<'_, str> {
    let Memory { summary, content, .. } = memory;
    if content.starts_with(summary.trim_end_matches('…')) || *summary == default_summary(content) {
        return content.into();
    }
    format!("{summary}\n{content}").into()
}

/// Expiry is never written: it follows from the time.
pub(super) fn state_at(memory: &Memory, now: i64) -> State {
    match memory.state() {
        State::Active if memory.expire_time.is_some_and(|time| to_micros(time) <= now) => State::Expired,
        state => state,
    }
}

/// Takes from a repeat of a fact what would else be lost: a later expiry, and further tags while there is room.
pub(super) fn absorb(memory: &mut Memory, repeat: Memory) {
    memory.expire_time = memory
        .expire_time
        .zip(repeat.expire_time)
        .map(|(first, second)| std::cmp::max_by_key(first, second, |time| to_micros(*time)));
    for tag in repeat.tags {
        if memory.tags.len() < Draft::MAX_TAGS && !memory.tags.contains(&tag) {
            memory.tags.push(tag);
        }
    }
}
