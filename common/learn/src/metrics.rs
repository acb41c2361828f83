//! How good tags are, by the measures of Duygulu and others (2002) and of Hu (2009, table 3.1).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Counts right and wrong tags, an image at a time.
#[derive(Default)]
pub struct Tally {
    words: BTreeMap<u32, WordTally>,
    images: u64,
    covered: u64,
    correct_by_rank: Vec<u64>,
}

#[derive(Default)]
struct WordTally {
    given: u64,
    wanted: u64,
    right: u64,
}

/// Shares are from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    pub images: u64,
    /// The words that some image should have had. Precision and recall are means over these.
    pub words: u64,
    pub precision: f64,
    pub recall: f64,
    /// The harmonic mean of `precision` and `recall`.
    pub f1: f64,
    /// Words with any recall.
    pub n_plus: u64,
    /// F1 over all pairs of image and word.
    pub overall_f1: f64,
    /// The share of images with a correct tag.
    pub coverage: f64,
    /// Correct tags for each image that has one.
    pub mean_correct: f64,
    pub total_correct: u64,
    /// How many images' first tag was correct, how many images' second, and so on.
    pub correct_by_rank: Vec<u64>,
}

impl Tally {
    /// Adds an image's distinct tags, best first, and the distinct words that it should have.
    pub fn add(&mut self, tags: impl IntoIterator<Item = u32>, truth: &[u32]) {
        truth.iter().for_each(|&word| self.words.entry(word).or_default().wanted += 1);
        let mut any_right = false;
        for (rank, word) in tags.into_iter().enumerate() {
            let right = truth.contains(&word);
            let tally = self.words.entry(word).or_default();
            tally.given += 1;
            tally.right += u64::from(right);
            self.correct_by_rank.resize(self.correct_by_rank.len().max(rank + 1), 0);
            self.correct_by_rank[rank] += u64::from(right);
            any_right |= right;
        }
        self.images += 1;
        self.covered += u64::from(any_right);
    }

    pub fn quality(self) -> Quality {
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let wanted = || self.words.values().filter(|word| word.wanted > 0);
        let words = wanted().count() as f64;
        let mean = |whole: fn(&WordTally) -> u64| {
            ratio(wanted().map(|word| ratio(word.right as f64, whole(word) as f64)).sum(), words)
        };
        let (precision, recall) = (mean(|word| word.given), mean(|word| word.wanted));
        let total_correct: u64 = self.correct_by_rank.iter().sum();
        let given_and_wanted: u64 = self.words.values().map(|word| word.given + word.wanted).sum();
        Quality {
            images: self.images,
            words: words as u64,
            precision,
            recall,
            f1: ratio(2.0 * precision * recall, precision + recall),
            n_plus: wanted().filter(|word| word.right > 0).count() as u64,
            overall_f1: ratio(2.0 * total_correct as f64, given_and_wanted as f64),
            coverage: ratio(self.covered as f64, self.images as f64),
            mean_correct: ratio(total_correct as f64, self.covered as f64),
            total_correct,
            correct_by_rank: self.correct_by_rank,
        }
    }
}

impl Quality {
    /// What validation maximises. F1 alone would reward piling errors onto a few words, and overall F1 alone
    /// would reward ignoring the rare ones.
    pub fn merit(&self) -> f64 {
        self.f1 + self.overall_f1
    }
}

/// A number of tags to compare settings at: some more than the images have, such as five for 3.4.
pub fn customary_top(truths: &[Vec<u32>]) -> usize {
    let mean = truths.iter().map(Vec::len).sum::<usize>() as f32 / truths.len().max(1) as f32;
    ((1.4 * mean).round() as usize).clamp(1, 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worked_example() {
        let mut tally = Tally::default();
        tally.add([0, 1], &[0, 1]);
        tally.add([9, 0], &[0, 2]);
        tally.add([1, 9], &[0]);
        let quality = tally.quality();
        // Word 2 is never given, so its precision is 0. Word 9 is never wanted, so only overall F1 feels it.
        let (precision, recall) = ((1.0 + 0.5) / 3.0, (2.0 / 3.0 + 1.0) / 3.0);
        let expected = Quality {
            images: 3,
            words: 3,
            precision,
            recall,
            f1: 2.0 * precision * recall / (precision + recall),
            n_plus: 2,
            overall_f1: 6.0 / 11.0,
            coverage: 2.0 / 3.0,
            mean_correct: 1.5,
            total_correct: 3,
            correct_by_rank: vec![1, 2],
        };
        assert_eq!(quality, expected);
        assert_eq!(Tally::default().quality().merit(), 0.0);
    }
}
