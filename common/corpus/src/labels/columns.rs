//! The columns of a table: what their names mean, and what a sample of their cells is like.

use std::borrow::Cow;

use super::paths::is_image_name;
use super::table::{Cell, Table, flag};
use super::text::quote;
use super::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Image,
    Tags,
    Caption,
    /// Prose that is learned from only when there is nothing else.
    Description,
    Query,
    Clicks,
    Scores,
    Rejected,
}

/// Column names, singular and without punctuation. Of two with one role, the earlier wins.
const NAMES: [(Role, &str); 8] = [
    (
        Role::Image,
        "filename filepath imagepath imgpath path file imagefile imagefilename imagename image img photo \
         picture imageid imgid photoid key name id imageurl url",
    ),
    (
        Role::Tags,
        "tag keyword labelname classname categoryname label word subject class classe category categorie",
    ),
    (Role::Caption, "caption text sentence"),
    (Role::Description, "description alttext alt comment prompt title"),
    (Role::Query, "query querie searchquery searchterm search"),
    (Role::Clicks, "click clickcount numclick nclick clicked count"),
    (Role::Scores, "score confidence"),
    (Role::Rejected, "rejected"),
];

/// What a column of this name holds, and the name's rank. `Tag 2` is as `tags`, `objects.label` as `label`.
pub(super) fn role(name: &str) -> Option<(Role, usize)> {
    let last = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').rsplit('.').next()?;
    let letters: String = last.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect();
    let is_named =
        |known: &str| letters.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest == "s");
    NAMES.iter().find_map(|(role, names)| Some((*role, names.split_whitespace().position(is_named)?)))
}

pub(super) struct Column<'a> {
    pub at: usize,
    pub name: Option<&'a str>,
    pub role: Option<(Role, usize)>,
    pub values: Vec<Cow<'a, str>>,
    pub has_lists: bool,
}

impl Column<'_> {
    pub fn is_numeric(&self) -> bool {
        !self.values.is_empty() && self.values.iter().all(|value| value.parse::<f64>().is_ok())
    }

    pub fn is_flags(&self) -> bool {
        self.values.iter().all(|value| flag(value).is_some())
    }

    pub fn holds_images(&self) -> bool {
        self.values.iter().filter(|value| is_image_name(value)).count() * 2 > self.values.len()
    }

    pub fn is_split(&self) -> bool {
        let splits = ["train", "training", "val", "valid", "validation", "dev", "test"];
        !self.values.is_empty()
            && self.values.iter().all(|value| splits.contains(&value.to_lowercase().as_str()))
    }

    pub fn rank(&self, wanted: Role) -> Option<usize> {
        self.role.filter(|(role, _)| *role == wanted).map(|(_, rank)| rank)
    }

    pub fn show(&self) -> String {
        let name = self.name.filter(|name| !name.is_empty()).map_or_else(|| (self.at + 1).to_string(), quote);
        self.values.first().map_or(name.clone(), |value| format!("{name} ({})", quote(value)))
    }
}

pub(super) fn columns<'a>(table: &'a Table) -> Vec<Column<'a>> {
    const WIDEST: usize = 100_000;
    let widest = table.sample.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let width = table.header.as_ref().map_or(widest, Vec::len).min(WIDEST);
    let mut columns: Vec<_> = (0..width)
        .map(|at| {
            let name = table.header.as_ref().map(|header| header[at].as_str());
            Column { at, name, role: name.and_then(role), values: Vec::new(), has_lists: false }
        })
        .collect();
    for row in table.sample.iter().filter(|row| table.separator.is_none() || !row.is_comment()) {
        for (column, cell) in columns.iter_mut().zip(&row.cells).filter(|(_, cell)| !cell.is_null()) {
            column.values.push(cell.to_text());
            column.has_lists |= matches!(cell, Cell::List(_));
        }
    }
    columns
}

pub(super) fn show_all<'a>(columns: impl IntoIterator<Item = &'a Column<'a>>) -> String {
    columns.into_iter().take(12).map(Column::show).collect::<Vec<_>>().join(", ")
}

pub(super) fn named(columns: &[Column], wanted: &str) -> Result<usize> {
    let by_name = columns.iter().position(|it| it.name.is_some_and(|name| name.eq_ignore_ascii_case(wanted)));
    let by_number = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < columns.len());
    let Some(at) = by_name.or_else(by_number) else {
        bail!("there is no column {}; the columns are {}", quote(wanted), show_all(columns));
    };
    Ok(at)
}

pub(super) fn image_column(columns: &[Column]) -> Option<usize> {
    let rank = |column: &&Column| column.rank(Role::Image).unwrap_or(usize::MAX);
    let by_content = columns.iter().filter(|column| column.holds_images()).min_by_key(rank);
    let by_name = || {
        columns.iter().filter(|it| it.rank(Role::Image).is_some() && !it.values.is_empty()).min_by_key(rank)
    };
    by_content
        .or_else(by_name)
        .or(columns.first().filter(|first| first.name.is_none()))
        .map(|column| column.at)
}
