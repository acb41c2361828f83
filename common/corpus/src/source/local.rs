//! Blocking reads of local files.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use super::ReadError;
use crate::{Entry, Name, Stamp, Version};

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Self::Missing,
            // A path with a NUL in it, and a link that leads to itself.
            ErrorKind::InvalidInput if error.raw_os_error().is_none() => Self::Missing,
            _ if error.raw_os_error() == Some(libc::ELOOP) => Self::Missing,
            ErrorKind::PermissionDenied => Self::Denied,
            _ => Self::Outage(error.to_string()),
        }
    }
}

pub(super) fn version(metadata: &Metadata) -> Version {
    let stamp = Stamp::Modified { seconds: metadata.mtime(), nanos: metadata.mtime_nsec() as u32 };
    Version { size: metadata.len(), stamp }
}

pub(super) fn stat(path: &Name) -> Result<Version, ReadError> {
    let metadata = fs::metadata(path.as_path())?;
    if metadata.is_file() { Ok(version(&metadata)) } else { Err(ReadError::Missing) }
}

/// Opens without waiting, in case a FIFO has taken the file's place.
pub(super) fn open(path: &Name) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path.as_path())
}

pub(super) fn read(entry: &Entry, range: Range<u64>) -> Result<Vec<u8>, ReadError> {
    let mut file = open(&entry.locator.path)?;
    let check = |metadata: Metadata| {
        let same = metadata.is_file() && entry.is_still(&version(&metadata));
        if same { Ok(()) } else { Err(ReadError::Changed) }
    };
    check(file.metadata()?)?;
    let length = range.end - range.start;
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.by_ref().take(length).read_to_end(&mut bytes)?;
    check(file.metadata()?)?;
    if bytes.len() as u64 == length { Ok(bytes) } else { Err(ReadError::Changed) }
}
