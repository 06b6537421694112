//! Vectors at one byte a dimension, and their form in the database.

use simsimd::SpatialSimilarity;

/// Each component is `scale` times its code.
#[derive(Clone, Debug, PartialEq)]
pub struct Vector {
    pub scale: f32,
    pub codes: Vec<i8>,
}

impl Vector {
    /// The largest component gets the code `top`.
    pub fn quantise(values: &[f32], top: f32) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let scale = largest / top;
        Self { scale, codes: values.iter().map(|value| (value / scale + 0.5f32.copysign(*value)) as i8).collect() }
    }

    /// The direction of `values` at length 1, so that a dot product is a cosine. `None` if they have no direction.
    pub fn unit(values: &[f32]) -> Option<Self> {
        let codes = Self::quantise(values, 127.0).codes;
        let length = i8::dot(&codes, &codes)?.sqrt() as f32;
        (length > 0.0 && values.iter().all(|value| value.is_finite())).then(|| Self { scale: 1.0 / length, codes })
    }

    pub fn dot(&self, codes: &[i8], scale: f32) -> f32 {
        i8::dot(&self.codes, codes).unwrap_or_default() as f32 * self.scale * scale
    }
}

/// Each vector is its length as a u32, its scale as an f32, both little-endian, and its codes.
pub fn pack(vectors: &[Vector]) -> Vec<u8> {
    let mut packed = Vec::new();
    for Vector { scale, codes } in vectors {
        packed.extend((codes.len() as u32).to_le_bytes());
        packed.extend(scale.to_le_bytes());
        packed.extend(codes.iter().map(|code| code.cast_unsigned()));
    }
    packed
}

pub fn unpack(mut packed: &[u8]) -> impl Iterator<Item = Vector> {
    std::iter::from_fn(move || {
        let (length, rest) = packed.split_first_chunk()?;
        let (scale, rest) = rest.split_first_chunk()?;
        let (codes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        packed = rest;
        Some(Vector { scale: f32::from_le_bytes(*scale), codes: codes.iter().map(|code| code.cast_signed()).collect() })
    })
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn stored_vectors_keep_their_cosine(a in vec(-9f32..9.0, 96), b in vec(-9f32..9.0, 96)) {
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let exact = dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt();
            let packed = pack(&[Vector::unit(&a).unwrap(), Vector::unit(&b).unwrap()]);
            let stored: Vec<_> = unpack(&packed).collect();
            prop_assert!((stored[0].dot(&stored[1].codes, stored[1].scale) - exact).abs() < 0.005);
        }
    }
}
