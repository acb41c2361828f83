//! WebDataset's way to name many shards: `train-{00000..00012}.tar`.

use super::{Result, SourceError, kind};
use crate::Name;

const MAX_SHARDS: u64 = 1_000_000;

struct BraceRange<'a> {
    before: &'a str,
    first: u64,
    last: u64,
    width: usize,
    after: &'a str,
}

fn first_range(pattern: &str) -> Option<BraceRange<'_>> {
    pattern.match_indices('{').find_map(|(open, _)| {
        let (inside, after) = pattern[open + 1..].split_once('}')?;
        let (first, last) = inside.split_once("..")?;
        let width = if first.starts_with('0') { first.len() } else { 0 };
        let before = &pattern[..open];
        Some(BraceRange { before, first: first.parse().ok()?, last: last.parse().ok()?, width, after })
    })
}

/// Splits a path with a range into the folder above the range and the pattern below that folder.
pub(super) fn split(path: &Name) -> Result<Option<(Name, String)>> {
    let Ok(text) = str::from_utf8(&path.0) else { return Ok(None) };
    let Some(range) = first_range(text) else { return Ok(None) };
    if kind::is_compressed_shard(path) {
        return Err(SourceError::compressed(path));
    }
    if !kind::is_shard(path) {
        return Ok(None);
    }
    let before = Name(range.before.into());
    let (folder, stem) = before.split_last();
    let pattern = &text[range.before.len() - stem.len()..];
    expand(pattern)?;
    Ok(Some((Name(folder.to_vec()), pattern.to_owned())))
}

pub(super) fn expand(pattern: &str) -> Result<Vec<String>> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some(BraceRange { before, first, last, width, after }) = first_range(rest) {
        if first > last || last - first >= MAX_SHARDS / names.len() as u64 {
            let problem = format!("ranges must count upwards and name at most {MAX_SHARDS} shards");
            return Err(SourceError::invalid(pattern, problem));
        }
        names = names
            .iter()
            .flat_map(|name| (first..=last).map(move |number| format!("{name}{before}{number:0width$}")))
            .collect();
        rest = after;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}
