//! Writes tags in the formats that people's tools read: whole or not at all, and never over a person's work.
//!
//! ```text
//! let destination = Destination::resolve(out, format, stdout_is_terminal, &source)?;
//! destination.check(&settings).await?;
//! let mut writer = Writer::open(&destination, &settings, &volumes).await?;
//! writer.write(&rows).await?;           // any number of times, in name order
//! let staged = writer.stage().await?;   // slow; dropping it, or the writer, leaves nothing behind
//! let report = staged.commit().await?;  // quick
//! ```

mod destination;
mod encode;
mod files;
mod format;
mod parquet;
mod plan;
mod receipts;
mod recognise;
mod sidecars;
mod site;
mod spool;
#[cfg(test)]
mod tests;
mod writer;

use std::fmt;
use std::sync::Arc;

use object_store::ObjectStore;
use serde::{Deserialize, Serialize};

pub use destination::Destination;
pub(crate) use files::Manifest;
pub use format::Format;
pub(crate) use receipts::Receipts;
pub(crate) use recognise::is_export;
pub use writer::{Staged, Writer};

use crate::labels::text::printable;
use crate::{Locator, Name};

/// One image's row.
#[derive(Clone, Debug, PartialEq)]
pub struct Tagged {
    pub name: Name,
    pub locator: Locator,
    /// Best first.
    pub tags: Vec<Tag>,
    /// Set only when [`Settings::changes`] is.
    pub change: Option<Change>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tag {
    pub word: String,
    pub score: f32,
    /// Broadest first. Only XMP keeps them.
    pub parents: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Added,
    Changed,
    Deleted,
}

impl Change {
    fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Deleted => "deleted",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The client for [`Destination::bucket`], which must be given if there is one.
    pub bucket: Option<Arc<dyn ObjectStore>>,
    /// The [`Staged::digest`] of recent exports to this destination. Given any, a file that matches none has
    /// been edited, and is kept. Given none, a file is replaced if it is laid out exactly as exports are.
    pub digests: Vec<String>,
    /// `--force`: replace a file or parts that are not an export's. Sidecars are never forced.
    pub force: bool,
    /// The rows are a run's changes alone, and each says which.
    pub changes: bool,
    /// `--remove`: take machine tags out of these images' sidecars.
    pub remove: bool,
    /// `--xmp-stem`: name XMP sidecars `a.xmp`, as Adobe and Capture One do, not `a.jpg.xmp`.
    pub xmp_stem: bool,
}

/// What a committed export did. `Display` gives a line or a few for the closing summary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub rows: u64,
    /// These four count sidecars.
    pub written: u64,
    pub unchanged: u64,
    pub removed: u64,
    pub left_alone: u64,
    /// The first sidecars left alone, each with the reason.
    pub reasons: Vec<String>,
}

impl Report {
    fn leave(&mut self, sidecar: &Name, reason: impl fmt::Display) {
        self.left_alone += 1;
        if self.reasons.len() < 10 {
            self.reasons.push(printable(&format!("{sidecar}: {reason}")).into_owned());
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, written, unchanged, removed, left_alone, reasons } = self;
        if written + unchanged + removed + left_alone == 0 {
            return write!(f, "{rows} row{}", if *rows == 1 { "" } else { "s" });
        }
        write!(f, "{written} written, {unchanged} unchanged, {removed} removed, {left_alone} left alone")?;
        reasons.iter().try_for_each(|reason| write!(f, "\n  {reason}"))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The arguments are wrong, whatever is on the disk.
    #[error("{0}")]
    Usage(String),
    #[error(
        "{0} is not an export of tagmill's, or has been edited since; choose another place, or add --force"
    )]
    NotOurs(String),
    #[error("cannot write {place}: {cause}")]
    Io { place: String, cause: std::io::Error },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    fn writing(place: impl fmt::Display) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Io { place: printable(&place.to_string()).into_owned(), cause }
    }
}

/// Runs file and network work off the runtime's threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::writing("the output")(error.into()))?
}
