//! Tells an export from a file that a person or another program wrote, by its layout alone.

use std::ops::Range;

use serde::Deserialize;

use super::encode::{Encoder, FIFTYONE_OPENING};
use super::parquet::CREATOR;
use super::{Change, Format, Tag, Tagged};
use crate::labels::text::split_list;
use crate::{Locator, Name, Volume};

/// How much is examined at each end of a file.
const SAMPLE: u64 = 256 << 10;

/// Whether a file of `size` bytes, whose ranges `read` fetches, is laid out exactly as exports are.
pub(crate) fn is_export<E>(size: u64, read: impl Fn(Range<u64>) -> Result<Vec<u8>, E>) -> Result<bool, E> {
    let (head, tail) = (read(0..size.min(SAMPLE))?, read(size.saturating_sub(SAMPLE)..size)?);
    if head.starts_with(b"PAR1") {
        return Ok(
            memchr::memmem::find(&tail[tail.len().saturating_sub(256)..], CREATOR.as_bytes()).is_some()
        );
    }
    let (head, tail) = (String::from_utf8_lossy(&head), String::from_utf8_lossy(&tail));
    let (first, rest) = head.split_once('\n').unwrap_or((&head, ""));
    let cut = size > SAMPLE;
    let whole = if cut { rest.rsplit_once('\n').map_or("", |(whole, _)| whole) } else { rest };
    let last = tail.split_once('\n').filter(|_| cut).map_or("", |(_, last)| last);
    let mut lines = whole.split_terminator('\n').chain(last.split_terminator('\n'));
    Ok(match first.strip_suffix("change").map_or(first, |first| first.trim_end_matches([',', '\t'])) {
        "file_name,tags,scores" => are_delimited(whole, ','),
        "file_name\ttags\tscores" => are_delimited(whole, '\t'),
        FIFTYONE_OPENING => true,
        "[" => lines.all(|line| line == "]" || is_task(line) || is_json(line.trim_end_matches(','))),
        _ if first.starts_with("IMAGE  ") && first.ends_with(" TAGS") => true,
        _ => is_json(first) && lines.all(is_json),
    })
}

fn is_task(line: &str) -> bool {
    line.starts_with(r#"{"data":{"image":"#)
        && line.contains(r#"},"predictions":[{"model_version":"tagmill","#)
}

fn is_json(line: &str) -> bool {
    #[derive(Deserialize)]
    struct Line {
        file_name: String,
        tags: Vec<String>,
        scores: Vec<f32>,
        change: Option<String>,
    }
    let Ok(Line { file_name, tags, scores, change }) = serde_json::from_str(line) else { return false };
    let changes = [Change::Added, Change::Changed, Change::Deleted];
    let row = Tagged {
        name: Name::from_text(&file_name),
        locator: Locator::file(Volume::Local, Name::default()),
        tags: tags
            .into_iter()
            .zip(scores)
            .map(|(word, score)| Tag { word, score, parents: Vec::new() })
            .collect(),
        change: changes.into_iter().find(|known| Some(known.name()) == change.as_deref()),
    };
    let again = Encoder::new(Format::Jsonl, false).and_then(|mut encoder| encoder.rows(&[row]));
    again.is_ok_and(|again| again.strip_suffix(b"\n") == Some(line.as_bytes()))
}

/// Every row has a score of four decimals for each tag.
fn are_delimited(rows: &str, separator: char) -> bool {
    let is_score = |score: &str| score.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 4);
    let mut quoted = false;
    let ends_row = |c| {
        quoted ^= c == '"';
        c == '\n' && !quoted
    };
    // The sample may end inside a quoted name.
    rows.split(ends_row).filter(|row| !row.is_empty() && row.matches('"').count() % 2 == 0).all(|line| {
        let cells = split_list(line, &[separator]);
        let is_change = |cell: &&std::borrow::Cow<str>| matches!(&***cell, "added" | "changed" | "deleted");
        match &cells[..cells.len() - usize::from(cells.last().filter(is_change).is_some())] {
            [_] => line.contains(&String::from(separator).repeat(2)),
            [_, tags, scores] => {
                let tags = split_list(tags.trim_start_matches('\''), &[',']).len();
                !line.ends_with('\r') && scores.split(',').all(is_score) && scores.split(',').count() == tags
            }
            _ => false,
        }
    })
}
