//! Beam search for the set of words with the most information, `I(S) = P(S|f)·log(P(S|f) / P₀(S))`.
//!
//! `P₀` is the product of the words' frequencies, so a set scores well when it is likely and its words belong
//! together more than chance would have it.

use serde::{Deserialize, Serialize};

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
    /// P(J|f) Π P(w|J), for each J.
    joint: Vec<f64>,
    /// P₀.
    chance: f64,
}

impl Beam {
    /// The best set of `candidates`. As in the paper, the beam starts from CRM's likeliest single words.
    pub fn search(self, relevance: &Relevance<'_>, candidates: &[u32]) -> Vec<u32> {
        let given: Vec<_> = candidates.iter().map(|&word| relevance.given_each(word)).collect();
        let chance =
            |index: usize| f64::from(relevance.counts.of(candidates[index]).max(1) as f32 / relevance.labels);
        let joint = relevance.posterior.iter().map(|&posterior| posterior.into()).collect();
        let mut beam = vec![Hypothesis { set: Vec::new(), joint, chance: 1.0 }];
        for size in 1..=self.words.min(candidates.len()) {
            let mut extensions = Vec::new();
            for parent in &beam {
                for added in (0..candidates.len()).filter(|added| !parent.set.contains(added)) {
                    let likelihood: f64 = parent.joint.iter().zip(&given[added]).map(|(a, b)| a * b).sum();
                    let information = likelihood * (likelihood / (parent.chance * chance(added))).ln();
                    let mut set = [&parent.set[..], &[added]].concat();
                    set.sort_unstable();
                    extensions.push((
                        if size == 1 && self.words > 1 { likelihood } else { information },
                        set,
                        parent,
                        added,
                    ));
                }
            }
            extensions.sort_by(|a, b| b.0.total_cmp(&a.0));
            let mut seen = std::collections::HashSet::new();
            let distinct = extensions.into_iter().filter(|(_, set, ..)| seen.insert(set.clone()));
            let extend = |(_, set, parent, added): (f64, Vec<usize>, &Hypothesis, usize)| Hypothesis {
                set,
                joint: parent.joint.iter().zip(&given[added]).map(|(a, b)| a * b).collect(),
                chance: parent.chance * chance(added),
            };
            beam = distinct.take(self.width.max(1)).map(extend).collect();
        }
        beam[0].set.iter().map(|&index| candidates[index]).collect()
    }
}
