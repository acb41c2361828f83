//! What is known about the words of reference images, and the text index that finds images by word.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Rows, Scored, best};

/// A clicked word that weighs less than this is as likely a slip as not, and so is no yardstick.
const STRAY_CLICKS: f32 = 0.4;

/// Each kind of text keeps its own weights and casts its own votes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Source {
    Tag,
    Caption,
    Click,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mention {
    pub word: u32,
    pub source: Source,
    /// In (0, 1]: 1 for the word that the source says most about the image.
    pub weight: f32,
}

/// The words of consecutive reference images, a row for each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Texts {
    /// Sorted by word.
    pub mentions: Rows<Mention>,
    /// The searches of several words that led to the image.
    pub queries: Rows<Vec<u32>>,
    /// Words said not to describe the image.
    pub rejected: Rows<u32>,
}

impl Texts {
    /// The rows of a shard.
    pub fn slice(&self, images: std::ops::Range<usize>) -> Self {
        Self {
            mentions: images.clone().map(|image| self.mentions[image].to_vec()).collect(),
            queries: images.clone().map(|image| self.queries[image].to_vec()).collect(),
            rejected: images.map(|image| self.rejected[image].to_vec()).collect(),
        }
    }

    /// The words that validation takes for right, for each of the first `images`.
    ///
    /// Tags are trusted over free text. So where an image has tags, a word that is used as a tag anywhere is
    /// right only if it is among them, and fusion finds out how far the other sources agree.
    pub fn truths(&self, images: usize) -> Vec<Vec<u32>> {
        let is_tag = |mention: &Mention| mention.source == Source::Tag;
        let tags: HashSet<u32> =
            self.mentions.items().iter().filter(|one| is_tag(one)).map(|one| one.word).collect();
        let truth = |mentions: &[Mention]| {
            let tagged = mentions.iter().any(is_tag);
            let trusted = mentions.iter().filter(|one| is_tag(one) || !(tagged && tags.contains(&one.word)));
            let trusted = trusted.filter(|one| one.source != Source::Click || one.weight >= STRAY_CLICKS);
            let mut words: Vec<u32> = trusted.map(|one| one.word).collect();
            words.dedup();
            words
        };
        self.mentions.iter().take(images).map(truth).collect()
    }
}

/// Each word once, with its highest weight in any source.
pub fn distinct_words(mentions: &[Mention]) -> impl Iterator<Item = Scored> {
    let strongest = |same: &[Mention]| same.iter().map(|mention| mention.weight).fold(0.0, f32::max);
    mentions
        .chunk_by(|a, b| a.word == b.word)
        .map(move |same| Scored { id: same[0].word, score: strongest(same) })
}

/// How many reference images have each word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WordCounts {
    pub images: usize,
    pub counts: Vec<u32>,
}

impl WordCounts {
    pub fn of(&self, word: u32) -> u32 {
        self.counts[word as usize]
    }

    /// Pairs of image and word.
    pub fn labels(&self) -> f32 {
        self.counts.iter().map(|&count| u64::from(count)).sum::<u64>() as f32
    }

    /// The share of images that have the word, as if it had at least one.
    pub fn frequency(&self, word: u32) -> f32 {
        self.of(word).max(1) as f32 / self.images as f32
    }
}

/// For each word, the reference images that it describes best. It stands in for Hu's image search.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextIndex {
    images: Vec<Vec<Scored>>,
}

impl TextIndex {
    pub const IMAGES_A_WORD: usize = 1000;

    /// Adds images that are numbered from `first`.
    pub fn add(&mut self, first: u32, texts: &Texts) {
        for (id, mentions) in (first..).zip(texts.mentions.iter()) {
            for word in distinct_words(mentions) {
                self.images.resize_with(self.images.len().max(word.id as usize + 1), Vec::new);
                self.images[word.id as usize].push(Scored { id, score: word.score });
            }
        }
        for images in self.images.iter_mut().filter(|images| images.len() > Self::IMAGES_A_WORD) {
            *images = best(images.drain(..), Self::IMAGES_A_WORD);
        }
    }

    pub fn images(&self, word: u32) -> impl Iterator<Item = u32> {
        self.images.get(word as usize).into_iter().flatten().map(|image| image.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_keeps_a_words_thousand_strongest_images_across_shards() {
        let weight = |image: u32| if image.is_multiple_of(3) { 1.0 } else { 0.5 };
        let mut index = TextIndex::default();
        for first in [0, 1500] {
            let mention = |image| [Mention { word: 1, source: Source::Click, weight: weight(image) }];
            index.add(
                first,
                &Texts { mentions: (first..first + 1500).map(mention).collect(), ..Texts::default() },
            );
        }
        assert!(index.images(1).eq((0..3000).step_by(3)));
        assert_eq!(index.images(0).chain(index.images(7)).count(), 0);
    }
}
