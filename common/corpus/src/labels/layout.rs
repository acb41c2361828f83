//! Decides which columns of a table to read, and as what.

use std::collections::HashSet;

use super::cells;
use super::columns::{Column, Role, columns, image_column, named, show_all};
use super::table::{Row, Table};
use super::text::quote;
use super::{Options, Result, bail};
use crate::TextSource;

#[derive(Debug)]
pub(super) enum Content {
    Tags(Vec<char>),
    /// A caption or a query.
    Sentences(TextSource),
    /// Whether the image has this word.
    Flag(String),
    // These three qualify what the row's other columns said.
    Clicks,
    Scores,
    Verdict {
        rejects: bool,
    },
}

#[derive(Debug)]
pub(super) struct Reading {
    pub column: usize,
    pub content: Content,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub image: usize,
    pub readings: Vec<Reading>,
    /// The column that takes the rest of its row.
    pub gathers: Option<usize>,
    pub width: usize,
    images_have_extensions: bool,
}

/// The columns of labels, each with the role that its name or place gives it, if any.
type Chosen = Vec<(usize, Option<Role>)>;

fn by_name(others: &[&Column]) -> Chosen {
    let with = |role| {
        let all = || others.iter().filter_map(move |it| Some(((it.is_numeric(), it.rank(role)?), it.at)));
        let best = all().map(|(rank, _)| rank).min();
        all().filter(|(rank, _)| Some(*rank) == best).map(|(_, at)| (at, Some(role))).collect::<Chosen>()
    };
    let choices =
        [with(Role::Query), [with(Role::Tags), with(Role::Caption)].concat(), with(Role::Description)];
    choices.into_iter().find(|chosen| !chosen.is_empty()).unwrap_or_default()
}

fn by_content(others: &[&Column], image: usize, rows: usize) -> Option<Chosen> {
    let has_header = others.first()?.name.is_some();
    // Numbers before all else are the index that pandas and databases write.
    let is_index = |column: &Column| column.at == 0 && column.is_numeric() && others.len() > 1;
    let others: Vec<_> = others.iter().filter(|it| !it.values.is_empty() && !is_index(it)).collect();
    let is_metadata = |it: &&&Column| it.values.len() == rows && (it.is_numeric() || it.is_split());
    match others[..] {
        [only] if only.rank(Role::Clicks).or(only.rank(Role::Scores)).is_none() => {
            Some(vec![(only.at, None)])
        }
        [query, clicks] if !has_header && query.at < image && !query.is_numeric() && clicks.is_numeric() => {
            Some(vec![(query.at, Some(Role::Query)), (clicks.at, Some(Role::Clicks))])
        }
        [first, second, ..] if !has_header && first.at > image && !others.iter().any(is_metadata) => {
            // The next column is about something else if this one holds whole lists, or if both are always
            // filled and never with the same word.
            let nested = first.values.iter().filter(|value| value.contains([',', ';', '|'])).count();
            let words: HashSet<_> = first.values.iter().collect();
            let is_apart = rows >= 20
                && others.iter().all(|column| column.values.len() == rows)
                && !second.values.iter().any(|value| words.contains(value));
            (nested * 4 < rows && !is_apart).then(|| vec![(first.at, None)])
        }
        _ => None,
    }
}

impl Layout {
    pub fn infer(table: &mut Table, options: &Options, scored: bool) -> Result<Self> {
        let all = columns(table);
        let image = options.image_column.as_deref().map(|name| named(&all, name)).transpose()?;
        let Some(image) = image.or_else(|| image_column(&all)) else {
            bail!("no column names images; choose one of {} with --image-column", show_all(&all));
        };
        let others: Vec<_> = all.iter().filter(|column| column.at != image).collect();
        let mut layout = Self {
            image,
            readings: Vec::new(),
            gathers: None,
            width: all.len(),
            images_have_extensions: all[image].holds_images(),
        };

        let given = options.label_columns.iter().map(|name| named(&all, name));
        let mut chosen =
            given.map(|at| at.map(|at| (at, all[at].role.map(|it| it.0)))).collect::<Result<Chosen>>()?;
        let flags = others.iter().filter(|it| it.name.is_some_and(|name| !name.is_empty()) && it.is_flags());
        let flags: Vec<_> = flags.collect();
        let is_matrix = flags.iter().filter(|it| !it.values.is_empty()).count() > 1 && {
            others
                .iter()
                .all(|it| it.is_flags() || it.is_split() || it.at == 0 || it.rank(Role::Image).is_some())
        };
        if chosen.is_empty() && is_matrix && flags.iter().filter(|it| it.role.is_none()).count() > 1 {
            let content = |it: &Column| Content::Flag(it.name.unwrap_or_default().to_owned());
            layout.readings =
                flags.iter().map(|it| Reading { column: it.at, content: content(it) }).collect();
            return Ok(layout);
        }
        if chosen.is_empty() {
            chosen = by_name(&others);
        }
        if chosen.is_empty() {
            let Some(guessed) = by_content(&others, image, all[image].values.len()) else {
                if others.iter().all(|column| column.values.is_empty()) {
                    bail!(
                        "it has one column, {}; put a tab and then the tags after each image",
                        all[image].show()
                    );
                }
                bail!(
                    "it is not clear which of the columns {} hold labels; add a header such as \
                     \"image,tags\" or \"query,image,clicks\", or choose with --label-column",
                    show_all(others)
                );
            };
            chosen = guessed;
        }

        let is_last = |at: usize| match &table.header {
            Some(header) => header[at + 1..].iter().all(String::is_empty),
            None => options.label_columns.is_empty() && at > image,
        };
        let last = chosen.iter().max_by_key(|(at, _)| at).filter(|(_, role)| *role != Some(Role::Clicks));
        layout.gathers = last.map(|it| it.0).filter(|&at| table.separator.is_some() && is_last(at));
        if let Some(column) = layout.gathers {
            table.sample.iter_mut().for_each(|row| row.gather(column));
        }
        layout.readings = readings(&columns(table), image, chosen, options, scored)?;
        Ok(layout)
    }

