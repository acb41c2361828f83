//! The rows of a label file, whatever its format, and what each says about its image.

use std::borrow::Cow;

use super::labelled::{Collector, Said};
use super::layout::{Content, Layout, Reading};
use super::text::{self, quote};
use super::{Options, Result, bail, paths};
use crate::{Name, TextSource};

/// How many rows decide what the columns are.
pub(super) const SAMPLE: usize = 10_000;
/// What databases, R, pandas and spreadsheets write in an empty cell.
const NULLS: [&str; 10] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N", "-"];

#[derive(Clone, Debug)]
pub(super) enum Cell<'a> {
    Text(Cow<'a, [u8]>),
    List(Vec<String>),
}

impl Cell<'_> {
    pub const EMPTY: Cell<'static> = Cell::Text(Cow::Borrowed(b""));

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.trim_ascii().is_empty(),
            Self::List(items) => items.is_empty(),
        }
    }

    pub fn is_null(&self) -> bool {
        self.is_empty()
            || matches!(self, Self::Text(text) if NULLS.iter().any(|null| null.as_bytes() == &**text))
    }

    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => String::from_utf8_lossy(text.trim_ascii()),
            Self::List(items) => items.join(",").into(),
        }
    }

    fn items(&self, separators: &[char]) -> Result<Vec<Cow<'_, str>>> {
        Ok(match self {
            _ if self.is_null() => Vec::new(),
            Self::List(items) => items.iter().map(Cow::from).collect(),
            Self::Text(bytes) => {
                // An apostrophe keeps a spreadsheet from running a cell as a formula.
                let cell = text::utf8(bytes)?;
                let guarded = cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@']));
                text::split_list(guarded.unwrap_or(cell), separators)
            }
        })
    }
}

#[derive(Debug)]
pub(super) struct Row<'a> {
    pub line: usize,
    pub cells: Vec<Cell<'a>>,
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> &Cell<'a> {
        self.cells.get(column).unwrap_or(&Cell::EMPTY)
    }

    /// The cells that are not empty.
    pub fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.cells.iter().filter(|cell| !cell.is_empty()).map(Cell::to_text)
    }

    /// A file's name may start with `#` too.
    pub fn is_comment(&self) -> bool {
        let Cell::Text(first) = self.cell(0) else { return false };
        first.starts_with(b"# ")
            || first.starts_with(b"```")
            || first.starts_with(b"#") && !self.texts().any(|it| paths::is_image_name(&it))
    }

    /// Joins the cells from `column` on, which an unquoted separator had split.
    pub fn gather(&mut self, column: usize) {
        if self.cells.len() > column + 1 {
            let rest = self.cells.split_off(column);
            let texts = rest.iter().filter(|cell| !cell.is_null()).filter_map(|cell| match cell {
                Cell::Text(text) => Some(&text[..]),
                Cell::List(_) => None,
            });
            self.cells.push(Cell::Text(texts.collect::<Vec<_>>().join(&b", "[..]).into()));
        }
    }
}

pub(super) struct Table<'a> {
    pub format: &'static str,
    pub header: Option<Vec<String>>,
    pub separator: Option<u8>,
    pub sample: Vec<Row<'a>>,
    pub rest: Box<dyn Iterator<Item = Result<Row<'a>>> + 'a>,
}

/// What one row, or several in a run, says about an image.
#[derive(Debug)]
pub(super) struct Statement {
    pub name: Name,
    pub line: usize,
    pub said: Vec<Said>,
}

