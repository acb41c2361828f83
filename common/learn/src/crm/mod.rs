//! The Continuous Relevance Model, and beam search over its sets of words (Moran and Lavrenko 2011).
//!
//! An image `f` and a set of words `S` are drawn from one reference image `J`:
//! `P(S|f) = Σ P(J|f) Π P(w|J)`, where `P(w|J) = (μ·p_w + N_wJ) / (μ + N_J)`. [`Kernel`] gives `P(f|J)`. Only the
//! few hundred likeliest `J` matter, so the sum is over those.

mod beam;
mod kernel;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::votes::{Neighbour, Votes, softmax};
use crate::{Scored, WordCounts, distinct_words};
pub use beam::Beam;
pub use kernel::{Kernel, RegionCodes, Standardiser};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Smoothing {
    /// μ: how many words' worth of the whole reference is mixed into each image's own.
    pub mu: f32,
    /// Divides log-likelihoods. Regions are not independent, so at 1 a single image takes all the weight.
    pub temperature: f32,
}

/// CRM's view of one image.
pub struct Relevance<'a> {
    neighbours: Vec<Neighbour<'a>>,
    counts: &'a WordCounts,
    /// P(J|f).
    posterior: Vec<f32>,
    /// μ + N_J.
    lengths: Vec<f32>,
    /// The sum of the counts.
    labels: f32,
    /// Turns a word's count into μ·p_w.
    smoothing: f32,
    /// The two parts of P(w|f): from the images' own words, and for each count of the word.
    own: Votes,
    background: f32,
}

impl<'a> Relevance<'a> {
    /// The neighbours' scores are log P(f|J). `labels` is the sum of `counts`.
    pub fn new(
        neighbours: Vec<Neighbour<'a>>,
        smoothing: Smoothing,
        counts: &'a WordCounts,
        labels: f32,
    ) -> Self {
        let posterior = softmax(&neighbours, smoothing.temperature.recip());
        let length =
            |image: &Neighbour<'_>| distinct_words(image.mentions).map(|word| word.score).sum::<f32>();
        let lengths: Vec<f32> = neighbours.iter().map(|image| smoothing.mu + length(image)).collect();
        let shares = || posterior.iter().zip(&lengths).map(|(posterior, length)| posterior / length);
        let own = neighbours.iter().zip(shares()).flat_map(|(image, share)| {
            distinct_words(image.mentions).map(move |word| Scored { score: share * word.score, ..word })
        });
        let (own, smoothing) = (own.collect(), smoothing.mu / labels);
        let background =
            if neighbours.is_empty() { labels.recip() } else { smoothing * shares().sum::<f32>() };
        Self { neighbours, counts, posterior, lengths, labels, smoothing, own, background }
    }

    /// P(w|f). A word with no example counts as having one, so that it is never 0.
    pub fn probability(&self, word: u32) -> f32 {
        self.own.of(word) + self.background * self.counts.of(word).max(1) as f32
    }

    /// The likeliest of the neighbours' words.
    pub fn best(&self, count: usize) -> Vec<Scored> {
        let words = self.own.best(usize::MAX).into_iter();
        crate::best(words.map(|word| Scored { score: self.probability(word.id), ..word }), count)
    }

    /// For each of `words`, P(w|J) for each neighbour.
    fn given_each(&self, words: &[u32]) -> Vec<Vec<f32>> {
        let smoothed = |&word: &u32| {
            let prior = self.smoothing * self.counts.of(word).max(1) as f32;
            self.lengths.iter().map(|length| prior / length).collect()
        };
        let mut given: Vec<Vec<f32>> = words.iter().map(smoothed).collect();
        for (image, neighbour) in self.neighbours.iter().enumerate() {
            for own in distinct_words(neighbour.mentions) {
                if let Some(index) = words.iter().position(|&word| word == own.id) {
                    given[index][image] += own.score / self.lengths[image];
                }
            }
        }
        given
    }
}
