//! Fitting a decision to images that their evidence was not learnt from.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::fusion::Examples;
use super::{BEST_PROMPTS, Choice, Decision, Evidence, Fusion, Method, Signal, Term};
use crate::metrics::{Quality, Tally, customary_top};
use crate::{Source, WordCounts};

/// With fewer true tags than this, the best threshold and temper are mostly luck.
const FEWEST_TO_TUNE: usize = 100;
/// With this many, fusion also learns how a signal's worth changes from rare words to common ones.
const FEWEST_TO_TELL_WORDS_APART: usize = 1000;

pub struct HeldOut<'a> {
    pub evidence: Vec<&'a Evidence>,
    /// The words of each of those images.
    pub truths: &'a [Vec<u32>],
    /// Words whose examples are all held out together: a single picture, or copies of one. They would only ever
    /// seem wrong, and so teach fusion to distrust the very examples that it will have.
    pub untestable: &'a BTreeSet<u32>,
    pub counts: &'a WordCounts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub decision: Decision,
    pub at_threshold: Quality,
    pub top: usize,
    pub at_top: Quality,
}

impl HeldOut<'_> {
    pub fn calibrate(&self, method: Method) -> Calibration {
        let mut decision = Decision::uncalibrated(method);
        decision.taught = self.fit_taught(&decision);
        decision.untaught = self.fit_untaught(&decision.untaught);

        let logits = |evidence: &&Evidence| -> Vec<f32> {
            let all = decision.logits(evidence, self.counts).into_iter().zip(evidence.words());
            all.map(|(logit, &word)| if self.is_testable(word) { logit } else { f32::MIN }).collect()
        };
        let logits: Vec<_> = self.evidence.iter().map(logits).collect();
        let testable =
            |truth: &Vec<u32>| truth.iter().copied().filter(|&word| self.is_testable(word)).collect();
        let truths: Vec<Vec<u32>> = self.truths.iter().map(testable).collect();
        let quality = |decision: &Decision, top: Option<usize>| {
            let mut tally = Tally::default();
            for ((evidence, logits), truth) in self.evidence.iter().zip(&logits).zip(&truths) {
                let tags = decision.choose(evidence, logits, self.counts, Choice { top, min_score: None });
                tally.add(tags.iter().map(|tag| tag.id), truth);
            }
            tally.quality()
        };
        let top = customary_top(self.truths);
        if truths.iter().flatten().count() >= FEWEST_TO_TUNE {
            // Of equally good thresholds, the one nearest the usual.
            let thresholds = [0.35, 0.3, 0.4, 0.25, 0.45, 0.2, 0.5, 0.15, 0.6, 0.1, 0.05];
            decision.threshold = first_best(&thresholds, |threshold| {
                quality(&Decision { threshold, ..decision.clone() }, None).overall_f1
            });
            if method == Method::Hybrid {
                decision.temper = first_best(&[0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6], |temper| {
                    quality(&Decision { temper, ..decision.clone() }, Some(top)).merit()
                });
            }
        }
        Calibration {
            at_threshold: quality(&decision, None),
            top,
            at_top: quality(&decision, Some(top)),
            decision,
        }
    }

    fn is_testable(&self, word: u32) -> bool {
        self.counts.of(word) > 0 && !self.untestable.contains(&word)
    }

    fn fit_taught(&self, uncalibrated: &Decision) -> Fusion {
        let mut start = uncalibrated.taught.clone();
        if uncalibrated.method == Method::Hybrid {
            let found = self.evidence.iter().flat_map(|evidence| evidence.signals());
            // These stand in when the reference is too small to hold anything out.
            let basic = [Signal::Bias, Signal::Pamir, Signal::PamirMargin, Signal::Ridge(Source::Tag)];
            let all: BTreeSet<Signal> = found.chain(basic).collect();
            start = Fusion::new(all.iter().map(|&signal| (signal, signal.prior())));
            if self.truths.iter().flatten().filter(|&&word| self.is_testable(word)).count()
                >= FEWEST_TO_TELL_WORDS_APART
            {
                let varying =
                    all.into_iter().filter(|signal| ![Signal::Bias, Signal::Frequency].contains(signal));
                start.0.extend(varying.map(|signal| Term {
                    signal,
                    times: Some(Signal::Frequency),
                    weight: 0.0,
                }));
            }
        }

        let fitted = self.fit(&start, |evidence, index| self.is_testable(evidence.words()[index]));
        // A paper's method keeps its order, whatever a few images suggest.
        let reversed = uncalibrated.method != Method::Hybrid && fitted.0[1].weight <= 0.0;
        if reversed { start } else { fitted }
    }

    /// A word with no example is scored as the rarer half of the others would be without theirs.
    fn fit_untaught(&self, start: &Fusion) -> Fusion {
        let mut counts: Vec<u32> = self.counts.counts.iter().copied().filter(|&count| count > 0).collect();
        counts.sort_unstable();
        let rare = 1..=counts.get(counts.len() / 2).copied().unwrap_or(1);
        // The other candidates were suggested by their examples, and so are right too often.
        let by_prompt = |ranks: &[f32], index: usize| ranks[index] < (BEST_PROMPTS as f32 + 0.5).ln();
        self.fit(start, |evidence, index| {
            rare.contains(&self.counts.of(evidence.words()[index]))
                && evidence.values(Signal::TextRank).is_some_and(|ranks| by_prompt(ranks, index))
        })
    }

    fn fit(&self, start: &Fusion, wanted: impl Fn(&Evidence, usize) -> bool) -> Fusion {
        let mut examples = Examples::default();
        for (evidence, truth) in self.evidence.iter().zip(self.truths) {
            start.collect(evidence, truth, |index| wanted(evidence, index), &mut examples);
        }
        start.fit(&examples)
    }
}

fn first_best(options: &[f32], merit: impl Fn(f32) -> f64 + Sync) -> f32 {
    let merits: Vec<f64> = options.par_iter().map(|&option| merit(option)).collect();
    options[(0..options.len()).fold(0, |best, index| if merits[index] > merits[best] { index } else { best })]
}
