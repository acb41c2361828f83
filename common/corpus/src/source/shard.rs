//! Tar shards, read in place: an index of where each member's bytes are. Everything here blocks.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, Bytes};
use tokio::runtime::Handle;

use super::{ReadError, Result, SourceError, Volumes, bucket, kind, local};
use crate::{Entry, Locator, Member, Name, Version, Volume};

const CACHED_MEMBERS: usize = 1 << 20;
/// gzip, bzip2, xz and zstd.
const COMPRESSION_MAGIC: &[&[u8]] = &[b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"];

/// Splits `folder/a.tar/b.jpg` into the shard and the member.
pub(super) fn split(path: &Name) -> Option<(Name, Name)> {
    let slash = path.0.windows(5).position(|window| window.eq_ignore_ascii_case(b".tar/"))? + 4;
    Some((Name(path.0[..slash].to_vec()), Name(path.0[slash + 1..].to_vec())))
}

fn member_entry(shard: &Entry, member: Member, size: u64) -> Entry {
    Entry {
        name: shard.name.join(&member.name.0),
        locator: Locator { member: Some(member), ..shard.locator.clone() },
        version: Version { size, stamp: shard.version.stamp.clone() },
    }
}

/// Visits the shard's regular files that are not hidden, in the order of the archive.
pub(super) fn members(
    volumes: &Volumes,
    shard: &Entry,
    mut visit: impl FnMut(Entry) -> Result<()>,
) -> Result<()> {
    let place = &shard.locator;
    let visit = |member, size| visit(member_entry(shard, member, size));
    match place.volume {
        Volume::Local => {
            let file = local::open(&place.path).map_err(|error| SourceError::reading(place, error))?;
            scan(BufReader::with_capacity(1024, file), shard, visit)
        }
        _ => scan(RemoteFile { volumes, shard, position: 0, ahead: Bytes::new() }, shard, visit),
    }
}

fn scan(
    mut file: impl Read + Seek,
    shard: &Entry,
    mut visit: impl FnMut(Member, u64) -> Result<()>,
) -> Result<()> {
    let place = &shard.locator;
    let damaged =
        || SourceError::invalid(place, "not a tar, or a damaged or unfinished one; mend or exclude it");
    // The tar crate's own messages quote raw header bytes.
    let failed = |error: io::Error| match error.downcast::<ReadError>() {
        Ok(error) => SourceError::unreadable(place, error),
        Err(error) if error.raw_os_error().is_some_and(|code| code != libc::EINVAL) => {
            SourceError::unreadable(place, error)
        }
        Err(_) => damaged(),
    };
    let mut magic = Vec::new();
    file.by_ref().take(8).read_to_end(&mut magic).and_then(|_| file.rewind()).map_err(failed)?;
    if COMPRESSION_MAGIC.iter().any(|prefix| magic.starts_with(prefix)) {
        return Err(SourceError::compressed(place));
    }
    for member in tar::Archive::new(file).entries_with_seek().map_err(failed)? {
        let member = member.map_err(failed)?;
        let kind = member.header().entry_type();
        if !kind.is_file() && !kind.is_contiguous() {
            continue;
        }
        let (offset, size) = (member.raw_file_position(), member.size());
        if offset.saturating_add(size) > shard.version.size {
            return Err(damaged());
        }
        // `..` counts as hidden, so no member's name leads out of its shard.
        let path = Name(member.path_bytes().into_owned());
        let parts: Vec<_> = path.components().collect();
        if !parts.is_empty() && !parts.iter().any(|part| kind::is_hidden(part)) {
            visit(Member { name: Name(parts.join(&b'/')), offset }, size)?;
        }
    }
    Ok(())
}

/// Reads an object ahead in large pieces: members are small, and a request for each header would be slower.
struct RemoteFile<'a> {
    volumes: &'a Volumes,
    shard: &'a Entry,
    position: u64,
    ahead: Bytes,
}

impl Read for RemoteFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.shard.version.size;
        if self.ahead.is_empty() && self.position < size {
            let length = if self.position == 0 { 512 } else { bucket::PIECE_BYTES };
            let read =
                bucket::read(self.volumes, self.shard, self.position..size.min(self.position + length));
            self.ahead = Handle::current().block_on(read).map_err(io::Error::other)?;
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for RemoteFile<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(target) => Some(target),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
            SeekFrom::End(by) => self.shard.version.size.checked_add_signed(by),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        let skipped = target.checked_sub(self.position).unwrap_or(u64::MAX);
        self.ahead.advance(skipped.min(self.ahead.len() as u64) as usize);
        self.position = target;
        Ok(target)
    }
}

/// Each member's offset and size.
type Index = HashMap<Name, (u64, u64)>;
type Slot = Arc<Mutex<Option<Index>>>;

/// Lets a label file name every member of a shard for the price of one scan.
#[derive(Default)]
pub(super) struct IndexCache {
    slots: Mutex<HashMap<Entry, Slot>>,
    members: AtomicUsize,
}

impl IndexCache {
    pub fn find(&self, volumes: &Volumes, shard: &Entry, name: &Name) -> Result<Entry, ReadError> {
        let slot = self.slot(shard);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if slot.is_none() {
            let mut index = Index::new();
            let scanned = members(volumes, shard, |entry| {
                index.extend(
                    entry.locator.member.map(|member| (member.name, (member.offset, entry.version.size))),
                );
                Ok(())
            });
            scanned.map_err(|error| ReadError::Outage(error.to_string()))?;
            self.members.fetch_add(index.len(), Ordering::Relaxed);
            *slot = Some(index);
        }
        let &(offset, size) = slot.as_ref().and_then(|index| index.get(name)).ok_or(ReadError::Missing)?;
        Ok(member_entry(shard, Member { name: name.clone(), offset }, size))
    }

    fn slot(&self, shard: &Entry) -> Slot {
        let mut slots = self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        if !slots.contains_key(shard) && self.members.load(Ordering::Relaxed) > CACHED_MEMBERS {
            slots.clear();
            self.members.store(0, Ordering::Relaxed);
        }
        slots.entry(shard.clone()).or_default().clone()
    }
}