    /// A comment, or the header again where files were joined.
    pub fn is_noise(&self, row: &Row, header: Option<&[String]>) -> bool {
        let repeats = |header: &[String]| row.cell(self.image).to_text() == header[self.image].as_str();
        row.is_comment() && self.images_have_extensions
            || header.is_some_and(|it| !it[self.image].is_empty() && repeats(it))
    }

    pub fn describe(&self, header: Option<&[String]>) -> String {
        let name =
            |at: usize| header.map_or_else(|| format!("column {}", at + 1), |header| quote(&header[at]));
        let mut parts = vec![format!("images in {}", name(self.image))];
        let mut flags = 0;
        for Reading { column, content } in &self.readings {
            let what = match content {
                Content::Tags(_) => "tags",
                Content::Sentences(TextSource::Click) => "queries",
                Content::Sentences(_) => "captions",
                Content::Clicks => "clicks",
                Content::Scores => "scores",
                Content::Verdict { .. } => "rejections",
                Content::Flag(_) => {
                    flags += 1;
                    continue;
                }
            };
            parts.push(format!("{what} in {}", name(*column)));
        }
        parts.extend((flags > 0).then(|| format!("a word in each of {flags} columns")));
        let is_read = |at: &usize| *at == self.image || self.readings.iter().any(|it| it.column == *at);
        let unread = (0..header.map_or(0, <[_]>::len)).filter(|at| !is_read(at)).map(name);
        let unread: Vec<_> = unread.filter(|name| name != "\"\"").take(12).collect();
        parts.join(", ")
            + &if unread.is_empty() { String::new() } else { format!("; not read: {}", unread.join(", ")) }
    }
}

fn readings(
    all: &[Column],
    image: usize,
    chosen: Chosen,
    options: &Options,
    scored: bool,
) -> Result<Vec<Reading>> {
    let images = &all[image].values;
    let row_per_tag = images.iter().collect::<HashSet<_>>().len() * 10 < images.len() * 9;
    let with = |role| all.iter().filter(|it| it.rank(role).is_some()).min_by_key(|it| it.rank(role));
    let mut clicks = with(Role::Clicks);
    // Beside a column named for clicks, words of any name are queries.
    let is_log = clicks.is_some_and(|it| it.name.is_some_and(|name| name.to_lowercase().contains("click")));
    let mut readings = Vec::new();
    for (at, role) in chosen {
        let column = &all[at];
        let source = match (options.labels_are, role) {
            (_, Some(Role::Clicks)) => {
                clicks = Some(column);
                continue;
            }
            (Some(source), _) => source,
            (_, Some(Role::Query)) => TextSource::Click,
            _ if is_log => TextSource::Click,
            (_, Some(Role::Tags)) if column.has_lists => TextSource::Tag,
            (_, Some(Role::Caption | Role::Description)) if column.has_lists => TextSource::Caption,
            (_, role) => {
                cells::source(&column.values, matches!(role, Some(Role::Caption | Role::Description)))
            }
        };
        if column.is_numeric()
            && column.values.iter().any(|value| value.parse::<f64>().is_ok_and(|it| it.fract() != 0.0))
        {
            bail!("column {} holds numbers, not words; choose another with --label-column", column.show());
        }
        let content = match (source, options.tag_separator) {
            (TextSource::Tag, Some(separator)) => Content::Tags(vec![separator]),
            (TextSource::Tag, None) if column.has_lists || scored => Content::Tags(vec![',']),
            (TextSource::Tag, None) => Content::Tags(cells::separators(&column.values, row_per_tag)?),
            _ => Content::Sentences(source),
        };
        readings.push(Reading { column: at, content });
    }

    let qualifier = if readings.iter().any(|it| matches!(it.content, Content::Sentences(TextSource::Click))) {
        clicks.map(|it| (it, Content::Clicks))
    } else if scored {
        with(Role::Scores).map(|it| (it, Content::Scores))
    } else {
        // Open Images gives a word that people ruled out a confidence of 0.
        let confirmed = with(Role::Scores).filter(|it| it.is_flags() && !it.has_lists);
        let rejected = with(Role::Rejected).map(|it| (it, Content::Verdict { rejects: true }));
        rejected.or(confirmed.map(|it| (it, Content::Verdict { rejects: false })))
    };
    readings.extend(qualifier.map(|(column, content)| Reading { column: column.at, content }));
    Ok(readings)
}
