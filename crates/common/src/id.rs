//! Generated ids.

use std::sync::atomic::{AtomicI64, Ordering};

/// In ASCII order, without letters that are easily misread.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// An id that sorts by creation, so that indexes grow at one end and lists page by id.
pub fn ordered(prefix: &str) -> String {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let now = legwork_proto::time::now_micros();
    let last = LAST.update(Ordering::Relaxed, Ordering::Relaxed, |last| now.max(last + 1));
    let bits = (now.max(last + 1) as u128) << 45 | u128::from(rand::random::<u64>() >> 19);
    encode(prefix, bits, 20)
}

/// Sorts before every ordered id that was made from this time on, and after the earlier ones.
pub fn first_at(prefix: &str, micros: i64) -> String {
    encode(prefix, (micros.max(0) as u128) << 45, 20)
}

/// `length` random characters of five bits each, 25 at most.
pub fn random(prefix: &str, length: usize) -> String {
    encode(prefix, rand::random(), length)
}

fn encode(prefix: &str, bits: u128, length: usize) -> String {
    let digits = (0..length).rev().map(|place| char::from(ALPHABET[(bits >> (5 * place)) as usize & 31]));
    prefix.chars().chain(digits).collect()
}
