//! How an image's neighbours pass on their words (Hu 2009, chapter 5).

use std::collections::BTreeMap;

use ndarray::Array2;
use tagmill_math::F32Matrix;

use crate::{Mention, Scored, Source, Vector, best, distinct_words, linear};

/// A reference image near the one being tagged. Lists of them are nearest first.
#[derive(Clone, Copy)]
pub struct Neighbour<'a> {
    pub score: f32,
    pub mentions: &'a [Mention],
}

/// A sum for each word.
#[derive(Default)]
pub struct Votes(BTreeMap<u32, f32>);

impl Votes {
    /// Each neighbour gives each of its words from `source` its own weight times the word's.
    pub fn cast(neighbours: &[Neighbour<'_>], weights: &[f32], source: Source) -> Self {
        let ballots = neighbours.iter().zip(weights).flat_map(|(neighbour, weight)| {
            let own = neighbour.mentions.iter().filter(|mention| mention.source == source);
            own.map(move |mention| Scored { id: mention.word, score: weight * mention.weight })
        });
        ballots.collect()
    }

    /// Hu's expansion: similarity times word weight, summed.
    pub fn expansion(neighbours: &[Neighbour<'_>]) -> Self {
        let ballots = neighbours.iter().flat_map(|neighbour| {
            let similarity = neighbour.score.max(0.0);
            distinct_words(neighbour.mentions)
                .map(move |word| Scored { score: similarity * word.score, ..word })
        });
        ballots.collect()
    }

    /// Hu's re-ranking: how many neighbours have the word.
    pub fn count(neighbours: &[Neighbour<'_>]) -> Self {
        let words = neighbours.iter().flat_map(|neighbour| distinct_words(neighbour.mentions));
        words.map(|word| Scored { score: 1.0, ..word }).collect()
    }

    pub fn of(&self, word: u32) -> f32 {
        self.0.get(&word).copied().unwrap_or(0.0)
    }

    pub fn best(&self, count: usize) -> Vec<Scored> {
        best(self.0.iter().map(|(&id, &score)| Scored { id, score }), count)
    }
}

impl FromIterator<Scored> for Votes {
    fn from_iter<I: IntoIterator<Item = Scored>>(ballots: I) -> Self {
        let mut votes = Self::default();
        ballots.into_iter().for_each(|ballot| *votes.0.entry(ballot.id).or_default() += ballot.score);
        votes
    }
}

/// Weights in proportion to `exp(sharpness × score)` that sum to one.
pub fn softmax(neighbours: &[Neighbour<'_>], sharpness: f32) -> Vec<f32> {
    let mut weights: Vec<f32> = neighbours
        .iter()
        .map(|neighbour| (sharpness * (neighbour.score - neighbours[0].score)).exp())
        .collect();
    let total: f32 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

const RIDGE_SHARPNESS: f32 = 2.0;
const RIDGE_PENALTY: f64 = 0.3;

/// The weights of kernel ridge regression over the neighbours: `(K + λI)⁻¹k`, with `K = exp(2(cos − 1))`.
///
/// Unlike [`softmax`], it makes neighbours that resemble each other share one vote.
pub fn ridge(image: Vector<'_>, neighbours: &[Vector<'_>], cols: usize) -> Vec<f32> {
    let kernel = |cosine: f32| f64::from((RIDGE_SHARPNESS * (cosine - 1.0)).exp());
    let size = neighbours.len();
    if size == 0 {
        return Vec::new();
    }
    let rows = Vector::stack(neighbours, cols);
    let cosines = F32Matrix::new(&rows, cols).product(&rows);
    let mut gram = Array2::from_diag_elem(size, RIDGE_PENALTY);
    for i in 0..size {
        (0..=i).for_each(|j| gram[[i, j]] += kernel(cosines[i * size + j]));
    }
    let target = neighbours.iter().map(|&neighbour| kernel(image.dot(neighbour))).collect();
    linear::solve(gram, target).into_iter().map(|weight| weight as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{tags, unit_rows};
    use crate::{TfIdf, Vectors};

    #[test]
    fn expansion_weighs_and_reranking_counts_and_sources_stay_apart() {
        let near = tags([1, 2]);
        let far = [Mention { word: 2, source: Source::Click, weight: 0.5 }];
        let neighbours =
            [Neighbour { score: 0.8, mentions: &near }, Neighbour { score: 0.4, mentions: &far }];
        let of = |votes: Votes| [0, 1, 2].map(|word| votes.of(word));
        assert_eq!(of(Votes::expansion(&neighbours)), [0.0, 0.8, 1.0]);
        assert_eq!(of(Votes::count(&neighbours)), [0.0, 1.0, 2.0]);
        assert_eq!(of(Votes::cast(&neighbours, &softmax(&neighbours, 0.0), Source::Click)), [0.0, 0.0, 0.25]);
    }

    #[test]
    fn ridge_weights_solve_their_system() {
        let visterms: Vec<u16> = (0..65).map(|index| index * index % 23).collect();
        let images: Vec<_> = visterms.chunks(5).collect();
        for vectors in [Vectors::Dense(unit_rows(13, 8, 1)), TfIdf::fit(&images, 23).apply(&images)] {
            let (image, neighbours) = (vectors.get(12), vectors.iter().take(12).collect::<Vec<_>>());
            let weights = ridge(image, &neighbours, vectors.cols());
            let kernel = |a: Vector<'_>, b: Vector<'_>| (2.0 * (a.dot(b) - 1.0)).exp();
            for (&one, own) in neighbours.iter().zip(&weights) {
                let fitted: f32 =
                    neighbours.iter().zip(&weights).map(|(&other, w)| w * kernel(one, other)).sum();
                assert!((fitted + 0.3 * own - kernel(one, image)).abs() < 1e-4);
            }
        }
        assert!(ridge(Vector::Dense(&[1.0]), &[], 1).is_empty());
    }
}
