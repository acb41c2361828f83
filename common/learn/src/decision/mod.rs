//! From an image's evidence to its tags.

mod calibrate;
mod fusion;
mod signal;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::{Scored, WordCounts, best};
pub use calibrate::{Calibration, HeldOut};
use fusion::log_sigmoid;
pub use fusion::{Fusion, Term};
pub use signal::{Evidence, Signal};

/// The most tags that an image gets unless a number is asked for.
pub const MOST_TAGS: usize = 10;
/// How many of the best prompts are candidates. Later words share the last [`Signal::TextRank`].
pub const BEST_PROMPTS: usize = 24;

/// Which tags the user wants. With neither field, those that pass the model's threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// Exactly this many, unless `min_score` or the vocabulary leaves fewer.
    pub top: Option<usize>,
    pub min_score: Option<f32>,
}

/// Every signal fused, or one paper's method alone. Models store these by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    Hybrid,
    Pamir,
    Expand,
    Rerank,
    Crm,
    BsCrm,
}

impl Method {
    /// The signal that orders the words, where one does.
    fn sole_signal(self) -> Option<Signal> {
        match self {
            Self::Hybrid => None,
            Self::Pamir => Some(Signal::Pamir),
            Self::Expand => Some(Signal::Expansion),
            Self::Rerank => Some(Signal::Reranking),
            Self::Crm | Self::BsCrm => Some(Signal::Crm),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub method: Method,
    /// Scores the words that have examples.
    pub taught: Fusion,
    /// Scores the others, by their prompts alone.
    pub untaught: Fusion,
    pub threshold: f32,
    /// A fixed number of tags is chosen by probability ÷ frequency^temper, which gives rare words a chance.
    pub temper: f32,
}

impl Decision {
    /// Ranks as a paper's method does, though its scores are not yet probabilities.
    pub fn uncalibrated(method: Method) -> Self {
        let taught =
            [(Signal::Bias, 0.0)].into_iter().chain(method.sole_signal().map(|signal| (signal, 1.0)));
        let untaught =
            [(Signal::Bias, 2.5), (Signal::Text, 0.4), (Signal::TextMargin, 0.3), (Signal::TextRank, -0.5)];
        Self {
            method,
            taught: Fusion::new(taught),
            untaught: Fusion::new(untaught),
            threshold: 0.35,
            temper: 0.0,
        }
    }

    /// Leaves the words with no example to [`Signal::Listed`], so that they pass where they would with no labels.
    pub fn defer_to_list(&mut self) {
        let logit = |probability: f32| (probability / (1.0 - probability)).ln();
        let shift = logit(self.threshold) - logit(crate::zero_shot::PASS);
        self.untaught = Fusion::new([(Signal::Bias, shift), (Signal::Listed, 1.0)]);
    }

    /// An image's tags with their probabilities, best first.
    pub fn tags(&self, evidence: &Evidence, counts: &WordCounts, choice: Choice) -> Vec<Scored> {
        self.choose(evidence, &self.logits(evidence, counts), counts, choice)
    }

    /// The least score that a tag may have.
    pub fn floor(&self, choice: Choice) -> f32 {
        choice.min_score.unwrap_or(if choice.top.is_some() { 0.0 } else { self.threshold })
    }

    fn logits(&self, evidence: &Evidence, counts: &WordCounts) -> Vec<f32> {
        let mut logits = self.taught.logits(evidence);
        if self.method == Method::Hybrid {
            for ((logit, untaught), &word) in
                logits.iter_mut().zip(self.untaught.logits(evidence)).zip(evidence.words())
            {
                if counts.of(word) == 0 {
                    *logit = untaught;
                }
            }
        }
        logits
    }

    fn choose(
        &self,
        evidence: &Evidence,
        logits: &[f32],
        counts: &WordCounts,
        choice: Choice,
    ) -> Vec<Scored> {
        let words = evidence.words();
        let log_probability = |index: usize| log_sigmoid(logits[index].into()) as f32;
        let floor = self.floor(choice);
        let beam = evidence.values(Signal::Beam).filter(|_| self.method == Method::BsCrm);
        let preference = |index: usize| match beam {
            Some(beam) if beam[index] > 0.0 => f32::INFINITY,
            _ if choice.top.is_none() || self.temper == 0.0 => logits[index],
            _ => log_probability(index) - self.temper * counts.frequency(words[index]).ln(),
        };
        let passed = (0..words.len()).filter(|&index| floor <= 0.0 || log_probability(index).exp() >= floor);
        let preferred = passed.map(|index| Scored { id: index as u32, score: preference(index) });
        let chosen = best(preferred, choice.top.unwrap_or(MOST_TAGS));
        let in_order =
            best(chosen.iter().map(|one| Scored { score: logits[one.id as usize], ..*one }), chosen.len());
        let tag = |index: usize| Scored { id: words[index], score: log_probability(index).exp() };
        in_order.iter().map(|one| tag(one.id as usize)).collect()
    }
}
