//! The named signals that fusion weighs, and their values for one image.

use serde::{Deserialize, Serialize};

use crate::Source;

/// Something known about an image and a word. Models store these by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Signal {
    /// Always 1.
    Bias,
    /// The log of the share of the reference that has the word.
    Frequency,
    Pamir,
    /// PAMIR's score, less the best word's.
    PamirMargin,
    /// The encoder's logit for the word's prompt.
    Text,
    /// That logit, less the best word's.
    TextMargin,
    /// The log of the word's place among the best prompts, from 1.
    TextRank,
    /// The prompt's logit for the reference's mean image: some prompts match everything a little.
    TextBaseline,
    /// The word's share of the neighbours' votes.
    Votes(Source),
    /// The root of that, so that fusion can bend the line.
    RootVotes(Source),
    /// Kernel ridge regression over the neighbours.
    Ridge(Source),
    /// Hu's sum of similarity times word weight, as a share of its most.
    Expansion,
    /// For an initial word, the share of the neighbours that have it.
    Reranking,
    /// The log of CRM's P(w|f).
    Crm,
    /// 1 for the words of the beam search's best set.
    Beam,
    /// The log-odds that a word list's own tagger gives.
    Listed,
}

impl Signal {
    /// The weight that fusion starts from, and keeps where a small reference says nothing else.
    pub(super) fn prior(self) -> f32 {
        match self {
            Self::Bias => -2.0,
            Self::Frequency => 0.2,
            Self::Pamir => 1.5,
            Self::PamirMargin => 1.5,
            // Only the difference counts, so a word with a private meaning is not held back by its prompt.
            Self::Text => 0.1,
            Self::TextBaseline => -0.1,
            Self::Votes(_) | Self::RootVotes(_) => 0.3,
            Self::Ridge(_) => 6.0,
            Self::Crm => 0.1,
            Self::TextMargin
            | Self::TextRank
            | Self::Expansion
            | Self::Reranking
            | Self::Beam
            | Self::Listed => 0.0,
        }
    }
}

/// The words that might describe one image, with the signals for each. A signal that is missing is 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    words: Vec<u32>,
    signals: Vec<Signal>,
    /// A run for each signal, with a value for each word.
    #[serde(with = "crate::floats")]
    values: Vec<f32>,
}

impl Evidence {
    /// Of words that end up equal, the one suggested first wins.
    pub fn new(suggested: impl IntoIterator<Item = u32>) -> Self {
        let mut seen = std::collections::HashSet::new();
        let words = suggested.into_iter().filter(|&word| seen.insert(word)).collect();
        let mut evidence = Self { words, signals: Vec::new(), values: Vec::new() };
        evidence.add(Signal::Bias, |_| 1.0);
        evidence
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    pub fn add(&mut self, signal: Signal, value: impl FnMut(u32) -> f32) {
        self.signals.push(signal);
        self.values.extend(self.words.iter().copied().map(value));
    }

    /// Adds `margin`: the values of `signal`, less their highest.
    pub fn add_margin(&mut self, margin: Signal, signal: Signal) {
        let values = self.values(signal).expect("a margin follows its signal").to_vec();
        let highest = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        self.signals.push(margin);
        self.values.extend(values.iter().map(|value| value - highest));
    }

    pub fn signals(&self) -> impl Iterator<Item = Signal> {
        self.signals.iter().copied()
    }

    /// A value for each of [`Self::words`].
    pub fn values(&self, signal: Signal) -> Option<&[f32]> {
        let run = self.signals.iter().position(|&name| name == signal)?;
        Some(&self.values[run * self.words.len()..][..self.words.len()])
    }
}
