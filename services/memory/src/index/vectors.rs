//! An owner's vectors in one block, scanned in full: exact whatever the filter.

use rayon::prelude::*;

use super::Slot;
use crate::embed::{Vector, vector};

/// Fewer are scanned faster than another thread wakes.
const ROWS_PER_THREAD: usize = 4_096;

#[derive(Default)]
pub struct Vectors {
    dimensions: usize,
    codes: Vec<i8>,
    /// For each vector, its memory and its scale. A long memory has several.
    rows: Vec<(Slot, f32)>,
}

impl Vectors {
    pub fn push(&mut self, slot: Slot, packed: &[u8]) {
        for Vector { scale, codes } in vector::unpack(packed) {
            if self.rows.is_empty() {
                self.dimensions = codes.len();
            }
            if codes.len() == self.dimensions {
                self.codes.extend(codes);
                self.rows.push((slot, scale));
            }
        }
    }

    /// By slot, the cosine of the memory's closest vector; negative infinity if it has none or is not eligible.
    pub fn cosines(&self, query: &Vector, eligible: &[bool]) -> Vec<f32> {
        let mut cosines = vec![f32::NEG_INFINITY; eligible.len()];
        if query.codes.len() == self.dimensions && self.dimensions > 0 {
            let rows = self.codes.par_chunks_exact(self.dimensions).zip(&self.rows).with_min_len(ROWS_PER_THREAD);
            let cosine = |(codes, &(slot, scale)): (&[i8], &(Slot, f32))| {
                if eligible[slot as usize] { query.dot(codes, scale) } else { f32::NEG_INFINITY }
            };
            for (cosine, &(slot, _)) in rows.map(cosine).collect::<Vec<_>>().into_iter().zip(&self.rows) {
                cosines[slot as usize] = cosine.max(cosines[slot as usize]);
            }
        }
        cosines
    }

    pub fn bytes(&self) -> usize {
        self.codes.len() + size_of_val(self.rows.as_slice())
    }
}
