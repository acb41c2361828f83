//! Which word a tag or a piece of free text stands for.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Spelling;
use super::tokens::{is_stop_word, stem, tokens};

/// The most tokens of a tag that free text is searched for.
const LONGEST_PHRASE: usize = 4;

#[derive(Default)]
pub struct Term {
    /// How often each spelling was used.
    spellings: BTreeMap<String, u64>,
    /// Someone typed or listed it, so it is kept however rare, and free text does not respell it.
    pub named: bool,
}

impl Term {
    /// The commonest spelling, and of those the first in order.
    pub fn spelling(&self) -> &str {
        self.spellings.iter().rev().max_by_key(|(_, uses)| **uses).map_or("", |(spelling, _)| spelling)
    }
}

#[derive(Default)]
pub struct Lexicon {
    pub terms: Vec<Term>,
    by_key: HashMap<String, u32>,
    /// `None` for what is denied.
    by_tokens: HashMap<String, Option<u32>>,
    by_stems: HashMap<String, Option<u32>>,
    denied: HashSet<String>,
}

impl Lexicon {
    pub fn denying(keys: &[String]) -> Self {
        let mut lexicon = Self { denied: keys.iter().cloned().collect(), ..Self::default() };
        keys.iter().for_each(|key| lexicon.recognise(key, None));
        lexicon
    }

    /// Makes free text that has the tokens or stems of `key` stand for `term`, unless an earlier key has them.
    fn recognise(&mut self, key: &str, term: Option<u32>) {
        let tokens = tokens(key);
        // The tag "IT" must not turn every "it" into a label.
        if !tokens.iter().all(|token| is_stop_word(token)) {
            self.by_stems
                .entry(tokens.iter().map(|token| stem(token)).collect::<Vec<_>>().join(" "))
                .or_insert(term);
            self.by_tokens.entry(tokens.join(" ")).or_insert(term);
        }
    }

    /// The term for a whole tag or listed word. Name them all before reading free text, commonest first.
    pub fn name(&mut self, word: &Spelling, uses: u64) -> Option<u32> {
        if word.key.is_empty() || self.denied.contains(&word.key) {
            return None;
        }
        let term = *self.by_key.entry(word.key.clone()).or_insert(self.terms.len() as u32);
        if term as usize == self.terms.len() {
            self.terms.push(Term { named: true, ..Term::default() });
            self.recognise(&word.key, Some(term));
        }
        *self.terms[term as usize].spellings.entry(word.shown.clone()).or_default() += uses;
        Some(term)
    }

    /// The distinct terms of a caption or query, ascending.
    pub fn read(&mut self, key: &str, uses: u64) -> Vec<u32> {
        let tokens = tokens(key);
        let stems: Vec<_> = tokens.iter().map(|token| stem(token)).collect();
        let (mut terms, mut at) = (Vec::new(), 0);
        while at < tokens.len() {
            let known = |length: usize| {
                let exact = self.by_tokens.get(&tokens[at..at + length].join(" "));
                Some((length, *exact.or_else(|| self.by_stems.get(&stems[at..at + length].join(" ")))?))
            };
            if let Some((length, term)) = (2..=LONGEST_PHRASE.min(tokens.len() - at)).rev().find_map(known) {
                terms.extend(term);
                at += length;
                continue;
            }
            if !is_stop_word(&tokens[at]) {
                let term = known(1).map(|(_, term)| term).unwrap_or_else(|| self.coin(&stems[at]));
                if let Some(term) = term.map(|term| &mut self.terms[term as usize]).filter(|term| !term.named)
                {
                    *term.spellings.entry(tokens[at].clone()).or_default() += uses;
                }
                terms.extend(term);
            }
            at += 1;
        }
        terms.sort_unstable();
        terms.dedup();
        terms
    }

    fn coin(&mut self, stem: &str) -> Option<u32> {
        let term = Some(self.terms.len() as u32);
        self.terms.push(Term::default());
        self.by_stems.insert(stem.to_owned(), term);
        term
    }
}
