//! Reads what people said about images: label files, sidecars, embedded keywords and class folders.
//!
//! Whatever could be read in two ways is refused, with the line, the value and the fix.

mod cells;
mod columns;
mod delimited;
pub(crate) mod fetch;
mod folder;
mod json;
mod labelled;
mod layout;
mod locate;
mod parquet;
pub(crate) mod paths;
mod predictions;
mod sidecars;
mod table;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod text;

use std::ffi::OsStr;
use std::fmt::Display;
use std::str::FromStr;

pub use labelled::{Labelled, Missing};
pub use predictions::Predictions;

use self::fetch::Fetcher;
use self::labelled::Collector;
use crate::source::{ReadError, SourceError, Volumes};
use crate::{Entry, Locator, Name, TextSource};

const LARGEST_FILE: u64 = 4 << 30;

/// The labelled images that exist.
pub type Reference = Labelled<Entry>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::labels::Error::new(format!($($message)*))) };
}
pub(crate) use bail;

impl Error {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    pub(crate) fn within(self, place: impl Display) -> Self {
        Self(format!("{}: {}", text::printable(&place.to_string()), self.0))
    }

    pub(crate) fn at(self, line: usize) -> Self {
        self.within(format_args!("line {line}"))
    }
}

macro_rules! errors_from {
    ($($cause:ty),*) => { $(impl From<$cause> for Error {
        fn from(cause: $cause) -> Self {
            Self::new(cause)
        }
    })* };
}
errors_from!(std::io::Error, ReadError, SourceError, ::parquet::errors::ParquetError);

/// Answers to what a file or folder leaves open. Messages name each field by the flag given here.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--image-column`: a name, or a number from 1.
    pub image_column: Option<String>,
    /// `--label-column`, which may be repeated.
    pub label_columns: Vec<String>,
    /// `--tag-separator`: what stands between the tags in one cell.
    pub tag_separator: Option<char>,
    /// `--labels-are tags|captions|clicks`.
    pub labels_are: Option<TextSource>,
    /// `--labels-from sidecars|keywords|folders`.
    pub labels_from: Option<Carrier>,
}

/// Where the images of a folder carry their labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// `.txt`, `.caption`, `.cls` and `.json` files.
    Sidecars,
    /// XMP sidecars, and embedded XMP and IPTC.
    Keywords,
    /// The name of each image's folder.
    Folders,
}

impl FromStr for Carrier {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "sidecars" => Ok(Self::Sidecars),
            "keywords" => Ok(Self::Keywords),
            "folders" => Ok(Self::Folders),
            _ => Err("expected sidecars, keywords or folders"),
        }
    }
}

/// Reads `LABELS`, a file or a folder, and finds the images. Fails if most of them are missing.
pub async fn read(
    labels: &OsStr,
    images: Option<&OsStr>,
    options: &Options,
    volumes: &Volumes,
) -> Result<Reference> {
    let (images, options) = (images.map(OsStr::to_owned), options.clone());
    in_background(labels, volumes, move |labels, fetcher| match label_file(labels, fetcher)? {
        Some(file) => {
            let mut collector = Collector::default();
            let rows = read_file(&file, &options, fetcher, &mut collector)?;
            locate::locate(rows, collector, &file.locator, images.as_deref(), fetcher)?.complete()
        }
        None if images.is_some() => bail!("these images carry their own labels; leave out --images"),
        None => folder::read(labels, &options, fetcher)?.complete(),
    })
    .await
}

/// Reads `LABELS` without looking for the images, and keeps the rows that have no label.
pub async fn read_names(labels: &OsStr, options: &Options, volumes: &Volumes) -> Result<Labelled<Name>> {
    let options = options.clone();
    in_background(labels, volumes, move |labels, fetcher| match label_file(labels, fetcher)? {
        Some(file) => {
            let mut collector = Collector::default();
            let rows = read_file(&file, &options, fetcher, &mut collector)?;
            let images = rows.into_iter().map(|row| (paths::portable(&row.name), row.said)).collect();
            Labelled::new(
                images,
                collector,
                Locator { path: paths::parent(&file.locator.path), ..file.locator },
            )
            .complete()
        }
        None => Ok(folder::read(labels, &options, fetcher)?.complete()?.into_names()),
    })
    .await
}

/// Reads tags in any format that exports write to a file or a folder of parts, or a label file.
pub async fn read_predictions(predictions: &OsStr, volumes: &Volumes) -> Result<Predictions> {
    in_background(predictions, volumes, predictions::read).await
}

async fn in_background<T: Send + 'static>(
    given: &OsStr,
    volumes: &Volumes,
    work: impl FnOnce(&OsStr, &Fetcher) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (owned, fetcher) = (given.to_owned(), Fetcher::new(volumes));
    let outcome = tokio::task::spawn_blocking(move || work(&owned, &fetcher)).await;
    outcome.map_err(Error::new).flatten().map_err(|error| error.within(given.display()))
}

/// The label file that `labels` names, unless it names images.
fn label_file(labels: &OsStr, fetcher: &Fetcher) -> Result<Option<Entry>> {
    let locator = paths::address(labels)?;
    let name = locator.path.to_text();
    if paths::is_image_name(&name) || name.to_ascii_lowercase().ends_with(".tar") {
        return Ok(None);
    }
    Ok(fetcher.find(&locator)?)
}

fn read_file(
    file: &Entry,
    options: &Options,
    fetcher: &Fetcher,
    collector: &mut Collector,
) -> Result<Vec<table::Statement>> {
    if file.version.size > LARGEST_FILE {
        bail!("a label file may hold at most {} GiB", LARGEST_FILE >> 30);
    }
    parse(fetcher.read(file, 0..file.version.size)?, options, collector)
}

/// Tells the format by content, since `.csv`, `.txt` and `.json` each stand for several.
fn parse(bytes: Vec<u8>, options: &Options, collector: &mut Collector) -> Result<Vec<table::Statement>> {
    if bytes.starts_with(b"PAR1") {
        return parquet::table(bytes)?.read(options, collector);
    }
    let text = text::decode(&bytes)?;
    let table = if json::is_json(&text) { json::table(&text)? } else { delimited::table(&text)? };
    table.read(options, collector)
}
