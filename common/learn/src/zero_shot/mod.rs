//! Tagging with no labels, by comparing an image's SigLIP embedding with those of the words' prompts.
//!
//! SigLIP's own sigmoid (Zhai et al., 2023) asks whether a text is the image's caption, which a single word
//! seldom is. The question here is whether the thing is in the image, and its log-odds are
//!
//! ```text
//! MATCH · (logit − mean − SPREAD · deviation) − RIVALRY · √(best rival's logit − logit) + prior
//! ```
//!
//! with the mean and deviation taken over this image's logits for unrelated texts. The weights are a logistic
//! regression's; `docs/words.md` says on what.

mod list;
mod outline;
#[cfg(test)]
mod tests;

use ndarray::Array2;
use tagmill_math::{normalise, top_k};

use crate::Prompts;
use crate::vectors::row_mut;
pub use list::WordList;
use list::{Prior, Role};

/// The most tags that an image gets when no number is asked for.
const MOST_TAGS: usize = 10;
/// The score that a tag needs when no other is asked for.
pub(crate) const PASS: f32 = 0.6;

const MATCH: f32 = 0.77;
const SPREAD: f32 = 1.6;
const RIVALRY: f32 = 1.2;
/// People are as likely as not when their prompts' mean logit is this far above the background's.
const PEOPLE_LEAD: f32 = 0.7;
const PEOPLE_WEIGHT: f32 = 3.0;
/// Every word loses this for each logit by which "blank" or "noise" beats the best word.
const BLANK_WEIGHT: f32 = 2.0;
/// Sets a parent just behind the word that implies it, which says more.
const PARENT_STEP: f32 = 0.01;

impl Prior {
    fn log_odds(self) -> f32 {
        match self {
            Self::Usual | Self::Guarded => -4.8,
            Self::Chosen => -3.7,
            Self::Common => -2.6,
        }
    }
}

/// Scores images against a word list.
pub struct ZeroShot {
    list: WordList,
    prompts: Prompts,
}

/// One image's logits, by the role of their prompts.
struct Logits {
    words: Vec<f32>,
    people: Vec<f32>,
    blanks: Vec<f32>,
    background: Vec<f32>,
}

impl ZeroShot {
    /// `prompt_embeddings` has a row for each of `list.prompts()`. `logit_scale` is the factor itself, about
    /// 117, and not its logarithm. No embedding, here or of an image, needs to be normalised first.
    pub fn new(list: WordList, prompt_embeddings: Array2<f32>, logit_scale: f32, logit_bias: f32) -> Self {
        assert_eq!(prompt_embeddings.nrows(), list.prompts.len(), "one embedding a prompt");
        let mut embeddings = prompt_embeddings.as_standard_layout().into_owned();
        (0..embeddings.nrows()).for_each(|prompt| normalise(row_mut(&mut embeddings, prompt)));
        Self { list, prompts: Prompts { embeddings, logit_scale, logit_bias } }
    }

    /// An image's tags as word indices with their scores, best first, ties by index.
    ///
    /// `top` gives exactly that many, unless `min_score` or the list's length cuts them short. Without it, an
    /// image gets at most ten, all scoring at least `min_score` or, by default, 0.6.
    pub fn tags(&self, image: &[f32], top: Option<usize>, min_score: Option<f32>) -> Vec<(usize, f32)> {
        let least = min_score.unwrap_or(if top.is_some() { 0.0 } else { PASS });
        let mut tags = top_k(&self.scores(image), top.unwrap_or(MOST_TAGS));
        tags.retain(|&(_, score)| score >= least);
        tags
    }

    /// For every word, a rough probability that it describes the image with this embedding.
    pub fn scores(&self, image: &[f32]) -> Vec<f32> {
        let Logits { mut words, people, blanks, background } = self.logits(image);
        let typical = mean(&background);
        let squares: Vec<_> = background.iter().map(|logit| (logit - typical).powi(2)).collect();
        let bar = typical + SPREAD * mean(&squares).sqrt();
        let best_word = highest(&words);
        let people_lead = if people.is_empty() { f32::NEG_INFINITY } else { mean(&people) - typical };

        // On the least sign of people, a guarded word must be the very best description of the image.
        if people_lead > 0.0 {
            let best = best_word.max(highest(&people));
            for (logit, place) in words.iter_mut().zip(&self.list.places) {
                if place.prior == Prior::Guarded && *logit < best {
                    *logit = logit.min(typical);
                }
            }
        }

        let mut odds = self.log_odds(words, bar);
        for word in self.list.words_for_people() {
            odds[word] = odds[word].max(PEOPLE_WEIGHT * (people_lead - PEOPLE_LEAD));
        }
        self.raise_parents(&mut odds);
        let blankness = BLANK_WEIGHT * (highest(&blanks) - best_word).max(0.0);
        odds.iter().map(|odds| 1.0 / (1.0 + (blankness - odds).exp())).collect()
    }

    fn logits(&self, image: &[f32]) -> Logits {
        let mut image = image.to_vec();
        normalise(&mut image);
        let mut words = vec![f32::MIN; self.list.places.len()];
        let (mut people, mut blanks, mut background) = (Vec::new(), Vec::new(), Vec::new());
        for (prompt, (_, role)) in self.list.prompts.iter().enumerate() {
            let logit = self.prompts.logit(prompt as u32, &image);
            match *role {
                Role::Word(word) => words[word] = words[word].max(logit),
                Role::People => people.push(logit),
                Role::Blank => blanks.push(logit),
                Role::Background => background.push(logit),
            }
        }
        // Nearly all of a large and varied list is unrelated to any one image.
        if background.is_empty() {
            background.clone_from(&words);
        }
        Logits { words, people, blanks, background }
    }

    /// The formula at the top of this file, for each word.
    fn log_odds(&self, mut logits: Vec<f32>, bar: f32) -> Vec<f32> {
        let places = &self.list.places;
        // A word matches as well as its best kind does, so that "dog" meets "cat" with "beagle" behind it.
        let mut best_rivals = vec![f32::MIN; places.len()];
        for (word, place) in places.iter().enumerate().rev() {
            best_rivals[place.rivals] = best_rivals[place.rivals].max(logits[word]);
            if let Some(kind) = place.kind_of {
                logits[kind] = logits[kind].max(logits[word] - PARENT_STEP);
            }
        }
        // And where "cat" lost to "dog", so did "kitten".
        let mut behind = vec![0.0; places.len()];
        for (word, place) in places.iter().enumerate() {
            let inherited = place.kind_of.map_or(0.0, |kind| behind[kind]);
            behind[word] = (best_rivals[place.rivals] - logits[word]).max(inherited);
        }
        (0..places.len())
            .map(|w| MATCH * (logits[w] - bar) - RIVALRY * behind[w].sqrt() + places[w].prior.log_odds())
            .collect()
    }

    /// Makes what a word implies as likely as the word itself.
    fn raise_parents(&self, odds: &mut [f32]) {
        let own = odds.to_vec();
        for (word, mut implied) in own.into_iter().enumerate() {
            for &parent in self.list.parents(word).iter().rev() {
                implied -= PARENT_STEP;
                odds[parent] = odds[parent].max(implied);
            }
        }
    }
}

fn mean(values: &[f32]) -> f32 {
    values.iter().sum::<f32>() / values.len() as f32
}

fn highest(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::MIN, f32::max)
}
