//! Splits CSV and its relatives into rows, and finds the separator and the header.
//!
//! CSV libraries let a stray quotation mark swallow the rows after it, which captions in a TSV file often have.

use std::borrow::Cow;

use super::columns::{self, Role};
use super::paths::{has_extension, is_image_name};
use super::table::{Cell, Row, SAMPLE, Table};
use super::text::{self, line_break, quote};
use super::{Error, Result, bail};

const SEPARATORS: [(u8, &str); 5] = [
    (b'\t', "tab-separated text"),
    (b';', "semicolon-separated text"),
    (b'|', "bar-separated text"),
    (b',', "comma-separated text"),
    (b' ', "space-separated text"),
];

pub(super) fn table(text: &[u8]) -> Result<Table<'_>> {
    let rows = |separator| Rows { rest: text, line: 1, separator };
    let evidence = |separator| {
        let rows = rows(separator).take(200).map_while(Result::ok).filter(|row| row.cells.len() > 1);
        rows.fold((0, 0), |(sure, split), row| (sure + weigh(&row, separator), split + 1))
    };
    // A tab beats a comma that splits as many rows, since the commas are then between tags.
    let (separator, format) = (SEPARATORS.into_iter().rev())
        .max_by_key(|&(separator, _)| match evidence(separator) {
            (0, split) => (0, if separator == b' ' { 0 } else { split }),
            (sure, _) => (sure, 0),
        })
        .unwrap_or(SEPARATORS[0]);

    let mut rows = rows(separator);
    let mut sample = rows.by_ref().take(SAMPLE).collect::<Result<Vec<_>>>()?;
    let first_image =
        sample.iter().position(|row| row.texts().any(|cell| is_image_name(&cell)) && !row.is_comment());
    let above = &sample[..first_image.unwrap_or(sample.len().min(20))];
    let known = |row: &Row| row.texts().filter(|cell| columns::role(cell).is_some()).count();
    let is_header = |row: &Row| row.texts().count() > 1 && !row.texts().any(|cell| has_extension(&cell));
    let header = match first_image {
        Some(_) => (0..above.len())
            .filter(|&at| is_header(&above[at]) && (known(&above[at]) > 0 || !above[at].is_comment()))
            .max_by_key(|&at| known(&above[at])),
        None => above.iter().position(|row| is_header(row) && names_images(row)),
    };
    // Titles stand above the header or, where there is none, in a cell of their own.
    let is_title = |row: &&Row| row.is_comment() || row.texts().count() < 2;
    let skipped = header.map_or_else(|| above.iter().take_while(is_title).count(), |header| header + 1);
    let header = header.map(|at| sample[at].cells.iter().map(|cell| cell.to_text().into_owned()).collect());
    sample.drain(..skipped);
    if sample.is_empty() {
        bail!("it has no rows of an image and its labels, such as \"images/a.jpg<TAB>sky,sea\"");
    }
    Ok(Table { format, header, separator: Some(separator), sample, rest: Box::new(rows) })
}

fn names_images(row: &Row) -> bool {
    row.texts().any(|cell| matches!(columns::role(&cell), Some((Role::Image, _))))
}

/// How strongly a row, split at `separator`, suggests that this is the file's separator.
fn weigh(row: &Row, separator: u8) -> usize {
    let others = ['\t', ';', '|', ',', '"'];
    let image =
        row.texts().filter(|cell| is_image_name(cell)).map(|cell| 2 - usize::from(cell.contains(others)));
    match separator {
        b' ' => image.max().unwrap_or(0).min(1),
        _ => image.max().map_or(2 * usize::from(names_images(row)), |weight| 2 * weight),
    }
}

/// The rows that hold anything.
struct Rows<'a> {
    rest: &'a [u8],
    line: usize,
    separator: u8,
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Row<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.rest.is_empty() {
            let line = self.line;
            match self.cells() {
                Ok(cells) if cells.iter().all(Cell::is_empty) => {}
                Ok(cells) => return Some(Ok(Row { line, cells })),
                Err(error) => {
                    self.rest = &[];
                    return Some(Err(error.at(line)));
                }
            }
        }
        None
    }
}

