//! Comparing tags with labels, both given as text.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use tagmill_corpus::labels::Labelled;
use tagmill_corpus::words;
use tagmill_learn::metrics::{Quality, Tally};
use tagmill_learn::words::{Options, Reader, Reading};

use super::reference::{spelling, statement};

fn read<Image>(labelled: &Labelled<Image>, options: &Options) -> Reading {
    let mut reader = Reader::default();
    labelled.iter().for_each(|(_, labels)| reader.add_image(labels.into_iter().map(statement)));
    reader.finish(options)
}

/// The words that training on these labels would learn.
pub fn vocabulary_of<Image>(labelled: &Labelled<Image>) -> Vec<String> {
    let Reading { words, counts, .. } = read(labelled, &Options::default());
    words.into_iter().zip(counts.counts).filter(|&(_, count)| count > 0).map(|(word, _)| word).collect()
}

pub struct Scorer<'a> {
    /// The tags of each labelled image, best first.
    pub tags: Vec<Vec<&'a str>>,
    /// The words that could have been given. Labels outside them are not held against the tags.
    pub vocabulary: Option<&'a [String]>,
}

impl Scorer<'_> {
    /// The quality, and how many of the labels' words lie outside the vocabulary.
    pub fn score<Image>(&self, labelled: &Labelled<Image>) -> Result<(Quality, usize)> {
        // Listing the tagger's words makes a caption's "dogs" count for its "dog".
        let mut given: Vec<&str> = self.tags.concat();
        given.sort_unstable();
        given.dedup();
        let known = self.vocabulary.into_iter().flatten().map(String::as_str).chain(given.iter().copied());
        let reading =
            read(labelled, &Options { listed: known.map(spelling).collect(), ..Options::default() });

        let keys: Vec<String> = reading.words.iter().map(|word| words::key(word)).collect();
        let numbers: HashMap<&String, u32> = keys.iter().zip(0..).collect();
        let given: HashMap<&str, u32> =
            given.into_iter().filter_map(|tag| Some((tag, *numbers.get(&words::key(tag))?))).collect();
        let allowed: Option<HashSet<String>> =
            self.vocabulary.map(|all| all.iter().map(|word| words::key(word)).collect());
        let counts =
            |word: &u32| allowed.as_ref().is_none_or(|allowed| allowed.contains(&keys[*word as usize]));

        let mut truths = vec![Vec::new(); self.tags.len()];
        for (&image, truth) in reading.images.iter().zip(reading.texts.truths(usize::MAX)) {
            truths[image] = truth.into_iter().filter(counts).collect();
        }
        let mut tally = Tally::default();
        for (tags, truth) in self.tags.iter().zip(&truths) {
            let mut seen = HashSet::new();
            tally.add(
                tags.iter().filter_map(|tag| given.get(tag).copied()).filter(|&word| seen.insert(word)),
                truth,
            );
        }
        let quality = tally.quality();
        ensure!(
            quality.words > 0,
            "the labels use none of the words that were learnt, so there is nothing to score"
        );
        Ok((
            quality,
            (0..keys.len() as u32).filter(|word| reading.counts.of(*word) > 0 && !counts(word)).count(),
        ))
    }
}
