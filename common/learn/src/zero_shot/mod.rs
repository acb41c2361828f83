//! Tagging with no labels, by comparing an image's SigLIP embedding with those of the words' prompts.

mod list;

use ndarray::Array2;
use tagmill_math::{dot, normalise, top_k};

use list::Role;
pub use list::WordList;

/// The most tags that an image gets when no number is asked for.
const MOST_TAGS: usize = 10;
/// The score that a word needs when no other is asked for.
const PASS: f32 = 0.5;

/// Scores images against a word list.
pub struct ZeroShot {
    list: WordList,
    embeddings: Array2<f32>,
    logit_scale: f32,
    logit_bias: f32,
}

impl ZeroShot {
    /// `prompt_embeddings` has a row for each of `list.prompts()`. `logit_scale` is the factor itself, about
    /// 117: the exponential of the checkpoint's tensor of that name.
    pub fn new(list: WordList, prompt_embeddings: Array2<f32>, logit_scale: f32, logit_bias: f32) -> Self {
        assert_eq!(prompt_embeddings.nrows(), list.roles().count(), "one embedding a prompt");
        let mut embeddings = prompt_embeddings.as_standard_layout().into_owned();
        for mut row in embeddings.rows_mut() {
            normalise(row.as_slice_mut().expect("rows are contiguous"));
        }
        Self { list, embeddings, logit_scale, logit_bias }
    }

    pub fn list(&self) -> &WordList {
        &self.list
    }

    /// Every word's score, from 0 to 1, for an image's embedding.
    pub fn scores(&self, image: &[f32]) -> Vec<f32> {
        let mut image = image.to_vec();
        normalise(&mut image);
        let mut logits = vec![f32::MIN; self.list.words().len()];
        let mut blank = f32::MIN;
        for (row, role) in self.embeddings.rows().into_iter().zip(self.list.roles()) {
            let cosine = dot(row.as_slice().expect("rows are contiguous"), &image);
            let logit = self.logit_scale * cosine + self.logit_bias;
            match role {
                Role::Word(word) | Role::Guarded(word) | Role::People(word) => {
                    logits[word] = logits[word].max(logit);
                }
                Role::Blank => blank = blank.max(logit),
            }
        }
        let best = logits.iter().copied().fold(f32::MIN, f32::max);
        let bar = (best - 4.0).max(-6.5).max(blank + 0.6);
        let mut margins: Vec<_> = logits.iter().map(|logit| logit - bar).collect();
        for (word, logit) in logits.iter().enumerate() {
            for &parent in self.list.parents(word) {
                margins[parent] = margins[parent].max(logit - bar);
            }
        }
        margins.iter().map(|margin| 1.0 / (1.0 + (-margin).exp())).collect()
    }

    /// An image's tags as word indices with their scores, best first, ties by index.
    ///
    /// `top` gives exactly that many, unless `min_score` cuts them short. Without it, an image gets at most
    /// ten, all scoring at least `min_score` or, by default, 0.5.
    pub fn tags(&self, image: &[f32], top: Option<usize>, min_score: Option<f32>) -> Vec<(usize, f32)> {
        let least = min_score.unwrap_or(if top.is_some() { 0.0 } else { PASS });
        let mut tags = top_k(&self.scores(image), top.unwrap_or(MOST_TAGS));
        tags.retain(|&(_, score)| score >= least);
        tags
    }
}
