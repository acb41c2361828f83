//! From tags, captions and click logs to a vocabulary, and to each image's weighted words.
//!
//! A tag is one word, as typed. Free text is split, loses its stop words, and is grouped by stem; a group is
//! shown as the tag that it matches, or else as its commonest spelling, and never as the stem.

mod lexicon;
#[cfg(test)]
mod tests;
mod tokens;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::{Mention, Rows, Source, Texts, WordCounts, distinct_words};
use lexicon::Lexicon;

/// Free text adds only its commonest words to the vocabulary.
const MOST_FREE_WORDS: usize = 30_000;
/// In a reference this large, a word of free text needs a second image: the rest are mostly slips.
const IMAGES_TO_PRUNE: usize = 50;
/// Up to this many, a word weighs in proportion to its clicks, so that a stray one counts for little.
const SURE_CLICKS: f64 = 10.0;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spelling {
    /// In lower case, and equal for spellings that are one word.
    pub key: String,
    pub shown: String,
}

/// When a click log makes an image relevant to a query, and how strongly (Hu 2009, section 3.4).
#[derive(Clone, Copy, Debug, Default)]
pub struct ClickRule {
    /// Weigh by the image's share of the query's clicks, which suits logs where some queries dwarf the rest.
    pub by_fraction: bool,
    pub min_clicks: f32,
    pub min_fraction: f32,
}

#[derive(Default)]
pub struct Options {
    /// Words to add whether or not they have examples.
    pub listed: Vec<Spelling>,
    /// The keys of words to leave out.
    pub denied: Vec<String>,
    pub clicks: ClickRule,
}

/// One label of one image.
pub struct Statement {
    pub text: Spelling,
    pub source: Source,
    pub weight: f32,
    pub rejected: bool,
}

/// A [`Statement`] whose text is stored once, however many images have it.
#[derive(Clone, Copy)]
struct Said {
    phrase: u32,
    weight: f32,
    rejected: bool,
}

#[derive(Default)]
struct Phrase {
    number: u32,
    uses: u64,
    weight: f64,
}

/// Collects labels an image at a time. Their order within an image does not matter.
#[derive(Default)]
pub struct Reader {
    phrases: HashMap<(Source, Spelling), Phrase>,
    images: Rows<Said>,
}

/// What the labels say.
pub struct Reading {
    /// Commonest first.
    pub words: Vec<String>,
    pub counts: WordCounts,
    /// Positions, among the images added, of those with a word or a rejection. `texts` has a row for each.
    pub images: Vec<usize>,
    pub texts: Texts,
}

/// A phrase, read.
#[derive(Clone)]
struct Meaning {
    source: Source,
    terms: Vec<u32>,
    /// Over all images.
    weight: f32,
}

impl Reader {
    pub fn add_image(&mut self, statements: impl IntoIterator<Item = Statement>) {
        self.images.push(statements.into_iter().map(|Statement { mut text, source, weight, rejected }| {
            if source != Source::Tag {
                text.shown = String::new();
            }
            let number = self.phrases.len() as u32;
            let phrase = self.phrases.entry((source, text)).or_insert(Phrase { number, ..Phrase::default() });
            phrase.uses += 1;
            phrase.weight += if rejected { 0.0 } else { f64::from(weight) };
            Said { phrase: phrase.number, weight, rejected }
        }));
    }

    pub fn finish(self, options: &Options) -> Reading {
        let (lexicon, mut meanings) = interpret(self.phrases, options);
        let mut counts = vec![0u32; lexicon.terms.len()];
        for said in self.images.iter() {
            distinct_words(&image_text(said, &meanings, options.clicks).0)
                .for_each(|term| counts[term.id as usize] += 1);
        }

        let mut kept: Vec<usize> = (0..counts.len()).collect();
        kept.sort_by_cached_key(|&term| (Reverse(counts[term]), lexicon.terms[term].spelling()));
        let (fewest, mut free) = (if self.images.len() < IMAGES_TO_PRUNE { 1 } else { 2 }, 0);
        kept.retain(|&term| {
            free += usize::from(!lexicon.terms[term].named);
            lexicon.terms[term].named || (counts[term] >= fewest && free <= MOST_FREE_WORDS)
        });
        let word_of: HashMap<u32, u32> = kept.iter().map(|&term| term as u32).zip(0..).collect();
        for meaning in &mut meanings {
            meaning.terms = meaning.terms.iter().filter_map(|term| word_of.get(term).copied()).collect();
            meaning.terms.sort_unstable();
        }

        let (mut images, mut texts) = (Vec::new(), Texts::default());
        for (image, said) in self.images.iter().enumerate() {
            let (mentions, queries, rejected) = image_text(said, &meanings, options.clicks);
            if !mentions.is_empty() || !rejected.is_empty() {
                images.push(image);
                texts.mentions.push(mentions);
                texts.queries.push(queries);
                texts.rejected.push(rejected);
            }
        }
        let counts =
            WordCounts { images: images.len(), counts: kept.iter().map(|&term| counts[term]).collect() };
        Reading {
            words: kept.iter().map(|&term| lexicon.terms[term].spelling().to_owned()).collect(),
            counts,
            images,
            texts,
        }
    }
}

