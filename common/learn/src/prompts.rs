//! The text encoder's view of a vocabulary, which scores a word with or without examples.

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use tagmill_math::{dot, normalise};

use crate::vectors::{row, row_mut};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompts {
    /// A unit row for each word.
    #[serde(with = "crate::floats::matrix")]
    pub embeddings: Array2<f32>,
    pub logit_scale: f32,
    pub logit_bias: f32,
}

impl Prompts {
    /// Takes one or more embeddings of equal length.
    pub fn new(embeddings: &[Vec<f32>], logit_scale: f32, logit_bias: f32) -> Self {
        let embeddings =
            Array2::from_shape_fn((embeddings.len(), embeddings[0].len()), |(row, col)| embeddings[row][col]);
        Self { embeddings, logit_scale, logit_bias }
    }

    /// The encoder's own logit that `word` describes the image with this embedding.
    pub fn logit(&self, word: u32, image: &[f32]) -> f32 {
        self.logit_scale * dot(row(&self.embeddings, word as usize), image) + self.logit_bias
    }

    /// What sets each word apart from the rest of the vocabulary, as a unit row.
    pub(crate) fn centred(&self) -> Array2<f32> {
        let mut rows =
            &self.embeddings - &self.embeddings.mean_axis(Axis(0)).expect("a vocabulary has words");
        (0..rows.nrows()).for_each(|word| normalise(row_mut(&mut rows, word)));
        rows
    }
}
