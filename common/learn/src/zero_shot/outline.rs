//! Reads a word list from an indented outline. The top of `builtin.txt` describes the format.

use std::collections::HashMap;

use super::list::{Place, Prior, Role, WordList, photo_of};

/// One word of an outline.
struct Entry<'a> {
    word: &'a str,
    phrases: &'a str,
    implies: Vec<&'a str>,
    prior: Prior,
    kind_of: Option<usize>,
    rivals: usize,
}

/// A line that others may be indented under.
struct Heading {
    /// What those are a kind of.
    word: Option<usize>,
    first_under: usize,
}

/// Panics on a malformed outline: the only one outside tests is compiled in.
pub(super) fn parse(outline: &str) -> WordList {
    let entries = entries(outline);
    let index: HashMap<_, _> = entries.iter().enumerate().map(|(i, entry)| (entry.word, i)).collect();
    let direct: Vec<Vec<usize>> = entries
        .iter()
        .map(|entry| entry.kind_of.into_iter().chain(entry.implies.iter().map(|word| index[word])).collect())
        .collect();

    let (mut words, mut places, mut prompts, mut synonyms) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (i, Entry { word, phrases, prior, kind_of, rivals, .. }) in entries.into_iter().enumerate() {
        words.push(word.to_owned());
        places.push(Place { kind_of, parents: ancestors(i, &direct), rivals, prior });
        let mut texts = phrases.split(" | ").map(|phrase| (prompt(phrase), Role::Word(i)));
        prompts.extend(texts.next());
        synonyms.extend(texts);
    }
    prompts.append(&mut synonyms);
    WordList::with_probes(words, places, prompts)
}

fn entries(outline: &str) -> Vec<Entry<'_>> {
    let (mut entries, mut path) = (Vec::new(), Vec::<Heading>::new());
    for line in outline.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let text = line.trim_start();
        let depth = (line.len() - text.len()) / 2;
        assert!(depth <= path.len(), "{text} is indented too far");
        path.truncate(depth);

        let next = entries.len();
        let (kind_of, rivals) = path.last().map_or((None, next), |above| (above.word, above.first_under));
        if text.starts_with('(') {
            path.push(Heading { word: kind_of, first_under: next });
        } else {
            entries.push(entry(text, kind_of, rivals));
            path.push(Heading { word: Some(next), first_under: next + 1 });
        }
    }
    entries
}

fn entry(text: &str, kind_of: Option<usize>, rivals: usize) -> Entry<'_> {
    let (text, prior) = match text.rsplit_once(' ') {
        Some((rest, "*")) => (rest, Prior::Common),
        Some((rest, "!")) => (rest, Prior::Guarded),
        _ => (text, Prior::Usual),
    };
    let mut parts = text.split(" +");
    let naming = parts.next().unwrap_or_default();
    let (head, phrases) = naming.split_once(" = ").unwrap_or((naming, naming));
    let word = ["a ", "an ", "the "].iter().find_map(|article| head.strip_prefix(article)).unwrap_or(head);
    Entry { word, phrases, implies: parts.collect(), prior, kind_of, rivals }
}

fn prompt(phrase: &str) -> String {
    if phrase.starts_with('"') { phrase.trim_matches('"').to_owned() } else { photo_of(phrase) }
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