impl Table<'_> {
    pub fn read(mut self, options: &Options, collector: &mut Collector) -> Result<Vec<Statement>> {
        let layout = Layout::infer(&mut self, options, collector.scored)?;
        collector.read_as = format!("{}: {}", self.format, layout.describe(self.header.as_deref()));
        let mut statements: Vec<Statement> = Vec::new();
        for row in self.sample.into_iter().map(Ok).chain(self.rest) {
            let mut row = row?;
            let line = row.line;
            if self.separator.is_some() && layout.is_noise(&row, self.header.as_deref()) {
                continue;
            }
            let said = labels(&layout, &mut row, collector).map_err(|error| error.at(line))?;
            let name = match row.cell(layout.image) {
                Cell::Text(path) if !path.is_empty() => paths::from_cell(path),
                _ if said.is_empty() => continue,
                _ => {
                    let cells = quote(&row.texts().collect::<Vec<_>>().join(" "));
                    bail!("line {line}: {cells} names no image; give every row its image")
                }
            };
            match statements.last_mut() {
                Some(last) if last.name == name => last.said.extend(said),
                _ => statements.push(Statement { name, line, said }),
            }
        }
        Ok(statements)
    }
}

fn labels(layout: &Layout, row: &mut Row, collector: &mut Collector) -> Result<Vec<Said>> {
    if let Some(column) = layout.gathers {
        row.gather(column);
    }
    if let Some(extra) = row.cells.iter().skip(layout.width).find(|cell| !cell.is_empty()) {
        bail!("{} is in no column; quote the cell that holds the separator", quote(&extra.to_text()));
    }
    let mut said = Vec::new();
    for Reading { column, content } in &layout.readings {
        let cell = row.cell(*column);
        match content {
            Content::Tags(separators) => {
                for tag in cell.items(separators)? {
                    // A lost line break, or columns that swap places, would otherwise become words.
                    if paths::is_image_name(&tag) {
                        bail!(
                            "the tag {} is a file's name; keep images in one column, one to a row",
                            quote(&tag)
                        );
                    }
                    said.push(collector.say(&tag, TextSource::Tag)?);
                }
            }
            Content::Sentences(source) => {
                for sentence in cell.items(&[])? {
                    said.push(collector.say(&sentence, *source)?);
                }
            }
            Content::Flag(word) if is_set(cell)? => said.push(collector.say(word, TextSource::Tag)?),
            Content::Flag(_) => {}
            Content::Clicks => match clicks(&cell.to_text())? {
                0.0 => said.clear(),
                clicks => said.iter_mut().for_each(|said| said.weight = clicks),
            },
            Content::Verdict { rejects } => {
                let rejected = !cell.is_null() && is_set(cell)? == *rejects;
                said.iter_mut().for_each(|said| said.rejected = rejected);
            }
            Content::Scores => {
                let scores = cell.items(&[','])?;
                let scores: Option<Vec<f32>> = scores.iter().map(|score| score.parse().ok()).collect();
                let Some(scores) = scores.filter(|scores| scores.len() == said.len()) else {
                    bail!("{} is not one score for each of {} tags", quote(&cell.to_text()), said.len());
                };
                said.iter_mut().zip(scores).for_each(|(said, score)| said.weight = score);
            }
        }
    }
    Ok(said)
}

pub(super) fn flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "1.0" | "true" | "yes" | "y" | "x" => Some(true),
        "0" | "0.0" | "-1" | "false" | "no" | "n" => Some(false),
        _ => None,
    }
}

fn is_set(cell: &Cell) -> Result<bool> {
    match flag(&cell.to_text()) {
        Some(set) => Ok(set),
        None if cell.is_null() => Ok(false),
        None => bail!("{} is neither yes nor no; write 1 or 0", quote(&cell.to_text())),
    }
}

fn clicks(text: &str) -> Result<f32> {
    // "1.234" is over a thousand in half of the world.
    let grouped =
        text.split_once('.').is_some_and(|(whole, rest)| whole != "0" && whole.len() < 4 && rest.len() == 3);
    match text.parse::<f32>() {
        Ok(clicks) if (0.0..1e15).contains(&clicks) && !grouped => Ok(clicks),
        _ => bail!("{} is not a plain number of clicks; write it in digits alone, such as 1234", quote(text)),
    }
}
