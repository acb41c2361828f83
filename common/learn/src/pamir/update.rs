//! The passive-aggressive update (Hu 2009, equations 3.5 to 3.7).
//!
//! A triple asks that `w·v ≥ 1`, where `v = γ(q, p⁺ − p⁻)`. If it does not hold, `w += τv` with
//! `τ = min(c, (1 − w·v) / |v|²)`. Only the rows of the query's words change, and `|v|² = |q|²|p⁺ − p⁻|²`.
//! A swapped triple is the same with `q = q⁺ − q⁻` and no `p⁻`.

use ndarray::Array2;

use crate::vectors::{row, row_mut};
use crate::{Scored, Vector};

pub struct Triple<'a> {
    /// Rows, with their weights in the query.
    pub query: &'a [Scored],
    pub relevant: Vector<'a>,
    pub irrelevant: Option<Vector<'a>>,
}

/// Rows in training, with what it takes to give their mean over all steps.
pub struct Averaged {
    current: Array2<f32>,
    /// Every change, times the share of the steps that came before it.
    lateness: Array2<f32>,
}

impl Averaged {
    pub fn new(start: Array2<f32>) -> Self {
        Self { lateness: Array2::zeros(start.dim()), current: start }
    }

    /// Learns from a triple when `progress` of the steps are done. False if the rows already satisfied it.
    pub fn learn(&mut self, triple: &Triple<'_>, aggressiveness: f32, progress: f32) -> bool {
        let &Triple { query, relevant, irrelevant } = triple;
        let score = |image: Vector<'_>| -> f32 {
            let word_score = |word: u32| image.dot(Vector::Dense(row(&self.current, word as usize)));
            query.iter().map(|word| word.score * word_score(word.id)).sum()
        };
        let loss = 1.0 - score(relevant) + irrelevant.map_or(0.0, score);
        if loss <= 0.0 {
            return false;
        }
        // Images are unit vectors.
        let image_length = irrelevant.map_or(1.0, |irrelevant| 2.0 - 2.0 * relevant.dot(irrelevant));
        let length = image_length * query.iter().map(|word| word.score * word.score).sum::<f32>();
        let step = aggressiveness.min(loss / length.max(f32::EPSILON));
        for (matrix, step) in [(&mut self.current, step), (&mut self.lateness, step * progress)] {
            for word in query {
                let row = row_mut(matrix, word.id as usize);
                relevant.add_to(row, step * word.score);
                if let Some(irrelevant) = irrelevant {
                    irrelevant.add_to(row, -step * word.score);
                }
            }
        }
        true
    }

    pub fn mean(self) -> Array2<f32> {
        self.current - self.lateness
    }
}
