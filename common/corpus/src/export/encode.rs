//! Rows as text, in each format that is one file.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::parquet::ParquetEncoder;
use super::{Change, Format, Tag, Tagged};
use crate::Volume;
use crate::labels::text::printable;

pub(super) const FIFTYONE_OPENING: &str = r#"{"generator":"tagmill","classes":null,"labels":{"#;
const FORMULA_MARKS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// Longer names push their own tags aside, and no one else's.
const WIDEST_NAME: usize = 60;

pub(super) struct Encoder {
    format: Format,
    changes: bool,
    rows: u64,
    name_width: usize,
    parquet: Option<ParquetEncoder>,
}

impl Encoder {
    pub fn new(format: Format, changes: bool) -> io::Result<Self> {
        let parquet = (format == Format::Parquet).then(|| ParquetEncoder::new(changes)).transpose()?;
        Ok(Self { format, changes, rows: 0, name_width: 5, parquet })
    }

    pub fn rows(&mut self, rows: &[Tagged]) -> io::Result<Vec<u8>> {
        if let Some(parquet) = &mut self.parquet {
            return parquet.rows(rows);
        }
        if self.format == Format::Table && self.rows == 0 {
            let widths = rows.iter().map(|row| printable(&row.name.to_text()).chars().count());
            self.name_width = widths.fold(self.name_width, usize::max).min(WIDEST_NAME);
        }
        let shows_images = matches!(self.format, Format::FiftyOne | Format::LabelStudio);
        let mut out = Vec::with_capacity(rows.len() * 160);
        for row in rows.iter().filter(|row| !shows_images || row.change != Some(Change::Deleted)) {
            if self.rows == 0 {
                self.open(&mut out)?;
            }
            if self.closing().is_some() {
                out.extend(if self.rows == 0 { &b"\n"[..] } else { b",\n" });
            }
            self.rows += 1;
            match self.format {
                Format::Table => table(&mut out, row, self.name_width)?,
                Format::Csv => delimited(&mut out, row, b','),
                Format::Tsv => delimited(&mut out, row, b'\t'),
                Format::FiftyOne => fiftyone(&mut out, row)?,
                Format::LabelStudio => label_studio(&mut out, row)?,
                _ => json(&mut out, row)?,
            }
            out.extend(self.closing().is_none().then_some(b'\n'));
        }
        Ok(out)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        if let Some(parquet) = self.parquet {
            return parquet.finish();
        }
        let mut out = Vec::new();
        if self.rows == 0 {
            self.open(&mut out)?;
        }
        out.extend(self.closing().unwrap_or_default().as_bytes());
        Ok(out)
    }

    fn open(&self, out: &mut Vec<u8>) -> io::Result<()> {
        let columns = &["file_name", "tags", "scores", "change"][..3 + usize::from(self.changes)];
        match self.format {
            Format::Table => writeln!(out, "{:1$}  TAGS", "IMAGE", self.name_width),
            Format::Csv => writeln!(out, "{}", columns.join(",")),
            Format::Tsv => writeln!(out, "{}", columns.join("\t")),
            Format::Json | Format::LabelStudio => write!(out, "["),
            Format::FiftyOne => write!(out, "{FIFTYONE_OPENING}"),
            _ => Ok(()),
        }
    }

    /// What ends a format that is one JSON value.
    fn closing(&self) -> Option<&'static str> {
        match self.format {
            Format::Json | Format::LabelStudio => Some("\n]\n"),
            Format::FiftyOne => Some("\n}}\n"),
            _ => None,
        }
    }
}

/// A score in ten-thousandths, which every format rounds to.
pub(super) fn rounded(score: f32) -> i64 {
    (f64::from(score) * 1e4).round() as i64
}

/// Always with four decimals, so that readers infer one type. The standard formatter is ten times slower.
fn score(out: &mut Vec<u8>, score: f32) {
    let rounded = rounded(score);
    let (whole, part) = (rounded.unsigned_abs() / 10_000, rounded.unsigned_abs() % 10_000);
    let digit = |value: u64| b'0' + (value % 10) as u8;
    out.extend((rounded < 0).then_some(b'-'));
    if whole >= 10 {
        out.extend((whole / 10).to_string().as_bytes());
    }
    out.extend([digit(whole), b'.', digit(part / 1000), digit(part / 100), digit(part / 10), digit(part)]);
}

fn string(out: &mut Vec<u8>, before: &str, text: &str) -> io::Result<()> {
    out.extend_from_slice(before.as_bytes());
    Ok(serde_json::to_writer(out, text)?)
}

fn list(
    out: &mut Vec<u8>,
    before: &str,
    tags: &[Tag],
    mut item: impl FnMut(&mut Vec<u8>, &Tag) -> io::Result<()>,
) -> io::Result<()> {
    out.extend_from_slice(before.as_bytes());
    out.push(b'[');
    for (at, tag) in tags.iter().enumerate() {
        out.extend((at > 0).then_some(b','));
        item(out, tag)?;
    }
    out.write_all(b"]")
}

