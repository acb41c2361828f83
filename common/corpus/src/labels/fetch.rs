//! Blocking reads of many small files, wherever they are.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Mutex;

use tokio::runtime::Handle;

use crate::source::{ReadError, Volumes};
use crate::xmp::{self, Keywords};
use crate::{Entry, Locator, Member, Name, Stamp, Version, Volume};

/// Enough to hide the latency of a NAS or of S3.
const THREADS: usize = 16;
const PIECE: u64 = 64 << 20;

#[derive(Clone)]
pub(crate) struct Fetcher {
    pub volumes: Volumes,
    pub runtime: Handle,
}

impl Fetcher {
    pub fn new(volumes: &Volumes) -> Self {
        Self { volumes: volumes.clone(), runtime: Handle::current() }
    }

    /// The file or tar member at `locator`, as an entry that has no name yet.
    pub fn find(&self, locator: &Locator) -> Result<Option<Entry>, ReadError> {
        let in_shard = locator.member.is_some() || memchr::memmem::find(&locator.path.0, b".tar/").is_some();
        let found = if locator.volume == Volume::Local && !in_shard {
            // A hop to another thread for each of two million rows would cost more than the work.
            fs::metadata(locator.path.as_path()).map_err(ReadError::from).and_then(|file| {
                let stamp = Stamp::Modified { seconds: file.mtime(), nanos: file.mtime_nsec() as u32 };
                let version = file.is_file().then_some(Version { size: file.len(), stamp });
                Ok((locator.clone(), version.ok_or(ReadError::Missing)?))
            })
        } else if locator.path.0.is_empty() {
            Err(ReadError::Missing)
        } else {
            self.runtime.block_on(self.volumes.stat(locator))
        };
        match found {
            Ok((locator, version)) => Ok(Some(Entry { name: Name::default(), locator, version })),
            Err(ReadError::Missing) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn read(&self, entry: &Entry, range: Range<u64>) -> Result<Vec<u8>, ReadError> {
        let base = entry.locator.member.as_ref().map_or(0, |member| member.offset);
        let mut bytes = vec![0; (range.end - range.start) as usize];
        if entry.locator.volume == Volume::Local {
            File::open(entry.locator.path.as_path())?.read_exact_at(&mut bytes, base + range.start)?;
            return Ok(bytes);
        }
        // A range of an object is read like a member of a tar.
        let mut part = entry.clone();
        for (piece, offset) in
            bytes.chunks_mut(PIECE as usize).zip((base + range.start..).step_by(PIECE as usize))
        {
            part.locator.member = Some(Member { name: Name::default(), offset });
            part.version.size = piece.len() as u64;
            let read = self.runtime.block_on(self.volumes.read(&part))?;
            piece.copy_from_slice(read.get(..piece.len()).ok_or(ReadError::Changed)?);
        }
        Ok(bytes)
    }

    pub fn embedded_keywords(&self, image: &Entry) -> io::Result<Keywords> {
        let failed = |error| match error {
            ReadError::Denied => io::ErrorKind::PermissionDenied.into(),
            other => io::Error::other(other),
        };
        xmp::embedded(image.version.size, |range| self.read(image, range).map_err(failed))
    }
}

/// Maps `items` on several threads, in order. The first error stops them all.
pub(crate) fn in_parallel<I: Sync, T: Send, E: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let batch = items.len().div_ceil(4 * THREADS).clamp(1, 1024);
    let mut done: Vec<_> = items.chunks(batch).map(|_| Ok(Vec::new())).collect();
    let queue = Mutex::new(items.chunks(batch).zip(&mut done));
    let next = || queue.lock().ok()?.next();
    std::thread::scope(|scope| {
        for _ in 0..THREADS.min(items.len()) {
            scope.spawn(|| {
                while let Some((batch, results)) = next() {
                    *results = batch.iter().map(&work).collect();
                    while results.is_err() && next().is_some() {}
                }
            });
        }
    });
    let mut all = Vec::with_capacity(items.len());
    for results in done {
        all.extend(results?);
    }
    Ok(all)
}