impl<'a> Rows<'a> {
    fn cells(&mut self) -> Result<Vec<Cell<'a>>> {
        // Files that were joined end to end keep their byte-order marks.
        self.rest = self.rest.strip_prefix(b"\xef\xbb\xbf").unwrap_or(self.rest);
        let is_comment = self.rest.starts_with(b"# ");
        let mut cells = Vec::with_capacity(4);
        loop {
            let quoted = if is_comment { None } else { self.quoted()? };
            cells.push(Cell::Text(quoted.unwrap_or_else(|| self.plain(cells.len()).into())));
            if self.rest.first() != Some(&self.separator) {
                self.rest = &self.rest[line_break(self.rest)..];
                self.line += 1;
                return Ok(cells);
            }
            self.rest = &self.rest[1..];
        }
    }

    fn plain(&mut self, column: usize) -> &'a [u8] {
        let rest = self.rest;
        let end = match self.separator {
            // Spaces part only the image from its labels: both may hold more of them.
            b' ' => {
                let line = &rest[..memchr::memchr2(b'\r', b'\n', rest).unwrap_or(rest.len())];
                let mut spaces = memchr::memchr_iter(b' ', line).take(if column == 0 { 32 } else { 0 });
                spaces.find(|&at| is_image_name(&String::from_utf8_lossy(&line[..at]))).or(Some(line.len()))
            }
            separator => memchr::memchr3(separator, b'\r', b'\n', rest),
        };
        let (cell, rest) = rest.split_at(end.unwrap_or(rest.len()));
        self.rest = rest;
        cell.trim_ascii()
    }

    /// Takes the next cell if it is quoted as a whole. Marks that close on its own line are otherwise text.
    fn quoted(&mut self) -> Result<Option<Cow<'a, [u8]>>> {
        let separator = self.separator;
        let unpadded = |bytes: &'a [u8]| {
            let padding = bytes.iter().take_while(|&&byte| byte == b' ' && separator != b' ').count();
            &bytes[padding..]
        };
        let Some(body) = unpadded(self.rest).strip_prefix(b"\"") else { return Ok(None) };
        let mut marks = memchr::memchr_iter(b'"', body);
        let close = loop {
            match marks.next() {
                Some(at) if body.get(at + 1) == Some(&b'"') => marks.next(),
                other => break other,
            };
        };
        let inside = &body[..close.unwrap_or(body.len())];
        let after = unpadded(body.get(inside.len() + 1..).unwrap_or_default());
        let ends_cell = close.is_some()
            && after.first().is_none_or(|&next| matches!(next, b'\r' | b'\n') || next == separator);
        let spans_lines = memchr::memchr2(b'\r', b'\n', inside).is_some();
        let is_row = |line: &[u8]| {
            let mut cells = line.split(|&byte| byte == separator);
            line.contains(&separator) && cells.any(|cell| is_image_name(&String::from_utf8_lossy(cell)))
        };
        if ends_cell && !(spans_lines && text::lines(inside).skip(1).any(|(_, line)| is_row(line))) {
            self.line += if spans_lines { text::lines(&body[..=inside.len()]).count() - 1 } else { 0 };
            self.rest = after;
            if !inside.contains(&b'"') {
                return Ok(Some(inside.into()));
            }
            let pieces: Vec<_> = inside.split(|&byte| byte == b'"').step_by(2).collect();
            return Ok(Some(pieces.join(&b'"').into()));
        }
        if separator == b'\t' || close.is_some() && !spans_lines && !inside.contains(&separator) {
            return Ok(None);
        }
        let start = String::from_utf8_lossy(text::lines(inside).next().unwrap_or_default().1);
        Err(Error::new(format!(
            "the quotation mark before {} does not close at the end of its cell; close or remove it",
            quote(&start)
        )))
    }
}
