//! WordNet's nouns, read from the text of its database files (the format of `wndb(5)`).

use std::collections::HashMap;

/// The files that [`WordNet::parse`] takes, in its order.
pub const FILES: [&str; 4] = ["index.noun", "data.noun", "noun.exc", "index.adj"];

/// A word's meanings. The first `attested` were met in real text, and are in order of frequency.
pub(super) struct Senses {
    pub synsets: Vec<u32>,
    pub attested: usize,
}

pub(super) struct Synset<'a> {
    pub id: u32,
    /// The number of the lexicographer's file: animals, artifacts, people and so on.
    pub kind: u8,
    pub names: Vec<&'a str>,
    pub parent: Option<u32>,
    pub is_instance: bool,
    pub gloss: &'a str,
}

pub struct WordNet<'a> {
    pub(super) nouns: HashMap<&'a str, Senses>,
    pub(super) adjectives: HashMap<&'a str, Senses>,
    pub(super) synsets: HashMap<u32, Synset<'a>>,
    singulars: HashMap<&'a str, &'a str>,
}

#[derive(Debug, thiserror::Error)]
#[error("{file}, line {line}, is not in WordNet's format")]
pub struct FormatError {
    file: &'static str,
    line: usize,
}

impl<'a> WordNet<'a> {
    pub fn parse([nouns, synsets, plurals, adjectives]: [&'a str; 4]) -> Result<Self, FormatError> {
        Ok(Self {
            nouns: records(FILES[0], nouns, senses)?,
            synsets: records(FILES[1], synsets, synset)?,
            singulars: records(FILES[2], plurals, |line| {
                line.split(' ').zip(line.split(' ').skip(1)).next()
            })?,
            adjectives: records(FILES[3], adjectives, senses)?,
        })
    }

    /// The form under which the index lists a word: "Polar Bears" is `polar_bear`.
    pub fn lemma(&self, word: &str) -> Option<&'a str> {
        const PLURALS: [(&str, &str); 4] = [("s", ""), ("es", ""), ("ies", "y"), ("men", "man")];
        let word = word.to_lowercase().replace(' ', "_");
        let irregular = self.singulars.get(word.as_str()).map(|singular| singular.to_string());
        let regular =
            PLURALS.iter().filter_map(|(end, singular)| Some([word.strip_suffix(end)?, singular].concat()));
        let forms = irregular.into_iter().chain(regular.filter(|_| !word.ends_with("ss")));
        let listed = |form: &str| self.nouns.get_key_value(form);
        // "Glasses" is a word of its own; "windows" is listed too, but only as a brand.
        let own = listed(&word);
        let common = own.filter(|(_, senses)| senses.attested > 0);
        common.or_else(|| forms.into_iter().find_map(|form| listed(&form))).or(own).map(|(lemma, _)| *lemma)
    }

    /// A synset and those above it, along each one's first parent.
    pub(super) fn lineage(&self, id: u32) -> impl Iterator<Item = &Synset<'a>> {
        std::iter::successors(self.synsets.get(&id), |synset| self.synsets.get(&synset.parent?)).take(30)
    }
}

fn records<'a, K: Eq + std::hash::Hash, V>(
    file: &'static str,
    text: &'a str,
    parse: impl Fn(&'a str) -> Option<(K, V)>,
) -> Result<HashMap<K, V>, FormatError> {
    // The licence at the top is indented.
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with(' '));
    lines.map(|(text, line)| parse(text).ok_or(FormatError { file, line })).collect()
}

fn senses(line: &str) -> Option<(&str, Senses)> {
    let mut fields = line.split_ascii_whitespace();
    let (lemma, pointers) = (fields.next()?, fields.nth(2)?.parse::<usize>().ok()?);
    let attested = fields.nth(pointers.checked_add(1)?)?.parse().ok()?;
    Some((lemma, Senses { synsets: fields.map(|id| id.parse().ok()).collect::<Option<_>>()?, attested }))
}

fn synset(line: &str) -> Option<(u32, Synset<'_>)> {
    let (fields, gloss) = line.split_once('|')?;
    let fields: Vec<_> = fields.split_ascii_whitespace().collect();
    let [id, kind, _, count, rest @ ..] = &fields[..] else { return None };
    let (names, pointers) = rest.split_at_checked(2 * usize::from(u8::from_str_radix(count, 16).ok()?))?;
    let up = pointers.get(1..)?.as_chunks::<4>().0.iter().find(|pointer| pointer[0].starts_with('@'));
    let synset = Synset {
        id: id.parse().ok()?,
        kind: kind.parse().ok()?,
        names: names.iter().step_by(2).copied().collect(),
        parent: up.and_then(|pointer| pointer[1].parse().ok()),
        is_instance: up.is_some_and(|pointer| pointer[0] == "@i"),
        gloss,
    };
    (!synset.names.is_empty()).then_some((synset.id, synset))
}
