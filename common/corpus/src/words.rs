//! When two spellings are one word, and the lists of words that users write.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::labels::text::{self, quote};
use crate::labels::{Error, Result, bail};

/// No word or phrase is longer, in characters. Longer text is a sentence or a misread row.
pub(crate) const LONGEST: usize = 200;
const LARGEST_LIST: u64 = 32 << 20;
const HEADERS: [&str; 13] = [
    "word",
    "words",
    "tag",
    "tags",
    "label",
    "labels",
    "keyword",
    "keywords",
    "class",
    "classes",
    "category",
    "name",
    "vocabulary",
];

/// A word as typed, without what cannot be seen: NFC, with single spaces and none at either end.
pub fn tidy(word: &str) -> String {
    let invisible =
        |c| matches!(c, '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}');
    let composed: Cow<str> =
        if word.is_ascii() { word.into() } else { word.chars().filter(|&c| !invisible(c)).nfc().collect() };
    let pieces = composed.split(|c: char| c.is_whitespace() || c.is_control());
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Equal for spellings that differ only in case, spacing or Unicode composition.
pub fn key(word: &str) -> String {
    tidy(&word.to_lowercase())
}

/// Reads a file of one word or phrase a line. Each word comes once, in the file's order and first spelling.
pub fn read_list(path: &Path) -> Result<Vec<String>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_LIST + 1).read_to_end(&mut bytes));
    read.map_err(Error::from).and_then(|_| parse_list(&bytes)).map_err(|error| error.within(path.display()))
}

pub(crate) fn parse_list(bytes: &[u8]) -> Result<Vec<String>> {
    if bytes.len() as u64 > LARGEST_LIST {
        bail!("a word list may hold at most {} MiB", LARGEST_LIST >> 20);
    }
    let bytes = text::decode(bytes)?;
    let mut lines = Vec::new();
    for (number, line) in text::lines(&bytes) {
        let line = text::utf8(line).map_err(|error| error.at(number))?;
        // A spreadsheet pads rows with empty cells.
        lines.push((number, line.trim_matches(|c: char| c.is_whitespace() || c == ',' || c == ';')));
    }
    lines.retain(|(_, line)| !line.is_empty() && *line != "sep=");
    let hashtags = lines.iter().filter(|(_, line)| line.starts_with('#')).count() * 2 > lines.len();
    let is_comment = |line: &str| match line.strip_prefix('#') {
        Some(rest) => !hashtags || !rest.starts_with(char::is_alphanumeric),
        None => line.ends_with(':'),
    };
    lines.retain(|(_, line)| !is_comment(line));
    if lines.len() > 1 && HEADERS.contains(&key(unquote(lines[0].1)).as_str()) {
        lines.remove(0);
    }

    let typed = match (serde_json::from_slice::<Vec<String>>(&bytes), &lines[..]) {
        (Ok(words), _) => words,
        (_, [(_, line)]) => text::split_list(line, &[',', ';', '\t']).into_iter().map(Into::into).collect(),
        _ => lines
            .iter()
            .map(|&(at, line)| phrase(line).map_err(|error| error.at(at)))
            .collect::<Result<_>>()?,
    };
    let mut seen = HashSet::new();
    let tidied = typed.iter().map(|word| tidy(word));
    let words: Vec<_> = tidied.filter(|word| !word.is_empty() && seen.insert(key(word))).collect();
    if let Some(long) = words.iter().find(|word| word.chars().count() > LONGEST) {
        bail!("{} is longer than {LONGEST} characters; put one word or phrase on each line", quote(long));
    }
    if words.is_empty() {
        bail!("there are no words in it; put one word or phrase on each line");
    }
    Ok(words)
}

fn unquote(line: &str) -> &str {
    let marks = [('"', '"'), ('\'', '\''), ('“', '”')];
    let inside = |&(open, close): &(char, char)| {
        line.strip_prefix(open)?.strip_suffix(close).filter(|word| !word.contains([open, close]))
    };
    marks.iter().find_map(inside).unwrap_or(line)
}

fn phrase(line: &str) -> Result<String> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[&str] = if unnumbered.len() < line.len() { &[". ", ") "] } else { &["- ", "* ", "• "] };
    let line = markers.iter().find_map(|marker| unnumbered.strip_prefix(marker)).unwrap_or(line).trim();
    let word = unquote(line);
    // "Paris, France" is a phrase; "sky,12" is a row of a table.
    let has_columns =
        word.contains(['\t', ';']) || word.split(',').skip(1).any(|rest| !rest.starts_with(' '));
    if has_columns && word.len() == line.len() {
        bail!("{} has several columns; put one word or phrase on each line, or quote it", quote(line));
    }
    Ok(word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_space_and_composition_do_not_make_another_word() {
        assert_eq!(key("Sky"), key(" sky\u{a0}"));
        assert_eq!(key("CAFE\u{301}"), "caf\u{e9}");
        assert_eq!(key("Polar \t Bear\u{200b}"), "polar bear");
        assert_ne!(key("cafe"), key("café"));
        assert_eq!(tidy(" New  York "), "New York");
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        let utf16: Vec<u8> =
            "\u{feff}Sky\r\npolar bear\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved: [&[u8]; 10] = [
            b"Sky\npolar bear",
            b"\xef\xbb\xbfSky \r\n\r\nsky\r\npolar  bear\r\n",
            b"Sky\rpolar bear\r",
            b"# mine\nOutdoors:\n- Sky\n- polar bear\n",
            b"1. Sky\n2. polar bear\n",
            b"Word;;\n\"Sky\";;\n;;\n\"polar bear\";;\n",
            b"Sky, polar bear\n",
            b"Sky,\npolar bear,\n",
            b"[\n \"Sky\",\n \"polar bear\"\n]",
            &utf16,
        ];
        for bytes in saved {
            assert_eq!(parse_list(bytes).unwrap(), ["Sky", "polar bear"], "{}", bytes.escape_ascii());
        }
        assert_eq!(parse_list(b"Paris, France\n4x4\n").unwrap(), ["Paris, France", "4x4"]);
    }

    #[test]
    fn what_is_not_a_list_is_refused_by_line() {
        let refusal = |bytes| parse_list(bytes).unwrap_err().to_string();
        assert!(refusal(b"sky\nsea\t12\n").starts_with("line 2: \"sea\\t12\" has several columns"));
        assert!(refusal(b"sky\ncaf\xe9\n").starts_with("line 2:"));
        assert!(refusal(b"\n# nothing\n").contains("no words"));
    }
}
