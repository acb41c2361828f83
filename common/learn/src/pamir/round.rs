//! One round of training on one shard: which triples are drawn.

use std::collections::BTreeMap;

use fastrand::Rng;
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::Weights;
use super::update::{Averaged, Triple};
use crate::vectors::{idf, to_unit_length};
use crate::{Scored, Texts, Vectors, WordCounts, distinct_words};

/// Triples of each kind in a round, for each word of each image.
const STEPS_A_LABEL: usize = 2;
/// Most random negatives teach nothing once training is under way, so a step tries up to this many.
const TRIES: usize = 6;
/// One in this many queries joins two words of an image that has no queries of its own.
const PAIRED: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// `c`, the longest step.
    pub aggressiveness: f32,
    pub seed: u64,
}

/// The rows of the words that a shard has examples of, averaged over the steps of a round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainedRows {
    pub(super) words: Vec<u32>,
    pub(super) examples: Vec<u32>,
    #[serde(with = "crate::floats::matrix")]
    pub(super) rows: Array2<f32>,
}

impl Round {
    /// Trains on those of a shard's images that are listed in `images`.
    pub fn train(
        self,
        start: &Weights,
        vectors: &Vectors,
        texts: &Texts,
        images: &[usize],
        counts: &WordCounts,
    ) -> TrainedRows {
        let shard = Shard::new(vectors, texts, images, counts);
        let rows: Vec<_> = shard.words.iter().map(|&word| word as usize).collect();
        let mut rows = Averaged::new(start.0.select(Axis(0), &rows).as_standard_layout().into_owned());
        let mut rng = Rng::with_seed(self.seed);
        let steps = shard.labels.len() * STEPS_A_LABEL;
        for step in 0..steps {
            let progress = step as f32 / steps as f32;
            let mut learn =
                |triple: &Triple<'_>, weight| rows.learn(triple, weight * self.aggressiveness, progress);
            shard.rank_images(&mut rng, &mut learn);
            shard.rank_words(&mut rng, &mut learn);
        }
        let examples = shard.examples.iter().map(|examples| examples.len() as u32).collect();
        TrainedRows { words: shard.words, examples, rows: rows.mean() }
    }
}

/// That an image has a word, given by its row in the shard.
#[derive(Clone, Copy)]
struct Label {
    image: usize,
    row: u32,
    weight: f32,
}

struct Shard<'a> {
    vectors: &'a Vectors,
    texts: &'a Texts,
    images: &'a [usize],
    counts: &'a WordCounts,
    /// The word of each row, ascending.
    words: Vec<u32>,
    labels: Vec<Label>,
    /// By row.
    examples: Vec<Vec<Label>>,
    counterexamples: Vec<Vec<usize>>,
    /// Rows, each repeated by the root of its number of examples, so that rare words get their turn.
    turns: Vec<u32>,
}

impl<'a> Shard<'a> {
    fn new(vectors: &'a Vectors, texts: &'a Texts, images: &'a [usize], counts: &'a WordCounts) -> Self {
        let mut by_word: BTreeMap<u32, Vec<(usize, f32)>> = BTreeMap::new();
        for &image in images {
            for word in distinct_words(&texts.mentions[image]) {
                by_word.entry(word.id).or_default().push((image, word.score));
            }
        }
        let words: Vec<u32> = by_word.keys().copied().collect();
        let examples: Vec<Vec<Label>> = (0..)
            .zip(by_word.into_values())
            .map(|(row, images)| {
                images.into_iter().map(|(image, weight)| Label { image, row, weight }).collect()
            })
            .collect();
        let mut counterexamples = vec![Vec::new(); words.len()];
        for &image in images {
            for row in texts.rejected[image].iter().filter_map(|word| words.binary_search(word).ok()) {
                counterexamples[row].push(image);
            }
        }
        let turns = examples.iter().flat_map(|labels| vec![labels[0].row; labels.len().isqrt()]).collect();
        Self {
            vectors,
            texts,
            images,
            counts,
            words,
            labels: examples.concat(),
            examples,
            counterexamples,
            turns,
        }
    }

    fn has(&self, image: usize, row: u32) -> bool {
        let word = self.words[row as usize];
        self.texts.mentions[image].binary_search_by_key(&word, |mention| mention.word).is_ok()
    }

    fn row_of(&self, word: u32) -> Option<u32> {
        self.words.binary_search(&word).ok().map(|row| row as u32)
    }

    /// A query that includes the label's word and describes its image, weighted by idf.
    fn query(&self, label: Label, rng: &mut Rng) -> Vec<Scored> {
        let word = self.words[label.row as usize];
        let searched = &self.texts.queries[label.image];
        let mut words = vec![word];
        if let Some(query) = rng.choice(searched).filter(|query| query.contains(&word)) {
            words.clone_from(query);
        } else if searched.is_empty() && rng.u32(..PAIRED) == 0 {
            words.extend(rng.choice(&self.texts.mentions[label.image]).map(|other| other.word));
            words.dedup();
        }
        let weigh = |word| {
            Some(Scored { id: self.row_of(word)?, score: idf(self.counts.of(word), self.counts.images) })
        };
        let mut query: Vec<_> = words.into_iter().filter_map(weigh).collect();
        to_unit_length(&mut query);
        query
    }

    /// Hu's triple: for a query, an image that has all its words should beat one that does not.
    fn rank_images(&self, rng: &mut Rng, learn: &mut impl FnMut(&Triple<'_>, f32) -> bool) {
        let Some(&row) = rng.choice(&self.turns) else { return };
        let Some(&label) = rng.choice(&self.examples[row as usize]) else { return };
        let query = self.query(label, rng);
        let rejected = rng.choice(&self.counterexamples[row as usize]);
        let others = rejected.into_iter().chain(std::iter::from_fn(|| rng.choice(self.images))).take(TRIES);
        others.filter(|&&other| !query.iter().all(|word| self.has(other, word.id))).any(|&other| {
            let (relevant, irrelevant) = (self.vectors.get(label.image), Some(self.vectors.get(other)));
            learn(&Triple { query: &query, relevant, irrelevant }, label.weight)
        });
    }

    /// The swapped triple: for an image, a word that it has should beat one that it does not.
    fn rank_words(&self, rng: &mut Rng, learn: &mut impl FnMut(&Triple<'_>, f32) -> bool) {
        let Some(&label) = rng.choice(&self.labels) else { return };
        let rejected = rng.choice(&self.texts.rejected[label.image]).and_then(|&word| self.row_of(word));
        let random = std::iter::repeat_with(|| rng.u32(..self.words.len() as u32));
        rejected.into_iter().chain(random).take(TRIES).filter(|&other| !self.has(label.image, other)).any(
            |other| {
                let query = [Scored { id: label.row, score: 1.0 }, Scored { id: other, score: -1.0 }];
                learn(
                    &Triple { query: &query, relevant: self.vectors.get(label.image), irrelevant: None },
                    label.weight,
                )
            },
        );
    }
}
