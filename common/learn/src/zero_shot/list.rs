//! A vocabulary for tagging with no labels: its words, how they imply each other, and their prompts.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// Its header describes the format.
const BUILTIN: &str = include_str!("builtin.txt");

/// People are scored by these together. None of them ever becomes a tag.
const PEOPLE: [&str; 6] = ["a man", "a woman", "a boy", "a girl", "people", "a person"];

const BLANKS: [&str; 3] = ["a blank image", "a plain solid color background", "random noise"];

/// The words that a model with no labels can give, and the texts that it compares images with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WordList {
    words: Vec<String>,
    /// For each word, every word that it implies, broadest first.
    parents: Vec<Vec<usize>>,
    /// Each word's own prompt, in the order of the words, then all others.
    prompts: Vec<(String, Role)>,
}

/// What it means when an image matches a prompt. Stored in models, so new roles go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    /// The image shows this word.
    Word(usize),
    /// The same, for a word that would insult or guess at a person if it were wrong.
    Guarded(usize),
    /// The image shows people, who are this word.
    People(usize),
    /// The image shows nothing.
    Blank,
}

impl WordList {
    /// About a thousand everyday words, with their parents.
    pub fn builtin() -> Self {
        Self::from_outline(BUILTIN)
    }

    /// A user's own words, in their order, with no parents.
    pub fn plain(words: Vec<String>) -> Self {
        let prompts = words.iter().enumerate().map(|(i, word)| (photo_of(word), Role::Word(i))).collect();
        Self { parents: vec![Vec::new(); words.len()], words, prompts }.with_probes()
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The indices of the words that the word at this index implies, broadest first.
    pub fn parents(&self, word: usize) -> &[usize] {
        &self.parents[word]
    }

    /// Every text to embed. The first are the words' own, so row `i` of the embeddings is word `i`.
    pub fn prompts(&self) -> Vec<String> {
        self.prompts.iter().map(|(text, _)| text.clone()).collect()
    }

    pub(super) fn roles(&self) -> impl Iterator<Item = Role> {
        self.prompts.iter().map(|&(_, role)| role)
    }

    /// Panics on a malformed outline: the only one outside tests is compiled in.
    pub(super) fn from_outline(outline: &str) -> Self {
        let is_entry = |line: &&str| !line.is_empty() && !line.starts_with('#');
        let entries: Vec<_> = outline.lines().filter(is_entry).map(Entry::parse).collect();
        let index: HashMap<_, _> = entries.iter().enumerate().map(|(i, entry)| (entry.word, i)).collect();

        let (mut direct, mut path) = (Vec::new(), Vec::new());
        let (mut prompts, mut synonyms) = (Vec::new(), Vec::new());
        for (i, entry) in entries.iter().enumerate() {
            assert!(entry.depth <= path.len(), "{} is indented too far", entry.word);
            path.truncate(entry.depth);
            let implied = entry.implies.iter().map(|word| index[word]);
            direct.push(path.last().copied().into_iter().chain(implied).collect());
            path.push(i);

            let role = if entry.guarded { Role::Guarded(i) } else { Role::Word(i) };
            let mut texts = entry.phrases.split(" | ").map(|phrase| (prompt(phrase), role));
            prompts.extend(texts.next());
            synonyms.extend(texts);
        }
        prompts.append(&mut synonyms);
        let words = entries.iter().map(|entry| entry.word.to_owned()).collect();
        let parents = (0..entries.len()).map(|word| ancestors(word, &direct)).collect();
        Self { words, parents, prompts }.with_probes()
    }

    fn with_probes(mut self) -> Self {
        self.prompts.extend(BLANKS.map(|text| (text.to_owned(), Role::Blank)));
        if let Some(person) = self.words.iter().position(|word| word == "person") {
            self.prompts.extend(PEOPLE.map(|phrase| (photo_of(phrase), Role::People(person))));
        }
        self
    }
}

/// One line of an outline.
struct Entry<'a> {
    depth: usize,
    word: &'a str,
    phrases: &'a str,
    implies: Vec<&'a str>,
    guarded: bool,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Self {
        let depth = (line.len() - line.trim_start().len()) / 2;
        let mut parts = line.trim().trim_end_matches(" !").split(" +");
        let naming = parts.next().unwrap_or_default();
        let (head, phrases) = naming.split_once(" = ").unwrap_or((naming, naming));
        let word =
            ["a ", "an ", "the "].iter().find_map(|article| head.strip_prefix(article)).unwrap_or(head);
        Self { depth, word, phrases, implies: parts.collect(), guarded: line.ends_with(" !") }
    }
}

fn prompt(phrase: &str) -> String {
    if phrase.starts_with('"') { phrase.trim_matches('"').to_owned() } else { photo_of(phrase) }
}

fn photo_of(phrase: &str) -> String {
    format!("a photo of {}", phrase.to_lowercase())
}

/// All that a word implies, each after what it implies in turn.
fn ancestors(word: usize, direct: &[Vec<usize>]) -> Vec<usize> {
    let mut found = Vec::new();
    for &parent in &direct[word] {
        for ancestor in ancestors(parent, direct).into_iter().chain([parent]) {
            if !found.contains(&ancestor) {
                found.push(ancestor);
            }
        }
    }
    found
}
