//! Create-only keys in a folder or a bucket, with retries.

mod cache;
pub mod keys;
mod log;
mod open;

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use object_store::path::Path;
use object_store::{Error as Raw, ObjectStore, ObjectStoreExt, PutMode};
use tokio::time::Instant;

use self::cache::Cache;
pub use self::log::Log;
use crate::clock::Backoff;
use crate::error::with_causes;
use crate::object::{self, Header};
use crate::{Error, Id, Ref, Result, Stored, metrics};

/// Enough for the header of nearly every object.
const HEADER_GUESS: u64 = 8192;

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn ObjectStore>,
    address: Arc<str>,
    /// How long a failing request is retried.
    patience: Duration,
    cache: Arc<Cache>,
}

impl Store {
    pub fn new(backend: Arc<dyn ObjectStore>, address: &str, patience: Duration, cache_bytes: usize) -> Self {
        Self { backend, address: address.into(), patience, cache: Arc::new(Cache::new(cache_bytes)) }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// The same store, giving up on a request after `patience` at the latest.
    pub fn impatient(&self, patience: Duration) -> Self {
        Self { patience: patience.min(self.patience), ..self.clone() }
    }

    pub async fn get<T: Stored>(&self, object: Ref<T>) -> Result<Arc<T>> {
        self.prepared(object, Ok).await
    }

    /// Caches what `prepare` makes of an object, such as packed weights, in place of the object.
    /// One `P` must always be made from a `T` in the same way.
    pub async fn prepared<T: Stored, P: Send + Sync + 'static>(
        &self,
        object: Ref<T>,
        prepare: impl FnOnce(T) -> Result<P> + Send + 'static,
    ) -> Result<Arc<P>> {
        let store = self.clone();
        let load = async move {
            let key = keys::object(object.id());
            let bytes = store.read(&key).await?.ok_or_else(|| Error::Damaged { key: key.clone() })?;
            let size = bytes.len();
            let open = move || {
                let value = object::decode(&key, &bytes)?;
                drop(bytes);
                prepare(value)
            };
            Ok((off_runtime_if_large(size, open).await?, size * T::EXPANSION))
        };
        self.cache.get_or_load(object.id(), load).await
    }

    /// Reads and decodes any key, uncached.
    pub async fn load<T: Stored>(&self, key: &str) -> Result<Option<T>> {
        self.read(key).await?.map(|bytes| object::decode(key, &bytes)).transpose()
    }

    pub async fn read(&self, key: &str) -> Result<Option<Bytes>> {
        let path = &Path::from(key);
        let found = self.retry(|| async move {
            let Some(object) = absent_as_none(self.backend.get(path).await)? else { return Ok(None) };
            // An oversized object reads as empty, which no decoder accepts.
            let fits = object.meta.size <= object::MAX_BYTES as u64;
            Ok(Some(if fits { object.bytes().await? } else { Bytes::new() }))
        });
        found.await
    }

    /// What the object at `key` refers to, read from its header alone.
    pub async fn links(&self, key: &str) -> Result<Option<Vec<Id>>> {
        let path = &Path::from(key);
        let start = |length| {
            self.retry(move || async move { absent_as_none(self.backend.get_range(path, 0..length).await) })
        };
        // No range of an empty object can be asked for.
        let mut bytes = match self.size(key).await? {
            None => return Ok(None),
            Some(0) => Bytes::new(),
            Some(_) => start(HEADER_GUESS).await?.unwrap_or_default(),
        };
        if let Some(size) =
            Header::size(&bytes).filter(|size| (bytes.len() + 1..object::MAX_BYTES).contains(size))
        {
            bytes = start(size as u64).await?.unwrap_or_default();
        }
        Ok(Some(Header::parse(&bytes).ok_or_else(|| Error::Damaged { key: key.to_owned() })?.links))
    }

    pub async fn size(&self, key: &str) -> Result<Option<u64>> {
        let path = &Path::from(key);
        Ok(self
            .retry(|| async move { absent_as_none(self.backend.head(path).await) })
            .await?
            .map(|meta| meta.size))
    }

    pub async fn exists(&self, key: &str) -> Result<bool> {
        Ok(self.size(key).await?.is_some())
    }

    /// False if the key was taken, perhaps by an earlier try of this same write.
    pub async fn create(&self, key: &str, bytes: Bytes) -> Result<bool> {
        let (path, bytes) = (&Path::from(key), &bytes);
        let created = self.retry(|| async move {
            match self.backend.put_opts(path, bytes.clone().into(), PutMode::Create.into()).await {
                // S3 also says so of a rival write that is still in flight, and may yet fail.
                Err(Raw::AlreadyExists { .. }) => match absent_as_none(self.backend.head(path).await)? {
                    Some(_) => Ok(false),
                    None => Err(Raw::Generic { store: "S3", source: "another write is in flight".into() }),
                },
                other => other.map(|_| true),
            }
        });
        created.await
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let path = &Path::from(key);
        self.retry(|| async move { absent_as_none(self.backend.delete(path).await) }).await.map(drop)
    }

    /// Every key under `folder` with its size, in no order.
    pub fn list(&self, folder: &str) -> impl Stream<Item = Result<(String, u64)>> + Send + use<> {
        let store = self.clone();
        self.backend.list(Some(&Path::from(folder))).map(move |found| match found {
            Ok(meta) => Ok((meta.location.into(), meta.size)),
            Err(error) => Err(store.outage(&error)),
        })
    }

    /// The keys of the folders directly inside `folder`, sorted.
    pub async fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let path = &Path::from(folder);
        let listing = self.retry(|| self.backend.list_with_delimiter(Some(path))).await?;
        let mut folders: Vec<String> = listing.common_prefixes.into_iter().map(String::from).collect();
        folders.sort();
        Ok(folders)
    }

    async fn retry<T, F: Future<Output = Result<T, Raw>>>(&self, request: impl Fn() -> F) -> Result<T> {
        let (give_up, mut backoff) = (Instant::now() + self.patience, Backoff::reconnecting());
        loop {
            match request().await {
                Ok(value) => return Ok(value),
                Err(error @ Raw::Generic { .. }) if Instant::now() < give_up => {
                    metrics::STORE_RETRIES.inc();
                    tracing::debug!(%error, "retrying a request to the store");
                    backoff.wait().await;
                }
                Err(error) => return Err(self.outage(&error)),
            }
        }
    }

    fn outage(&self, error: &Raw) -> Error {
        let cause = match error {
            // The server's answer may quote the key id and the session token.
            Raw::PermissionDenied { .. } | Raw::Unauthenticated { .. } => {
                "access was denied; check the credentials and their permissions".to_owned()
            }
            Raw::NotFound { .. } => "it does not exist; create the bucket first".to_owned(),
            other => crate::s3::without_response(&with_causes(other)).to_owned(),
        };
        Error::Outage(format!("cannot use the store {}: {cause}", self.address))
    }
}

fn absent_as_none<T>(result: Result<T, Raw>) -> Result<Option<T>, Raw> {
    match result {
        Err(Raw::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// The broker's heartbeats share the runtime, so nothing long may run on it.
pub(crate) async fn off_runtime_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes < 1 << 16 {
        work()
    } else {
        tokio::task::spawn_blocking(work).await.map_err(Error::permanent)?
    }
}
