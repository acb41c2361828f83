//! What a sample of cells says about them all: whether they are tags or captions, and what parts the tags.

use std::collections::HashSet;

use super::text::{is_sentence, quote};
use super::{Result, bail};
use crate::TextSource;

const COMMAS: [char; 3] = [',', '，', '、'];

fn share(cells: &[impl AsRef<str>], test: impl Fn(&str) -> bool) -> f64 {
    cells.iter().filter(|cell| test(cell.as_ref())).count() as f64 / cells.len().max(1) as f64
}

/// Under a name that promises prose, only lists count as tags.
pub(super) fn source(cells: &[impl AsRef<str>], named_as_prose: bool) -> TextSource {
    let sentences = share(cells, is_sentence);
    let are_lists = sentences < 0.2 && share(cells, |cell| cell.contains(COMMAS)) > 0.5;
    if sentences > 0.5 || named_as_prose && !are_lists { TextSource::Caption } else { TextSource::Tag }
}

/// Commas belong to the words ("Paris, France") where something else plainly parts them.
pub(super) fn separators(cells: &[impl AsRef<str>], row_per_tag: bool) -> Result<Vec<char>> {
    let mut separators = vec![';', '|', '\n', '\t'];
    let commas = share(cells, |cell| cell.contains(COMMAS));
    let others = share(cells, |cell| cell.contains(&separators[..]));
    let spaced =
        commas > 0.0 && share(cells, |cell| cell.matches(',').count() > cell.matches(", ").count()) == 0.0;
    if !(spaced && (others > commas || row_per_tag && commas < 0.2)) {
        separators.extend(COMMAS);
    }
    if commas + others == 0.0 && !row_per_tag {
        refuse_spaced_lists(cells)?;
    }
    Ok(separators)
}

/// In phrases ("polar bear", "brown bear") words keep their places. In lists ("sky sea", "sea sun") they move.
fn refuse_spaced_lists(cells: &[impl AsRef<str>]) -> Result<()> {
    let distinct: HashSet<_> =
        cells.iter().map(AsRef::as_ref).filter(|cell| !cell.starts_with('[')).collect();
    let mut phrases: Vec<_> =
        distinct.iter().filter_map(|cell| Some((*cell, cell.rsplit_once(' ')?))).collect();
    let leading: HashSet<_> = phrases.iter().flat_map(|(_, (before, _))| before.split(' ')).collect();
    let words: HashSet<_> = distinct.iter().flat_map(|cell| cell.split(' ')).collect();
    let all = phrases.len();
    phrases.retain(|(_, (_, last))| leading.contains(last));
    let recombined =
        all >= 3 && all * 2 > distinct.len() && (phrases.len() * 2 > all || words.len() * 2 < all);
    match phrases.iter().map(|(cell, _)| cell).min() {
        Some(cell) if recombined => bail!(
            "{} may be one tag or several; add --tag-separator ' ' for several, or --tag-separator , for one",
            quote(cell)
        ),
        _ => Ok(()),
    }
}
