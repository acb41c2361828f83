//! Text as people save it: its encoding, its lines, and lists inside one cell.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::{Error, Result, bail};

/// The file as UTF-8 without a byte-order mark. Other bytes pass, since a file name may hold any.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let text = match Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != UTF_8 => encoding.decode(bytes).0.into_owned().into_bytes().into(),
        mark => Cow::from(&bytes[mark.map_or(0, |(_, length)| length)..]),
    };
    if text.starts_with(b"PK\x03\x04") || text.starts_with(b"\xd0\xcf\x11\xe0") || text.starts_with(b"{\\rtf")
    {
        bail!("it is a workbook, document or archive; save it as plain text or CSV, in UTF-8");
    }
    if text.starts_with(b"\x1f\x8b") {
        bail!("it is compressed; unpack it first");
    }
    if memchr::memchr(0, &text).is_some() {
        bail!("it is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8");
    }
    Ok(text)
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    let shown = || quote(&String::from_utf8_lossy(bytes));
    str::from_utf8(bytes).map_err(|_| Error::new(format!("{} is not UTF-8; save the file as UTF-8", shown())))
}

/// The length of the line break that `bytes` starts with.
pub(super) fn line_break(bytes: &[u8]) -> usize {
    match bytes {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

/// Numbered lines, however they end.
pub(crate) fn lines(mut rest: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..).map_while(move |number| {
        let end = memchr::memchr2(b'\r', b'\n', rest).or((!rest.is_empty()).then_some(rest.len()))?;
        let line = &rest[..end];
        rest = &rest[end + line_break(&rest[end..])..];
        Some((number, line))
    })
}

/// A user's value in a message: short, and harmless in a terminal.
pub(crate) fn quote(value: &str) -> String {
    match value.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}

/// Splits a cell into words. It may be a list as Python, NumPy or JSON prints one, and a word may be quoted.
/// With no separators, any other cell is one item.
pub(crate) fn split_list<'a>(cell: &'a str, separators: &[char]) -> Vec<Cow<'a, str>> {
    let cell = cell.trim();
    if cell.starts_with("[\"")
        && let Ok(words) = serde_json::from_str::<Vec<String>>(cell)
    {
        return words.into_iter().map(Cow::from).collect();
    }
    if separators.is_empty() && !(cell.starts_with("['") && cell.ends_with(']')) {
        return vec![cell.into()];
    }
    let inside = |(open, close)| cell.strip_prefix(open)?.strip_suffix(close).filter(|it| !it.contains(open));
    let printed = [('[', ']'), ('{', '}')].into_iter().find_map(inside);
    let printed = printed.or_else(|| inside(('(', ')')).filter(|it| it.starts_with(['\'', '"'])));
    let (mut rest, separators) = printed.map_or((cell, separators), |inside| (inside, &[',']));

    let mut words = Vec::new();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || separators.contains(&c));
        let Some(first) = rest.chars().next() else { return words };
        let quoted = (first == '"' || first == '\'' && printed.is_some()).then(|| unquote(rest, first));
        let ends_word = |after: &str| {
            printed.is_some() || after.is_empty() || after.starts_with(separators) || {
                after.trim_start().starts_with(separators)
            }
        };
        if let Some((word, after)) = quoted.flatten().filter(|(_, after)| ends_word(after)) {
            words.push(word.into());
            rest = after;
        } else {
            let (word, after) = rest.split_at(rest.find(separators).unwrap_or(rest.len()));
            words.push(word.trim_end().into());
            rest = after;
        }
    }
}

/// The quoted word that `text` starts with, in which a doubled mark stands for one, and what follows it.
fn unquote(text: &str, mark: char) -> Option<(String, &str)> {
    let (mut word, mut rest) = (String::new(), &text[1..]);
    loop {
        let (piece, after) = rest.split_once(mark)?;
        word += piece;
        let Some(after) = after.strip_prefix(mark) else { return Some((word, after)) };
        word.push(mark);
        rest = after;
    }
}

/// Whether text reads as a sentence, not as a list of tags.
pub(super) fn is_sentence(text: &str) -> bool {
    const GLUE: [&str; 12] = ["a", "an", "the", "is", "are", "in", "on", "at", "with", "and", "of", "to"];
    let text = text.trim_end();
    let longest = text.split([',', ';', '|', '\n']).map(|piece| piece.split_whitespace().count()).max();
    let glue = || text.split_whitespace().filter(|word| GLUE.iter().any(|it| it.eq_ignore_ascii_case(word)));
    let opens_with_article = ["a ", "an "].iter().any(|article| text.to_lowercase().starts_with(article));
    match longest.unwrap_or(0) {
        _ if text.ends_with('。') => true,
        0..=2 => false,
        3 => opens_with_article || text.ends_with('.'),
        _ => text.ends_with('.') || glue().next().is_some(),
    }
}

/// Spells out the characters that would move a terminal's cursor, recolour it or reverse its text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().collect() } else { String::from(c) }).collect()
}
