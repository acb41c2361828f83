//! Reads listed images from wherever they are, and checks that they are still what was listed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use object_store::ObjectStore;

use super::{bucket, local, shard};
use crate::{Entry, Locator, Stamp, Version, Volume};

/// Larger files are refused before they are read.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
const HEAD_BYTES: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("no such file")]
    Missing,
    #[error("the file changed after it was listed")]
    Changed,
    #[error("permission denied")]
    Denied,
    #[error("the file is {} MiB, and the limit is {} MiB", .size.div_ceil(1 << 20), MAX_FILE_BYTES >> 20)]
    TooLarge { size: u64 },
    /// An I/O error, the network or a time-out: never the image's fault.
    #[error("{0}")]
    Outage(String),
}

type OpenBucket = dyn Fn(&str) -> Result<Arc<dyn ObjectStore>, String> + Send + Sync;

/// The local file system and any number of buckets. Clones share their clients.
#[derive(Clone)]
pub struct Volumes {
    open_bucket: Arc<OpenBucket>,
    clients: Arc<Mutex<HashMap<String, Arc<dyn ObjectStore>>>>,
    shards: Arc<shard::IndexCache>,
}

impl Volumes {
    /// `open_bucket` is called once for each bucket, when it is first needed.
    pub fn new(
        open_bucket: impl Fn(&str) -> Result<Arc<dyn ObjectStore>, String> + Send + Sync + 'static,
    ) -> Self {
        Self { open_bucket: Arc::new(open_bucket), clients: Arc::default(), shards: Arc::default() }
    }

    /// Where an image is now, and its version. A path that runs through a tar (`a.tar/b.jpg`) finds the member.
    pub async fn stat(&self, locator: &Locator) -> Result<(Locator, Version), ReadError> {
        let (shard, member) = match &locator.member {
            Some(member) => (locator.path.clone(), member.name.clone()),
            None => match self.stat_file(locator).await {
                Err(ReadError::Missing) => shard::split(&locator.path).ok_or(ReadError::Missing)?,
                found => return found.map(|version| (locator.clone(), version)),
            },
        };
        let locator = Locator::file(locator.volume.clone(), shard);
        let shard = Entry { name: locator.path.clone(), version: self.stat_file(&locator).await?, locator };
        let volumes = self.clone();
        let entry = blocking(move || volumes.shards.find(&volumes, &shard, &member)).await?;
        Ok((entry.locator, entry.version))
    }

    /// All of an image's bytes, in the version that was listed.
    pub async fn read(&self, entry: &Entry) -> Result<Bytes, ReadError> {
        match entry.version.size {
            size if size > MAX_FILE_BYTES => Err(ReadError::TooLarge { size }),
            size => self.read_start(entry, size).await,
        }
    }

    /// Enough of a file's first bytes to tell what it is, whatever its size.
    pub async fn head(&self, entry: &Entry) -> Result<Bytes, ReadError> {
        self.read_start(entry, entry.version.size.min(HEAD_BYTES)).await
    }

    async fn read_start(&self, entry: &Entry, length: u64) -> Result<Bytes, ReadError> {
        let start = entry.locator.member.as_ref().map_or(0, |member| member.offset);
        let range = start..start.saturating_add(length);
        match entry.locator.volume {
            Volume::Local => {
                let entry = entry.clone();
                blocking(move || local::read(&entry, range)).await.map(Bytes::from)
            }
            Volume::S3 { .. } => bucket::read(self, entry, range).await,
            Volume::Store => Err(ReadError::Missing),
        }
    }

    pub(super) async fn stat_file(&self, file: &Locator) -> Result<Version, ReadError> {
        match file.volume {
            Volume::Local => {
                let path = file.path.clone();
                blocking(move || local::stat(&path)).await
            }
            Volume::S3 { .. } => bucket::stat(self, file).await,
            Volume::Store => Err(ReadError::Missing),
        }
    }

    pub(super) fn client(&self, volume: &Volume) -> Result<Arc<dyn ObjectStore>, ReadError> {
        let Volume::S3 { bucket } = volume else { unreachable!("local files are read through std::fs") };
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if !clients.contains_key(bucket) {
            clients.insert(bucket.clone(), (self.open_bucket)(bucket).map_err(ReadError::Outage)?);
        }
        Ok(clients[bucket].clone())
    }
}

impl Entry {
    /// Whether the file or shard that is there now is the one that was listed.
    pub(super) fn is_still(&self, now: &Version) -> bool {
        let same_stamp = match (&self.version.stamp, &now.stamp) {
            // Some servers quote a tag in a header but not in a listing.
            (Stamp::ETag(listed), Stamp::ETag(now)) => listed.trim_matches('"') == now.trim_matches('"'),
            (listed, now) => listed == now,
        };
        same_stamp && (self.locator.member.is_some() || self.version.size == now.size)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ReadError> + Send + 'static,
) -> Result<T, ReadError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| ReadError::Outage(error.to_string()))?
}
