//! Gives a trained model's words their broader words, from WordNet.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tagmill_corpus::words;
use tagmill_learn::wordnet::{FILES, WordNet};
use tagmill_learn::{Scored, Texts, best, distinct_words};
use tagmill_schema::model::Vocabulary;

use crate::text::counted;

/// WordNet's largest file is 16 MB.
const LARGEST_FILE: u64 = 256 << 20;
/// A word's sense is judged by its commonest companions on the first images, which are a random sample.
const COMPANIONS: usize = 10;
const SAMPLE_IMAGES: usize = 20_000;

/// The text of WordNet's files.
pub struct Thesaurus([String; 4]);

impl Thesaurus {
    /// `folder` holds the database, or the `dict` folder that Princeton's archive keeps it in.
    pub fn read(folder: &Path) -> Result<Self> {
        let folder = Some(folder.join("dict")).filter(|dict| dict.is_dir()).unwrap_or(folder.to_owned());
        let mut texts = <[String; 4]>::default();
        for (text, path) in texts.iter_mut().zip(FILES.map(|file| folder.join(file))) {
            let read = || {
                ensure!(path.metadata()?.len() <= LARGEST_FILE, "it is over {} MiB", LARGEST_FILE >> 20);
                Ok(std::fs::read_to_string(&path)?)
            };
            *text = read().with_context(|| format!("--wordnet needs WordNet's {}", path.display()))?;
        }
        let thesaurus = Self(texts);
        thesaurus.wordnet().with_context(|| folder.display().to_string())?;
        Ok(thesaurus)
    }

    fn wordnet(&self) -> Result<WordNet<'_>> {
        Ok(WordNet::parse(self.0.each_ref().map(String::as_str))?)
    }

    /// Broader words that the vocabulary lacks are added after its own. Returns a line for the summary.
    pub(super) fn broaden(
        &self,
        vocabulary: &mut Vocabulary,
        texts: &Texts,
        denied: &[String],
    ) -> Result<(String, String)> {
        let (wordnet, own) = (self.wordnet()?, vocabulary.words.clone());
        // The user's "Birds" serves as WordNet's "bird".
        let key = |word: &str| wordnet.lemma(word).map_or_else(|| words::key(word), str::to_owned);
        let denied: Vec<_> = denied.iter().map(|word| key(word)).collect();
        let mut numbers: HashMap<_, _> =
            own.iter().enumerate().rev().map(|(id, word)| (key(word), id as u32)).collect();
        for (word, companions) in companions(texts, own.len()).into_iter().enumerate() {
            let companions: Vec<_> = companions.iter().map(|other| own[other.id as usize].as_str()).collect();
            let mut parents = Vec::new();
            for broader in wordnet.broader(&own[word], &companions) {
                if !denied.contains(&key(&broader)) {
                    parents.push(*numbers.entry(key(&broader)).or_insert_with(|| {
                        vocabulary.words.push(broader);
                        vocabulary.parents.push(parents.clone());
                        vocabulary.words.len() as u32 - 1
                    }));
                }
            }
            vocabulary.parents[word] = parents;
        }
        let broadened = vocabulary.parents[..own.len()].iter().filter(|parents| !parents.is_empty()).count();
        let added = vocabulary.words.len() - own.len();
        Ok((
            "WordNet".into(),
            format!(
                "{} added above {}",
                counted(added as u64, "broader word"),
                counted(broadened as u64, "word")
            ),
        ))
    }
}

fn companions(texts: &Texts, words: usize) -> Vec<Vec<Scored>> {
    let mut counts = vec![HashMap::<u32, f32>::new(); words];
    for mentions in texts.mentions.iter().take(SAMPLE_IMAGES) {
        let strongest = best(distinct_words(mentions), 2 * COMPANIONS);
        for word in &strongest {
            for other in strongest.iter().filter(|other| other.id != word.id) {
                *counts[word.id as usize].entry(other.id).or_default() += 1.0;
            }
        }
    }
    counts
        .into_iter()
        .map(|counts| best(counts.into_iter().map(|(id, score)| Scored { id, score }), COMPANIONS))
        .collect()
}
