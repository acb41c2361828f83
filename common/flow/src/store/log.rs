//! Whatever changes is a log of create-only entries numbered from 1. The loser of a race rereads.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, Result, Store, Stored, object};

pub struct Log<T> {
    store: Store,
    folder: String,
    /// An entry known to exist, where the search for the last one starts.
    known: AtomicU64,
    tolerant: bool,
    entries: PhantomData<fn() -> T>,
}

impl<T: Stored> Log<T> {
    pub fn new(store: &Store, folder: String) -> Self {
        Self { store: store.clone(), folder, known: AtomicU64::new(0), tolerant: false, entries: PhantomData }
    }

    /// Reads past damaged entries, for a log whose loss costs only repeated work.
    pub fn tolerant(self) -> Self {
        Self { tolerant: true, ..self }
    }

    pub fn key(&self, number: u64) -> String {
        format!("{}/{number:010}", self.folder)
    }

    /// The last entry's number, or 0. Entries have no gaps, so it is found by galloping, with no listing.
    pub async fn last_number(&self) -> Result<u64> {
        let (mut present, mut step) = (self.known.load(Relaxed), 1);
        while self.store.exists(&self.key(present + step)).await? {
            present += step;
            step *= 2;
        }
        while step > 1 {
            step /= 2;
            if self.store.exists(&self.key(present + step)).await? {
                present += step;
            }
        }
        Ok(self.known.fetch_max(present, Relaxed).max(present))
    }

    pub async fn entry(&self, number: u64) -> Result<Option<T>> {
        match self.store.load(&self.key(number)).await {
            Err(error @ Error::Damaged { .. }) if self.tolerant => {
                tracing::warn!("{error}; reading past it");
                Ok(None)
            }
            other => other,
        }
    }

    pub async fn latest(&self) -> Result<Option<T>> {
        Ok(self.head().await?.1)
    }

    /// The last entry's number, and the last readable entry.
    pub async fn head(&self) -> Result<(u64, Option<T>)> {
        let last = self.last_number().await?;
        for number in (1..=last).rev() {
            if let Some(entry) = self.entry(number).await? {
                return Ok((last, Some(entry)));
            }
        }
        Ok((last, None))
    }

    /// Writes the entry after number `last`; false if another writer got there first.
    pub async fn append(&self, last: u64, entry: &T) -> Result<bool> {
        let (key, bytes) = (self.key(last + 1), object::encode(entry)?.bytes);
        let won =
            self.store.create(&key, bytes.clone()).await? || self.store.read(&key).await? == Some(bytes);
        self.known.fetch_max(last + 1, Relaxed);
        Ok(won)
    }

    /// Appends an entry that does not depend on those before it.
    pub async fn push(&self, entry: &T) -> Result<()> {
        let mut last = self.known.load(Relaxed);
        while !self.append(last, entry).await? {
            last = self.last_number().await?;
        }
        Ok(())
    }

    /// Appends what `change` makes of the latest entry, unless that is `None`, and returns it.
    pub async fn update(&self, mut change: impl FnMut(Option<T>) -> Option<T>) -> Result<Option<T>> {
        loop {
            let (last, latest) = self.head().await?;
            let Some(next) = change(latest) else { return Ok(None) };
            if self.append(last, &next).await? {
                return Ok(Some(next));
            }
        }
    }

    /// Removes a log that nobody will write to again, last entry first so that it never has a gap.
    pub async fn erase(self) -> Result<()> {
        for number in (1..=self.last_number().await?).rev() {
            self.store.delete(&self.key(number)).await?;
        }
        Ok(())
    }
}
