//! An owner's vectors in one block, scanned in full: exact whatever the filter.

use super::Slot;
use crate::embed::{Vector, vector};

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
            for (codes, &(slot, scale)) in self.codes.chunks_exact(self.dimensions).zip(&self.rows) {
                if eligible[slot as usize] {
                    cosines[slot as usize] = query.dot(codes, scale).max(cosines[slot as usize]);
                }
            }
        }
        cosines
    }

    pub fn bytes(&self) -> usize {
        self.codes.len() + size_of_val(self.rows.as_slice())
    }
}
