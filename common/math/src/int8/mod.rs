//! Products in int8.
//!
//! Both sides are quantised row by row, within bounds that keep every CPU's integer arithmetic exact (see
//! [`quantise`]), so scores have the same bits everywhere. A score's error has a standard deviation of about
//! `0.02 * |a| * |b| / sqrt(cols)`.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod portable;
mod quantise;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use quantise::{BLOCK, Side};

/// Input rows that are multiplied together: their codes stay in the L2 cache while the matrix streams past.
const INPUTS_AT_ONCE: usize = 132;

/// Rows quantised to a byte a value, in a form that can be stored and that no CPU affects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuantisedRows {
    cols: usize,
    scales: Vec<f32>,
    /// [`Self::depth`] codes a row, each offset by [`quantise::ZERO`].
    #[serde(with = "serde_bytes")]
    codes: Vec<u8>,
}

impl QuantisedRows {
    /// Quantises rows of `cols` values each.
    pub fn new(values: &[f32], cols: usize) -> Self {
        quantise::rows(values, cols, Side::Matrix)
    }

    pub fn rows(&self) -> usize {
        self.scales.len()
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    fn depth(&self) -> usize {
        self.cols.next_multiple_of(BLOCK)
    }
}

/// An int8 matrix, packed for this CPU.
pub struct Int8Matrix {
    cols: usize,
    scales: Vec<f32>,
    packed: Packed,
}

enum Packed {
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Panels),
    Portable(portable::Panels),
}

impl Int8Matrix {
    pub fn new(rows: &QuantisedRows) -> Self {
        assert_eq!(rows.codes.len(), rows.rows() * rows.depth());
        #[cfg(target_arch = "x86_64")]
        if !portable::has_dot_instruction()
            && let Some(panels) = avx2::Panels::new(rows)
        {
            return Self::packed_as(rows, Packed::Avx2(panels));
        }
        Self::packed_as(rows, Packed::Portable(portable::Panels::new(rows)))
    }

    fn packed_as(rows: &QuantisedRows, packed: Packed) -> Self {
        Self { cols: rows.cols, scales: rows.scales.clone(), packed }
    }

    pub fn rows(&self) -> usize {
        self.scales.len()
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// For each row of `inputs`, its inner product with every row of the matrix.
    pub fn product(&self, inputs: &[f32]) -> Vec<f32> {
        let mut scores = vec![0.0; inputs.len() / self.cols * self.rows()];
        self.product_into(inputs, &mut scores);
        scores
    }

    /// [`Self::product`], overwriting `scores`.
    pub fn product_into(&self, inputs: &[f32], scores: &mut [f32]) {
        assert_eq!(scores.len(), inputs.len() / self.cols * self.rows());
        if scores.is_empty() {
            return;
        }
        let scores = scores.par_chunks_mut(INPUTS_AT_ONCE * self.rows());
        inputs.par_chunks(INPUTS_AT_ONCE * self.cols).zip(scores).for_each(|(inputs, scores)| {
            let inputs = quantise::rows(inputs, self.cols, Side::Input);
            match &self.packed {
                #[cfg(target_arch = "x86_64")]
                Packed::Avx2(panels) => panels.product(&inputs, &self.scales, scores),
                Packed::Portable(panels) => panels.product(&inputs, &self.scales, scores),
            }
        });
    }
}
