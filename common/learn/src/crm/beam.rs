//! Beam search for the set of words with the most information, `I(S) = P(S|f)·log(P(S|f) / P₀(S))`.
//!
//! `P₀` is the product of the words' frequencies, so a set scores well when it is likely and its words belong
//! together more than chance would have it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use tagmill_math::dot;

use super::Relevance;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beam {
    /// The sets kept at each size.
    pub width: usize,
    /// The size of the set to find.
    pub words: usize,
}

struct Hypothesis {
    /// Positions among the candidates, ascending.
    set: Vec<usize>,
    /// P(S|f).
    likelihood: f64,
    /// P₀(S).
    chance: f64,
    /// P(J|S, f) for each J.
    posterior: Vec<f32>,
}

impl Beam {
    /// The best set of `candidates`. As in the paper, the beam starts from CRM's likeliest single words.
    pub fn search(self, relevance: &Relevance<'_>, candidates: &[u32]) -> Vec<u32> {
        let given = relevance.given_each(candidates);
        let frequency = |&word: &u32| f64::from(relevance.counts.of(word).max(1) as f32 / relevance.labels);
        let frequencies: Vec<f64> = candidates.iter().map(frequency).collect();
        let posterior = relevance.posterior.clone();
        let mut beam = vec![Hypothesis { set: Vec::new(), likelihood: 1.0, chance: 1.0, posterior }];
        for size in 1..=self.words.min(candidates.len()) {
            let mut extensions = Vec::with_capacity(beam.len() * candidates.len());
            for parent in &beam {
                for added in (0..candidates.len()).filter(|added| !parent.set.contains(added)) {
                    let likelihood = parent.likelihood * f64::from(dot(&parent.posterior, &given[added]));
                    let information = likelihood * (likelihood / (parent.chance * frequencies[added])).ln();
                    extensions.push((
                        if size == 1 && self.words > 1 { likelihood } else { information },
                        parent,
                        added,
                    ));
                }
            }
            extensions.sort_by(|a, b| b.0.total_cmp(&a.0));
            let extended = extensions
                .into_iter()
                .map(|(_, parent, added)| parent.with(added, &given[added], frequencies[added]));
            let mut seen = HashSet::new();
            beam = extended.filter(|child| seen.insert(child.set.clone())).take(self.width.max(1)).collect();
        }
        beam[0].set.iter().map(|&index| candidates[index]).collect()
    }
}

impl Hypothesis {
    fn with(&self, added: usize, given: &[f32], frequency: f64) -> Self {
        let mut set = [&self.set[..], &[added]].concat();
        set.sort_unstable();
        let probability = dot(&self.posterior, given);
        Self {
            set,
            likelihood: self.likelihood * f64::from(probability),
            chance: self.chance * frequency,
            posterior: self
                .posterior
                .iter()
                .zip(given)
                .map(|(posterior, given)| posterior * given / probability)
                .collect(),
        }
    }
}