fn json(out: &mut Vec<u8>, row: &Tagged) -> io::Result<()> {
    string(out, r#"{"file_name":"#, &row.name.to_text())?;
    list(out, r#","tags":"#, &row.tags, |out, tag| string(out, "", &tag.word))?;
    list(out, r#","scores":"#, &row.tags, |out, tag| {
        score(out, tag.score);
        Ok(())
    })?;
    row.change.map_or(Ok(()), |change| string(out, r#","change":"#, change.name()))?;
    out.write_all(b"}")
}

fn fiftyone(out: &mut Vec<u8>, row: &Tagged) -> io::Result<()> {
    match row.locator.volume {
        Volume::Local => string(out, "", &String::from_utf8_lossy(&row.locator.key().0))?,
        _ => string(out, "", &row.locator.to_string())?,
    }
    list(out, ":", &row.tags, |out, tag| {
        string(out, r#"{"label":"#, &tag.word)?;
        out.extend(br#","confidence":"#);
        score(out, tag.score);
        out.write_all(b"}")
    })
}

fn label_studio(out: &mut Vec<u8>, row: &Tagged) -> io::Result<()> {
    let image = match row.locator.volume {
        Volume::Local => {
            let path = row.locator.key().0;
            format!(
                "/data/local-files/?d={}",
                percent_encode(path.strip_prefix(b"/").unwrap_or(&path), IN_QUERY)
            )
        }
        _ => row.locator.to_string(),
    };
    string(out, r#"{"data":{"image":"#, &image)?;
    string(out, r#","file_name":"#, &row.name.to_text())?;
    list(out, r#","options":"#, &row.tags, |out, tag| {
        string(out, r#"{"value":"#, &tag.word).and(out.write_all(b"}"))
    })?;
    out.extend(br#"},"predictions":[{"model_version":"tagmill","score":"#);
    score(out, row.tags.iter().map(|tag| tag.score).sum::<f32>() / row.tags.len().max(1) as f32);
    out.extend(br#","result":["#);
    if !row.tags.is_empty() {
        let opening = r#"{"from_name":"tags","to_name":"image","type":"choices","value":{"choices":"#;
        list(out, opening, &row.tags, |out, tag| string(out, "", &tag.word))?;
        out.extend(b"}}");
    }
    out.write_all(b"]}]}")
}

/// Words in one piece of text. One that holds a separator, or looks like a printed list, is quoted.
pub(super) fn joined(tags: &[Tag], separator: &str) -> String {
    let mut text = String::new();
    for (at, Tag { word, .. }) in tags.iter().enumerate() {
        text += if at > 0 { separator } else { "" };
        if word.contains([',', ';', '|', '"', '\n']) || word.starts_with(['[', '{']) {
            text += &format!("\"{}\"", word.replace('"', "\"\""));
        } else {
            text += word;
        }
    }
    text
}

/// No cell starts as a formula does. A name gets `./`, which keeps it a path to its file; tags get `'`.
fn delimited(out: &mut Vec<u8>, row: &Tagged, separator: u8) {
    let mut cell = |guard: &str, text: &[u8]| {
        let start = text.trim_ascii_start().first().into_iter().chain(text.first());
        let guard =
            if start.into_iter().any(|&byte| FORMULA_MARKS.contains(&byte.into())) { guard } else { "" };
        // Spreadsheets also split at semicolons and tabs, unless they are quoted.
        let special = |byte: &u8| *byte == separator || matches!(byte, b'"' | b';' | b'\t' | b'\r' | b'\n');
        let quoted = text.iter().any(special) || text.trim_ascii().len() < text.len();
        out.extend(quoted.then_some(b'"'));
        out.extend_from_slice(guard.as_bytes());
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.last().filter(|&&last| last == b'"'));
        }
        out.extend(quoted.then_some(b'"'));
        out.push(separator);
    };
    cell("./", row.name.to_text().as_bytes());
    cell("'", joined(&row.tags, ",").as_bytes());
    let mut scores = Vec::with_capacity(7 * row.tags.len());
    for tag in &row.tags {
        scores.extend((!scores.is_empty()).then_some(b','));
        score(&mut scores, tag.score);
    }
    cell("'", &scores);
    row.change.inspect(|change| cell("", change.name().as_bytes()));
    out.pop();
}

fn table(out: &mut Vec<u8>, row: &Tagged, width: usize) -> io::Result<()> {
    let tags: Vec<_> =
        row.tags.iter().map(|tag| format!("{} {:.2}", printable(&tag.word), tag.score)).collect();
    let change = row.change.map(|change| format!("({}) ", change.name())).unwrap_or_default();
    let line = format!("{:width$}  {change}{}", printable(&row.name.to_text()), tags.join(", "));
    out.write_all(line.trim_end().as_bytes())
}
