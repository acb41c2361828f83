//! A vocabulary for tagging with no labels: its words, how they relate, and the prompts that stand for them.

use serde::{Deserialize, Serialize};

use super::outline;

const BUILTIN: &str = include_str!("builtin.txt");

/// Captions seldom say "person", so people are found by the mean of these. None ever becomes a tag.
const PEOPLE: &str = "a man, a woman, a boy, a girl, people, a person, someone, an old man, a young woman, \
    a person standing, a person sitting, a person in the distance, a crowd of people, a musician, \
    a chef in a kitchen, a person riding a bicycle, a person riding a horse, hikers on a trail, \
    a soccer game, a tennis player, skiing, surfing, people dancing, people shopping";

const BLANKS: [&str; 3] = ["a blank image", "a plain solid color background", "random noise"];

/// One in this many built-in words makes the background of a user's list.
const BACKGROUND_STEP: usize = 10;

/// The words that a model with no labels can give, and the texts that it compares images with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WordList {
    words: Vec<String>,
    pub(super) places: Vec<Place>,
    /// Each word's own prompt, in the order of the words, then all others.
    pub(super) prompts: Vec<(String, Role)>,
}

/// Where a word stands among the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    /// The earlier word that it is a kind of.
    pub kind_of: Option<usize>,
    /// Every word that it implies, broadest first.
    pub parents: Vec<usize>,
    /// Words with the same number are rivals. It is the index of the first of them.
    pub rivals: usize,
    pub prior: Prior,
}

/// How readily a word is believed. Stored in models, so new variants go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Prior {
    Usual,
    /// Often in a photo without being its subject.
    Common,
    /// Wrong, it would insult or guess at a person.
    Guarded,
    /// The user asked for it.
    Chosen,
}

/// What it means when an image matches a prompt. Stored in models, so new variants go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    /// The image shows this word.
    Word(usize),
    /// The image shows people.
    People,
    /// The image shows nothing.
    Blank,
    /// Nothing by itself: together, these tell how well the image matches any text at all.
    Background,
}

impl WordList {
    /// About a thousand everyday words, with their parents.
    pub fn builtin() -> Self {
        outline::parse(BUILTIN)
    }

    /// A user's own words, in their order. They have no parents and are all rivals.
    pub fn plain(words: Vec<String>) -> Self {
        let place = Place { kind_of: None, parents: Vec::new(), rivals: 0, prior: Prior::Chosen };
        let own = words.iter().enumerate().map(|(i, word)| (photo_of(word), Role::Word(i)));
        // The list may be short, or all about one thing, so it cannot be its own background.
        let builtin = Self::builtin();
        let sample = builtin.prompts.into_iter().take(builtin.words.len()).step_by(BACKGROUND_STEP);
        let prompts = own.chain(sample.map(|(text, _)| (text, Role::Background))).collect();
        let places = vec![place; words.len()];
        Self::with_probes(words, places, prompts)
    }

    pub(super) fn with_probes(words: Vec<String>, places: Vec<Place>, prompts: Vec<(String, Role)>) -> Self {
        let mut list = Self { words, places, prompts };
        list.prompts.extend(BLANKS.map(|text| (text.to_owned(), Role::Blank)));
        if list.words_for_people().next().is_some() {
            list.prompts.extend(PEOPLE.split(", ").map(|phrase| (photo_of(phrase), Role::People)));
        }
        list
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The indices of the words that the word at this index implies, broadest first.
    pub fn parents(&self, word: usize) -> &[usize] {
        &self.places[word].parents
    }

    /// Whether the word at this index would insult or guess at a person if it were wrong.
    pub fn is_guarded(&self, word: usize) -> bool {
        self.places[word].prior == Prior::Guarded
    }

    /// Every text to embed. The first are the words' own, so row `i` of the embeddings is word `i`.
    pub fn prompts(&self) -> Vec<String> {
        self.prompts.iter().map(|(text, _)| text.clone()).collect()
    }

    pub(super) fn words_for_people(&self) -> impl Iterator<Item = usize> {
        let means_people =
            |word: &str| ["person", "people"].iter().any(|name| word.eq_ignore_ascii_case(name));
        (0..self.words.len()).filter(move |&word| means_people(&self.words[word]))
    }
}

pub(super) fn photo_of(phrase: &str) -> String {
    format!("a photo of {}", phrase.to_lowercase())
}
