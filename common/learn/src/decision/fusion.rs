//! One logistic regression for all words, over named signals.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{Evidence, Signal};
use crate::linear;

/// How hard a weight is pulled to where it started. A few dozen images outweigh it.
const PENALTY: f64 = 2.0;
const MOST_STEPS: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fusion(pub Vec<Term>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub signal: Signal,
    /// Another signal to multiply it by.
    pub times: Option<Signal>,
    pub weight: f32,
}

impl Term {
    fn values(self, evidence: &Evidence) -> Option<Vec<f32>> {
        let mut values = evidence.values(self.signal)?.to_vec();
        if let Some(other) = self.times {
            values.iter_mut().zip(evidence.values(other)?).for_each(|(value, other)| *value *= other);
        }
        Some(values)
    }
}

/// Signals' values, a row for each pair of image and word, and whether the word was right.
#[derive(Default)]
pub struct Examples {
    values: Vec<f32>,
    right: Vec<bool>,
}

impl Fusion {
    pub fn new(weights: impl IntoIterator<Item = (Signal, f32)>) -> Self {
        Self(weights.into_iter().map(|(signal, weight)| Term { signal, times: None, weight }).collect())
    }

    /// The log-odds of each word of the evidence.
    pub fn logits(&self, evidence: &Evidence) -> Vec<f32> {
        let mut logits = vec![0.0; evidence.words().len()];
        for (values, weight) in self.0.iter().filter_map(|term| Some((term.values(evidence)?, term.weight))) {
            tagmill_math::axpy(weight, &values, &mut logits);
        }
        logits
    }

    /// Adds to `examples` the words of an image that `wanted` picks by their position.
    pub fn collect(
        &self,
        evidence: &Evidence,
        truth: &[u32],
        wanted: impl Fn(usize) -> bool,
        examples: &mut Examples,
    ) {
        let columns: Vec<_> = self.0.iter().map(|term| term.values(evidence)).collect();
        for (index, word) in evidence.words().iter().enumerate().filter(|&(index, _)| wanted(index)) {
            examples
                .values
                .extend(columns.iter().map(|values| values.as_ref().map_or(0.0, |values| values[index])));
            examples.right.push(truth.contains(word));
        }
    }

    /// The likeliest weights under a Gaussian prior centred on these, by Newton's method.
    pub fn fit(&self, examples: &Examples) -> Self {
        let prior: Vec<f64> = self.0.iter().map(|term| term.weight.into()).collect();
        let mut weights = prior.clone();
        let mut loss = examples.loss(&weights, &prior);
        for _ in 0..MOST_STEPS {
            let step = examples.newton_step(&weights, &prior);
            // Far from the answer a whole step can overshoot.
            let better = (0..20).find_map(|halvings| {
                let moved: Vec<f64> =
                    weights.iter().zip(&step).map(|(w, s)| w - s / f64::from(1 << halvings)).collect();
                Some((examples.loss(&moved, &prior), moved)).filter(|(moved_loss, _)| *moved_loss <= loss)
            });
            let Some((new_loss, moved)) = better else { break };
            let settled = loss - new_loss <= 1e-7 * loss;
            (loss, weights) = (new_loss, moved);
            if settled {
                break;
            }
        }
        Self(
            self.0
                .iter()
                .zip(weights)
                .map(|(&term, weight)| Term { weight: weight as f32, ..term })
                .collect(),
        )
    }
}

impl Examples {
    fn with_logits<'a>(&'a self, weights: &'a [f64]) -> impl Iterator<Item = (&'a [f32], f64, bool)> {
        self.values.chunks_exact(weights.len()).zip(&self.right).map(move |(values, &right)| {
            (
                values,
                values.iter().zip(weights).map(|(&value, weight)| f64::from(value) * weight).sum(),
                right,
            )
        })
    }

    fn loss(&self, weights: &[f64], prior: &[f64]) -> f64 {
        let misfit = self
            .with_logits(weights)
            .map(|(_, logit, right)| -log_sigmoid(if right { logit } else { -logit }));
        let distance = weights.iter().zip(prior).map(|(weight, prior)| (weight - prior).powi(2));
        misfit.sum::<f64>() + PENALTY / 2.0 * distance.sum::<f64>()
    }

    fn newton_step(&self, weights: &[f64], prior: &[f64]) -> Vec<f64> {
        let mut gradient: Vec<f64> =
            weights.iter().zip(prior).map(|(weight, prior)| PENALTY * (weight - prior)).collect();
        let mut hessian = Array2::from_diag_elem(weights.len(), PENALTY);
        for (values, logit, right) in self.with_logits(weights) {
            let probability = 1.0 / (1.0 + (-logit).exp());
            for (i, &value) in values.iter().enumerate() {
                gradient[i] += (probability - f64::from(right)) * f64::from(value);
                let curvature = probability * (1.0 - probability) * f64::from(value);
                (0..=i).for_each(|j| hessian[[i, j]] += curvature * f64::from(values[j]));
            }
        }
        linear::solve(hessian, gradient)
    }
}

pub(super) fn log_sigmoid(logit: f64) -> f64 {
    logit.min(0.0) - (-logit.abs()).exp().ln_1p()
}
