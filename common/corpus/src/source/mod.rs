//! Where images come from: files, folders, S3 prefixes, lists of paths and tar shards.
//!
//! A [`Source`] is what the user named, a [`Listing`] yields its entries in order, and [`Volumes`] reads them.

mod braces;
mod bucket;
mod filter;
pub mod kind;
mod listing;
mod local;
mod path_list;
mod shard;
mod sorter;
#[cfg(test)]
mod tests;
mod volumes;
mod walk;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

pub use filter::Filter;
pub use kind::{Kind, SkipKind, Skipped};
pub use listing::Listing;
pub use volumes::{MAX_FILE_BYTES, ReadError, Volumes};

use crate::{Locator, Name, Volume};

/// Why a source cannot be listed. Each stops a run.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("{0} does not exist")]
    Missing(String),
    #[error("{place}: {problem}")]
    Invalid { place: String, problem: String },
    #[error("cannot list {place}: {cause}")]
    Unreadable { place: String, cause: String },
}

impl SourceError {
    fn invalid(place: impl ToString, problem: impl ToString) -> Self {
        Self::Invalid { place: place.to_string(), problem: problem.to_string() }
    }

    fn unreadable(place: impl ToString, cause: impl ToString) -> Self {
        Self::Unreadable { place: place.to_string(), cause: cause.to_string() }
    }

    fn reading(place: impl ToString, error: impl Into<ReadError>) -> Self {
        match error.into() {
            ReadError::Missing => Self::Missing(place.to_string()),
            other => Self::unreadable(place, other),
        }
    }

    fn compressed(place: impl ToString) -> Self {
        Self::invalid(place, "a compressed tar cannot be read in place; decompress it to a plain .tar first")
    }
}

type Result<T, E = SourceError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Shape {
    /// One image or one tar.
    File,
    /// A folder or a prefix, searched recursively.
    Tree,
    /// A local file of paths.
    List,
    /// The tars that a pattern with brace ranges names under the root.
    Shards(String),
}

/// The images that a user named.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// Where the images are, which for a list need not be where the list is.
    volume: Volume,
    root: Name,
    shape: Shape,
    filter: Filter,
}

impl Source {
    /// Reads an `IMAGES` argument. A local one must exist; [`Source::reachable`] checks one on S3.
    pub fn resolve(images: &OsStr, filter: Filter) -> Result<Self> {
        filter.compile()?;
        let given = Name(images.as_bytes().to_vec());
        let (volume, root, shape) = match bucket::parse_address(&given)? {
            Some((volume, key)) => {
                let (root, shape) = shape_on_s3(&given, key)?;
                (volume, root, shape)
            }
            None => match shape_on_disk(&given)? {
                (root, Shape::List) => (path_list::volume(&root)?, root, Shape::List),
                (root, shape) => (Volume::Local, root, shape),
            },
        };
        Ok(Self { volume, root, shape, filter })
    }

    pub fn volume(&self) -> &Volume {
        &self.volume
    }

    /// A short name for the source: that of its folder or file.
    pub fn label(&self) -> String {
        match (self.root.split_last().1, &self.volume) {
            (b"", Volume::S3 { bucket }) => bucket.clone(),
            (b"", _) => "root".to_owned(),
            (last, _) => String::from_utf8_lossy(last).into_owned(),
        }
    }

    /// Whether the root is there at all, which tells a deleted image from an unmounted disk.
    pub async fn reachable(&self, volumes: &Volumes) -> Result<()> {
        let root = self.root();
        let found = match (&root.volume, &self.shape) {
            (Volume::Local, _) => {
                tokio::fs::metadata(root.path.as_path()).await.map(drop).map_err(Into::into)
            }
            (_, Shape::File) => volumes.stat(&root).await.map(drop),
            _ => bucket::prefix_exists(volumes, &root).await,
        };
        found.map_err(|error| SourceError::reading(self, error))
    }

    /// Starts listing, on a blocking thread of the current tokio runtime.
    pub fn list(&self, volumes: &Volumes) -> Listing {
        Listing::start(self.clone(), volumes.clone())
    }

    fn root(&self) -> Locator {
        let volume = if self.shape == Shape::List { Volume::Local } else { self.volume.clone() };
        Locator::file(volume, self.root.clone())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut root = self.root();
        if let Shape::Shards(pattern) = &self.shape {
            root.path = root.path.join(pattern.as_bytes());
        }
        root.fmt(f)
    }
}

fn shape_on_s3(given: &Name, key: Name) -> Result<(Name, Shape)> {
    if let Some((root, pattern)) = braces::split(&key)? {
        return Ok((root, Shape::Shards(pattern)));
    }
    if kind::is_compressed_shard(given) {
        return Err(SourceError::compressed(given));
    }
    if kind::is_path_list(given) {
        return Err(SourceError::invalid(
            given,
            "a list must be a local file; its lines may be s3:// addresses",
        ));
    }
    let is_object = !key.0.is_empty() && (kind::is_shard(given) || kind::by_name(given) == Kind::Image);
    Ok((key, if is_object { Shape::File } else { Shape::Tree }))
}

fn shape_on_disk(given: &Name) -> Result<(Name, Shape)> {
    let failed = |error: io::Error| SourceError::reading(given, error);
    let canonical = |folder: &[u8]| {
        let folder = if folder.is_empty() { Path::new(".") } else { Path::new(OsStr::from_bytes(folder)) };
        fs::canonicalize(folder).map(Name::from_path).map_err(failed)
    };
    let metadata = match fs::metadata(given.as_path()) {
        Ok(metadata) => metadata,
        Err(error) => {
            let (root, pattern) = braces::split(given)?.ok_or_else(|| failed(error))?;
            return Ok((canonical(&root.0)?, Shape::Shards(pattern)));
        }
    };
    if metadata.is_dir() {
        return Ok((canonical(&given.0)?, Shape::Tree));
    }
    if !metadata.is_file() {
        return Err(SourceError::invalid(
            given,
            "not a file or a folder; save a list of paths to a .txt file",
        ));
    }
    if kind::is_compressed_shard(given) {
        return Err(SourceError::compressed(given));
    }
    // A link to a file keeps its own name: its target may be a blob named by a hash.
    let (folder, file) = given.split_last();
    Ok((canonical(folder)?.join(file), if kind::is_path_list(given) { Shape::List } else { Shape::File }))
}
