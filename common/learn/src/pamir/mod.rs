//! PAMIR, which gives an image its initial words (Grangier and Bengio 2008; Hu 2009, chapters 3 and 6).
//!
//! A query `q` scores an image `p` as `qᵀWp`, so a word's score is its row of `W` times the image. Training
//! goes in rounds. Every shard starts a round from the same `W` and trains on its own images, and then the
//! shards' rows are averaged.

mod round;
#[cfg(test)]
mod tests;
mod update;

use ndarray::{Array2, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tagmill_math::{F32Matrix, axpy};

use crate::vectors::{flat, row, row_mut};
use crate::{Prompts, Rows, Scored, Vector, best_of};
pub use round::{Round, TrainedRows};

/// The length of a row that starts from a text embedding.
const PROMPT_LENGTH: f32 = 3.0;

/// `W`: a row for each word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights(#[serde(with = "crate::floats::matrix")] Array2<f32>);

impl Weights {
    /// Untrained weights. With prompts they already tag, by the images' first embedding.
    pub fn start(words: usize, cols: usize, prompts: Option<&Prompts>) -> Self {
        let mut matrix = Array2::zeros((words, cols));
        if let Some(prompts) = prompts {
            matrix
                .slice_mut(s![.., ..prompts.embeddings.ncols()])
                .scaled_add(PROMPT_LENGTH, &prompts.centred());
        }
        Self(matrix)
    }

    pub fn score(&self, word: u32, image: Vector<'_>) -> f32 {
        image.dot(Vector::Dense(row(&self.0, word as usize)))
    }

    pub fn ranker(&self) -> Ranker {
        Ranker::new(&self.0)
    }
}

/// Averages the shards of a round, one at a time.
///
/// A shard counts towards a word by its share of the word's examples. A plain mean would drown a rare word's
/// one informed shard among those that never saw it.
pub struct Merge {
    weights: Weights,
    examples: Vec<u32>,
}

impl Merge {
    pub fn new(start: Weights) -> Self {
        Self { examples: vec![0; start.0.nrows()], weights: start }
    }

    pub fn add(&mut self, shard: &TrainedRows) {
        for (index, (&word, &examples)) in shard.words.iter().zip(&shard.examples).enumerate() {
            let total = &mut self.examples[word as usize];
            *total += examples;
            let share = examples as f32 / *total as f32;
            let merged = row_mut(&mut self.weights.0, word as usize);
            merged.iter_mut().for_each(|value| *value *= 1.0 - share);
            axpy(share, row(&shard.rows, index), merged);
        }
    }

    pub fn finish(self) -> Weights {
        self.weights
    }
}

/// A row for each word, packed to find images' best words.
pub struct Ranker(F32Matrix);

impl Ranker {
    /// Images scored at once, which bounds memory whatever the vocabulary.
    const BATCH: usize = 64;

    pub fn new(rows: &Array2<f32>) -> Self {
        Self(F32Matrix::new(flat(rows), rows.ncols()))
    }

    pub fn best_words(&self, images: &[Vector<'_>], count: usize) -> Rows<Scored> {
        let batch = |images: &[Vector<'_>]| -> Vec<_> {
            let dense = Vector::stack(images, self.0.cols());
            self.0.product(&dense).chunks(self.0.rows()).map(|scores| best_of(scores, 0, count)).collect()
        };
        let batches: Vec<_> = images.par_chunks(Self::BATCH).map(batch).collect();
        batches.into_iter().flatten().collect()
    }
}