/// The meaning of each phrase, by its number.
fn interpret(phrases: HashMap<(Source, Spelling), Phrase>, options: &Options) -> (Lexicon, Vec<Meaning>) {
    let mut phrases: Vec<_> = phrases.into_iter().collect();
    phrases.sort_unstable_by(|(a, a_phrase), (b, b_phrase)| {
        b_phrase.uses.cmp(&a_phrase.uses).then_with(|| a.cmp(b))
    });
    let mut lexicon = Lexicon::denying(&options.denied);
    let mut meanings = vec![Meaning { source: Source::Tag, terms: Vec::new(), weight: 0.0 }; phrases.len()];
    for ((_, text), phrase) in phrases.iter().filter(|((source, _), _)| *source == Source::Tag) {
        meanings[phrase.number as usize].terms.extend(lexicon.name(text, phrase.uses));
    }
    for word in &options.listed {
        lexicon.name(word, 0);
    }
    for ((source, text), phrase) in phrases.iter().filter(|((source, _), _)| *source != Source::Tag) {
        let terms = lexicon.read(&text.key, phrase.uses);
        meanings[phrase.number as usize] = Meaning { source: *source, terms, weight: phrase.weight as f32 };
    }
    (lexicon, meanings)
}

/// An image's mentions, its queries of several words, and its rejected words.
fn image_text(
    said: &[Said],
    meanings: &[Meaning],
    clicks: ClickRule,
) -> (Vec<Mention>, Vec<Vec<u32>>, Vec<u32>) {
    let (mut rejected, mut phrases) = (Vec::new(), BTreeMap::<u32, f64>::new());
    for one in said {
        if one.rejected {
            rejected.extend(&meanings[one.phrase as usize].terms);
        } else {
            // A log may have a row for each click.
            *phrases.entry(one.phrase).or_default() += f64::from(one.weight);
        }
    }
    rejected.sort_unstable();
    rejected.dedup();

    let (mut weights, mut queries) = (BTreeMap::<(u32, Source), f64>::new(), Vec::new());
    for (meaning, mut weight) in
        phrases.into_iter().map(|(phrase, weight)| (&meanings[phrase as usize], weight))
    {
        let terms: Vec<u32> = meaning.terms.iter().copied().filter(|term| !rejected.contains(term)).collect();
        if meaning.source == Source::Click {
            let fraction = weight / f64::from(meaning.weight);
            if (weight as f32) < clicks.min_clicks || (fraction as f32) < clicks.min_fraction {
                continue;
            }
            if terms.len() > 1 && weight > 0.0 {
                queries.push(terms.clone());
            }
            weight = if clicks.by_fraction { fraction } else { weight };
        }
        for term in terms.into_iter().filter(|_| weight > 0.0) {
            let total = weights.entry((term, meaning.source)).or_default();
            // A tag is no truer for being typed twice.
            *total = if meaning.source == Source::Tag { 1.0 } else { *total + weight };
        }
    }
    queries.sort_unstable();

    let mut strongest = BTreeMap::<Source, f64>::new();
    for (&(_, source), &weight) in &weights {
        strongest.entry(source).and_modify(|most| *most = most.max(weight)).or_insert(weight);
    }
    let mention = |((word, source), weight): ((u32, Source), f64)| {
        // The roots keep one popular query or phrase from silencing an image's other words.
        let weight = match strongest[&source] {
            most if source == Source::Click && !clicks.by_fraction => {
                weight / most.min((SURE_CLICKS * most).sqrt())
            }
            most => (weight / most).sqrt(),
        };
        Mention { word, source, weight: weight.min(1.0) as f32 }
    };
    (weights.into_iter().map(mention).collect(), queries, rejected)
}
