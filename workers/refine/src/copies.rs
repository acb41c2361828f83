//! A verified copy takes its originals' words.
//!
//! This is a rule, not a signal for fusion to weigh: held-out images are seldom copies, and a word with one
//! example never has one while that example is held out.

use std::cmp::Reverse;

use tagmill_learn::decision::{Choice, Decision, Evidence, MOST_TAGS};
use tagmill_learn::{Scored, Texts, WordCounts, distinct_words};

/// The score of an original's tag: verification is seldom wrong.
const CERTAINTY: f32 = 0.99;

/// `originals` are rows of texts. Any places left go to the usual tags, but for words that an original rejects.
pub fn inherit(
    originals: &[(&Texts, usize)],
    decision: &Decision,
    evidence: &Evidence,
    counts: &WordCounts,
    choice: Choice,
) -> Vec<Scored> {
    let rejected: Vec<u32> =
        originals.iter().flat_map(|&(texts, row)| &texts.rejected[row]).copied().collect();
    let words = originals.iter().flat_map(|&(texts, row)| distinct_words(&texts.mentions[row]));
    let mut inherited: Vec<_> = words.map(|word| Scored { score: CERTAINTY * word.score, ..word }).collect();
    inherited.retain(|word| word.score >= decision.floor(choice));
    // Where there is no room for all, a rare word says most about the image.
    inherited.sort_by_key(|word| (Reverse(word.score.to_bits()), counts.of(word.id), word.id));

    let others =
        decision.tags(evidence, counts, Choice { top: choice.top.map(|top| top + rejected.len()), ..choice });
    let mut tags: Vec<Scored> = Vec::new();
    for word in inherited.into_iter().chain(others.into_iter().filter(|word| !rejected.contains(&word.id))) {
        if tags.len() < choice.top.unwrap_or(MOST_TAGS) && tags.iter().all(|tag| tag.id != word.id) {
            tags.push(word);
        }
    }
    tags.sort_by(|a, b| b.score.total_cmp(&a.score));
    tags
}
