//! Rows sorted by name and stored in pages, so that no listing, ledger or result is ever in memory whole.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tagmill_corpus::Name;
use tagmill_flow::{Error, Id, Ref, Result, Scheduler, Store, Stored, keys};

pub const PAGE_ROWS: usize = 4096;

pub trait Keyed: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    const TABLE_KIND: &'static str;
    const PAGE_KIND: &'static str;

    fn key(&self) -> &Name;
}

#[derive(Serialize, Deserialize)]
pub struct Page<R>(pub Vec<R>);

impl<R: Keyed> Stored for Page<R> {
    const KIND: &'static str = R::PAGE_KIND;
    const EXPANSION: usize = 4;
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Segment<R> {
    first: Name,
    last: Name,
    rows: u32,
    pub page: Ref<Page<R>>,
}

impl<R: Keyed> Segment<R> {
    /// `None` for no rows.
    pub async fn write(scheduler: &Scheduler, page: &Page<R>) -> Result<Option<Self>> {
        let rows = &page.0;
        let Some((first, last)) = rows.first().zip(rows.last()) else { return Ok(None) };
        let (first, last, count) = (first.key().clone(), last.key().clone(), rows.len() as u32);
        Ok(Some(Self { first, last, rows: count, page: scheduler.put(page).await? }))
    }

    /// Bypasses the cache, which one pass over a large table would only empty.
    pub async fn read(&self, store: &Store) -> Result<Vec<R>> {
        let key = keys::object(self.page.id());
        Ok(store.load::<Page<R>>(&key).await?.ok_or(Error::Damaged { key })?.0)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Table<R>(pub Vec<Segment<R>>);

impl<R: Keyed> Stored for Table<R> {
    const KIND: &'static str = R::TABLE_KIND;
}

impl<R> Default for Table<R> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<R: Keyed> Table<R> {
    pub fn rows(&self) -> u64 {
        self.0.iter().map(|segment| u64::from(segment.rows)).sum()
    }

    /// Without the pages that are known to be damaged, for a table that only saves work.
    pub fn intact(&self, is_damaged: impl Fn(Id) -> bool) -> Self {
        Self(self.0.iter().filter(|segment| !is_damaged(segment.page.id())).cloned().collect())
    }

    /// The row for each key. Neighbouring keys share a read.
    pub async fn find(&self, store: &Store, keys: &[&Name]) -> Result<Vec<Option<R>>> {
        let mut open: Option<(usize, Arc<Page<R>>)> = None;
        let mut found = Vec::with_capacity(keys.len());
        for &key in keys {
            let place = self.0.partition_point(|segment| segment.last < *key);
            let Some(segment) = self.0.get(place).filter(|segment| segment.first <= *key) else {
                found.push(None);
                continue;
            };
            let (_, page) = match open.take().filter(|(opened, _)| *opened == place) {
                Some(page) => open.insert(page),
                None => open.insert((place, store.get(segment.page).await?)),
            };
            found.push(page.0.binary_search_by(|row| row.key().cmp(key)).ok().map(|at| page.0[at].clone()));
        }
        Ok(found)
    }

    pub fn cursor(&self, store: &Store) -> Cursor<R> {
        Cursor { store: store.clone(), segments: self.0.clone().into(), rows: VecDeque::new() }
    }
}

pub struct Cursor<R> {
    store: Store,
    segments: VecDeque<Segment<R>>,
    rows: VecDeque<R>,
}

impl<R: Keyed> Cursor<R> {
    pub async fn peek(&mut self) -> Result<Option<&R>> {
        if self.rows.is_empty()
            && let Some(segment) = self.segments.pop_front()
        {
            self.rows = segment.read(&self.store).await?.into();
        }
        Ok(self.rows.front())
    }

    pub async fn next_if(&mut self, wanted: impl FnOnce(&Name) -> bool) -> Result<Option<R>> {
        let wanted = self.peek().await?.is_some_and(|row| wanted(row.key()));
        Ok(if wanted { self.rows.pop_front() } else { None })
    }

    pub async fn next(&mut self) -> Result<Option<R>> {
        self.next_if(|_| true).await
    }
}

/// Takes rows in key order.
pub struct TableWriter<'a, R> {
    scheduler: &'a Scheduler,
    table: Table<R>,
    rows: Vec<R>,
}

impl<'a, R: Keyed> TableWriter<'a, R> {
    pub fn new(scheduler: &'a Scheduler) -> Self {
        Self { scheduler, table: Table::default(), rows: Vec::new() }
    }

    pub async fn push(&mut self, row: R) -> Result<()> {
        let full = ends_chunk(row.key(), self.rows.len() + 1, PAGE_ROWS);
        self.rows.push(row);
        if full { self.turn_page().await } else { Ok(()) }
    }

    pub async fn finish(mut self) -> Result<Table<R>> {
        self.turn_page().await?;
        Ok(self.table)
    }

    async fn turn_page(&mut self) -> Result<()> {
        self.table.0.extend(Segment::write(self.scheduler, &Page(std::mem::take(&mut self.rows))).await?);
        Ok(())
    }
}

/// Whether a chunk of at most `most` items ends with this one, its `length`th. Names choose the cuts, not
/// positions, so one new file changes the chunks near it and leaves the ids of all the others.
pub fn ends_chunk(name: &Name, length: usize, most: usize) -> bool {
    let spacing = (most as u64 / 4).max(1);
    length >= most || (length >= most / 2 && Id::of(&name.0).seed().is_multiple_of(spacing))
}

/// Cuts items by [`ends_chunk`].
pub fn chunks<T>(items: impl IntoIterator<Item = T>, most: usize, name: impl Fn(&T) -> &Name) -> Vec<Vec<T>> {
    let (mut chunks, mut chunk) = (Vec::new(), Vec::new());
    for item in items {
        let full = ends_chunk(name(&item), chunk.len() + 1, most);
        chunk.push(item);
        if full {
            chunks.push(std::mem::take(&mut chunk));
        }
    }
    chunks.extend((!chunk.is_empty()).then_some(chunk));
    chunks
}
