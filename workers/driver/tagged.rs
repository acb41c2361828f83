//! Stored results as the rows of an export: all of them, or their changes since earlier results.

use std::sync::Arc;

use anyhow::{Context, Result};
use tagmill_corpus::Name;
use tagmill_corpus::export::{Change, Tag, Tagged};
use tagmill_flow::{Ref, Store};
use tagmill_schema::model::Model;

use crate::results::{Outcome, Results, Row};
use crate::table::{Cursor, PAGE_ROWS};

struct Side {
    rows: Cursor<Row>,
    model: Arc<Model>,
}

impl Side {
    async fn open(store: &Store, results: Ref<Results>) -> Result<Self> {
        let results = store.get(results).await?;
        let model = store.get(results.tagger.context("this run tagged nothing")?.model).await?;
        Ok(Self { rows: results.rows.cursor(store), model })
    }

    /// The next tagged image, if its name is `wanted`.
    async fn next_if(&mut self, wanted: impl Fn(&Name) -> bool) -> Result<Option<Tagged>> {
        while let Some(Row { entry, outcome }) = self.rows.next_if(&wanted).await? {
            let Outcome::Tagged(tags) = outcome else { continue };
            let tag = |(word, score)| Tag {
                word: self.model.word(word).to_owned(),
                score,
                parents: self.model.parents(word),
            };
            let tags = tags.into_iter().map(tag).collect();
            return Ok(Some(Tagged { name: entry.name, locator: entry.locator, tags, change: None }));
        }
        Ok(None)
    }
}

pub struct TaggedRows {
    now: Side,
    changes_only: bool,
    before: Option<Side>,
    /// Read from `now`, and waiting for the deletions that come before it.
    pending: Option<Tagged>,
}

impl TaggedRows {
    /// With `since`, only the changes from those results, or from none.
    pub async fn open(
        store: &Store,
        results: Ref<Results>,
        since: Option<Option<Ref<Results>>>,
    ) -> Result<Self> {
        let before = match since.flatten() {
            Some(earlier) => Some(Side::open(store, earlier).await?),
            None => None,
        };
        Ok(Self {
            now: Side::open(store, results).await?,
            changes_only: since.is_some(),
            before,
            pending: None,
        })
    }

    pub async fn next_chunk(&mut self) -> Result<Option<Vec<Tagged>>> {
        let mut chunk = Vec::new();
        while chunk.len() < PAGE_ROWS
            && let Some(row) = self.next().await?
        {
            chunk.push(row);
        }
        Ok((!chunk.is_empty()).then_some(chunk))
    }

    async fn next(&mut self) -> Result<Option<Tagged>> {
        loop {
            let now = match self.pending.take() {
                Some(row) => Some(row),
                None => self.now.next_if(|_| true).await?,
            };
            let before = match &mut self.before {
                Some(before) => {
                    before.next_if(|name| now.as_ref().is_none_or(|now| *name <= now.name)).await?
                }
                None => None,
            };
            let (row, change) = match (now, before) {
                (now, _) if !self.changes_only => return Ok(now),
                (None, None) => return Ok(None),
                (Some(now), None) => (now, Change::Added),
                (Some(now), Some(before)) if now.name == before.name && now.tags == before.tags => continue,
                (Some(now), Some(before)) if now.name == before.name => (now, Change::Changed),
                (now, Some(before)) => {
                    self.pending = now;
                    (Tagged { tags: Vec::new(), ..before }, Change::Deleted)
                }
            };
            return Ok(Some(Tagged { change: Some(change), ..row }));
        }
    }
}
