//! Where `-o` and `--format` send an export.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::Files;
use super::site::Site;
use super::{Error, Format, Result, Settings, blocking};
use crate::labels::paths;
use crate::source::Source;
use crate::{Locator, Name, Volume};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Place {
    Stdout,
    /// A device or a named pipe, which is written to and never replaced.
    Stream(Name),
    File(Locator),
    /// Numbered parts, or sidecars laid out like the images.
    Folder(Locator),
    /// Sidecars beside the images of this source.
    Beside(Locator),
}

/// A format and an absolute place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Destination {
    pub(super) format: Format,
    pub(super) place: Place,
}

impl Destination {
    /// `terminal` says whether standard output is one.
    pub fn resolve(
        out: Option<&OsStr>,
        format: Option<Format>,
        terminal: bool,
        images: &Source,
    ) -> Result<Self> {
        let Some(out) = out.filter(|out| *out != "-") else {
            let format = format.unwrap_or(if terminal { Format::Table } else { Format::Jsonl });
            return match format {
                Format::Parquet if terminal => usage("Parquet is not for a terminal; add -o tags.parquet"),
                _ if format.is_sidecars() => Ok(Self { format, place: Place::Beside(root_of(images)?) }),
                _ => Ok(Self { format, place: Place::Stdout }),
            };
        };
        let path = Path::new(out);
        let object = paths::on_s3(out.as_bytes());
        let is_address = out.to_string_lossy().contains("://");
        if out.is_empty()
            || is_address && object.as_ref().is_none_or(|it| it.to_string().starts_with("s3:///"))
        {
            return usage("-o takes a path or s3://bucket/key");
        }
        let existing = path.metadata().ok().filter(|_| object.is_none());
        if existing.as_ref().is_some_and(|it| !it.is_dir() && !it.is_file())
            || path.starts_with("/dev/fd")
            || out == "/dev/stdout"
        {
            let stream = std::path::absolute(path).map_err(Error::writing(path.display()))?;
            let place =
                if out == "/dev/stdout" { Place::Stdout } else { Place::Stream(Name::from_path(stream)) };
            return match format.unwrap_or(Format::Jsonl) {
                format if format.is_sidecars() => usage(format!("--format {format} takes a folder for -o")),
                format => Ok(Self { format, place }),
            };
        }

        let locator = match object {
            Some(object) => object,
            None => Locator::file(
                Volume::Local,
                Name::from_path(real(path).map_err(Error::writing(path.display()))?),
            ),
        };
        let extension = path.extension().map(|extension| extension.to_string_lossy().to_ascii_lowercase());
        let implied = extension.as_deref().and_then(|extension| extension.parse::<Format>().ok());
        let is_folder = out.as_bytes().ends_with(b"/")
            || locator.path.0.is_empty()
            || existing.as_ref().map_or_else(
                || format.map_or(extension.is_none(), |format| format.is_sidecars() && implied.is_none()),
                |existing| existing.is_dir(),
            );
        if is_folder {
            return Ok(Self { format: format.unwrap_or(Format::Jsonl), place: Place::Folder(locator) });
        }
        let format = match (format, implied) {
            (Some(format), _) if format.is_sidecars() => {
                return usage(format!(
                    "--format {format} writes a file for each image; leave out -o, or name a folder"
                ));
            }
            (Some(format), Some(implied))
                if format.extension() != implied.extension()
                    && (format, implied) != (Format::Jsonl, Format::Json) =>
            {
                return usage(format!("--format {format} does not go in a .{} file", implied.extension()));
            }
            (Some(format), _) => format,
            (None, Some(implied)) if !implied.is_sidecars() => implied,
            (None, _) => {
                return usage(format!(
                    "the format of {} is not known; end it in .jsonl, .json, .csv, .tsv or .parquet, end a \
                     folder in /, or add --format (txt and xmp write sidecars)",
                    path.display()
                ));
            }
        };
        Ok(Self { format, place: Place::File(locator) })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Whether rows go out as they are written, so that there is nothing to replace or to lock.
    pub fn is_stream(&self) -> bool {
        self.locator().is_none()
    }

    /// The bucket that is written to, whose client [`Settings::bucket`] must hold.
    pub fn bucket(&self) -> Option<&str> {
        match &self.locator()?.volume {
            Volume::Local | Volume::Store => None,
            Volume::S3 { bucket } => Some(bucket),
        }
    }

    pub(super) fn locator(&self) -> Option<&Locator> {
        match &self.place {
            Place::Stdout | Place::Stream(_) => None,
            Place::File(locator) | Place::Folder(locator) | Place::Beside(locator) => Some(locator),
        }
    }

    /// Fails now if the export would: the place cannot be written, or holds what is not ours to replace.
    pub async fn check(&self, settings: &Settings) -> Result<()> {
        if settings.remove && !self.format.is_sidecars() {
            return usage("--remove takes tags out of sidecars; add --format xmp or --format txt");
        }
        let Some(locator) = self.locator().cloned() else { return Ok(()) };
        let (site, destination, settings) = (Site::new(self, settings)?, self.clone(), settings.clone());
        blocking(move || {
            let probe = match &destination.place {
                Place::File(file) => Some(file.path.clone()),
                // A list of paths may name images anywhere.
                Place::Beside(root) if root.volume == Volume::Local && !root.path.as_path().is_dir() => None,
                _ => Some(locator.path.join(b".tagmill-check")),
            };
            if let Some(probe) = probe {
                site.begin(&probe).map_err(Error::writing(&locator))?.discard();
            }
            match destination.format.is_sidecars() {
                true => Ok(()),
                false => Files::new(site, &destination, locator, settings).existing().map(drop),
            }
        })
        .await
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Stdout => f.write_str("standard output"),
            Place::Stream(path) => path.fmt(f),
            Place::File(file) => file.fmt(f),
            Place::Folder(folder) if self.format.is_sidecars() => {
                write!(f, "{} sidecars under {folder}", self.format)
            }
            Place::Folder(folder) => write!(f, "{}/", folder.to_string().trim_end_matches('/')),
            Place::Beside(root) => write!(f, "{} sidecars beside the images of {root}", self.format),
        }
    }
}

fn usage<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Usage(message.into()))
}

fn root_of(images: &Source) -> Result<Locator> {
    let root = Name::from_text(&images.to_string());
    if root.0.ends_with(b".tar") {
        return usage("sidecars cannot go inside a tar; name a folder for them with -o");
    }
    Ok(paths::on_s3(&root.0).unwrap_or(Locator::file(Volume::Local, root)))
}

/// Resolves the links in as much of a path as exists, so that a link is written through and not replaced.
fn real(path: &Path) -> std::io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => _ = real.pop(),
            component => real.push(component),
        }
        let dangling = || Some(real.parent()?.join(real.read_link().ok()?));
        real = real.canonicalize().ok().or_else(dangling).unwrap_or(real);
    }
    Ok(real)
}
