//! Which version of which file has been decoded, and where its features are.
//!
//! A file system or a bucket has one ledger for each feature setting, so a folder, its subfolders and a label
//! file that points into it share their features. It is a stack of sorted tables in which the top one wins.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tagmill_corpus::{Entry, Name, Version, Volume};
use tagmill_flow::{Id, Log, Ref, Result, Scheduler, Store, Stored, Task, object};
use tagmill_schema::extract::Extract;
use tagmill_schema::features::FeatureSettings;
use tokio::time::Instant;

use crate::extraction::Seen;
use crate::table::{Keyed, PAGE_ROWS, Table, TableWriter};

pub const FOLDER: &str = "ledgers";
const FLUSH_INTERVAL: Duration = Duration::from_secs(20);
const MOST_LAYERS: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    key: Name,
    /// `None` for a file that was deleted.
    known: Option<(Version, Seen)>,
}

impl Keyed for Record {
    const TABLE_KIND: &'static str = "ledger-table";
    const PAGE_KIND: &'static str = "ledger-page";

    fn key(&self) -> &Name {
        &self.key
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Layer {
    table: Ref<Table<Record>>,
    rows: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Stack {
    settings: FeatureSettings,
    /// Oldest first.
    layers: Vec<Layer>,
}

impl Stored for Stack {
    const KIND: &'static str = "ledger";
}

fn log(store: &Store, volume: &Volume, settings: &FeatureSettings) -> Log<Stack> {
    Log::new(store, format!("{FOLDER}/{}", object::digest(&(volume, settings, Extract::VERSION)))).tolerant()
}

/// A ledger as it stood when it was read.
pub struct Snapshot {
    store: Store,
    tables: Vec<Table<Record>>,
    is_damaged: Arc<dyn Fn(Id) -> bool + Send + Sync>,
}

impl Snapshot {
    /// Pins nothing, so it is only for counting. Empty without settings.
    pub async fn glance(store: &Store, volume: &Volume, settings: Option<&FeatureSettings>) -> Result<Self> {
        let stack = match settings {
            Some(settings) => log(store, volume, settings).latest().await?,
            None => None,
        };
        Self::read(store, &stack.map(|stack| stack.layers).unwrap_or_default(), Arc::new(|_| false)).await
    }

    async fn pinned(scheduler: &Scheduler, layers: &[Layer]) -> Result<Self> {
        scheduler.pin(layers.iter().map(|layer| layer.table.id())).await?;
        let damage = scheduler.clone();
        Self::read(scheduler.store(), layers, Arc::new(move |id| damage.is_damaged(id))).await
    }

    async fn read(
        store: &Store,
        layers: &[Layer],
        is_damaged: Arc<dyn Fn(Id) -> bool + Send + Sync>,
    ) -> Result<Self> {
        let mut tables = Vec::new();
        for layer in layers.iter().filter(|layer| !is_damaged(layer.table.id())) {
            tables.push(store.get(layer.table).await?.intact(&*is_damaged));
        }
        Ok(Self { store: store.clone(), tables, is_damaged })
    }

    /// What is known of each entry in the version that was listed.
    pub async fn find(&self, entries: &[Entry]) -> Result<Vec<Option<Seen>>> {
        let keys: Vec<Name> = entries.iter().map(|entry| entry.locator.key()).collect();
        let mut records: Vec<Option<Record>> = vec![None; keys.len()];
        for table in self.tables.iter().rev() {
            let open: Vec<usize> = (0..keys.len()).filter(|&at| records[at].is_none()).collect();
            let found =
                table.find(&self.store, &open.iter().map(|&at| &keys[at]).collect::<Vec<_>>()).await?;
            open.into_iter().zip(found).for_each(|(at, record)| records[at] = record);
        }
        let current = |(record, entry): (Option<Record>, &Entry)| {
            let (version, seen) = record?.known?;
            let lost = matches!(seen, Seen::Features { at, .. } if (self.is_damaged)(at.batch.id()));
            (version == entry.version && !lost).then_some(seen)
        };
        Ok(records.into_iter().zip(entries).map(current).collect())
    }
}

pub struct Ledger {
    pub snapshot: Snapshot,
    scheduler: Scheduler,
    settings: FeatureSettings,
    log: Log<Stack>,
    unwritten: Mutex<(Vec<Record>, Instant)>,
}

impl Ledger {
    pub async fn open(scheduler: &Scheduler, volume: &Volume, settings: &FeatureSettings) -> Result<Self> {
        let log = log(scheduler.store(), volume, settings);
        let layers = log.latest().await?.map(|stack| stack.layers).unwrap_or_default();
        Ok(Self {
            snapshot: Snapshot::pinned(scheduler, &layers).await?,
            scheduler: scheduler.clone(),
            settings: settings.clone(),
            log,
            unwritten: Mutex::new((Vec::new(), Instant::now())),
        })
    }

    /// Notes what came of each file, or with `None` that it is gone. Notes are written in bulk; losing some
    /// costs no decoding, since the same files form the same tasks again.
    pub async fn record(&self, notes: Vec<(&Entry, Option<&Seen>)>) -> Result<()> {
        let records = notes.into_iter().map(|(entry, seen)| Record {
            key: entry.locator.key(),
            known: seen.map(|seen| (entry.version.clone(), seen.clone())),
        });
        let due = {
            let (unwritten, flushed) = &mut *self.unwritten.lock().unwrap();
            unwritten.extend(records);
            unwritten.len() >= 4 * PAGE_ROWS || flushed.elapsed() >= FLUSH_INTERVAL
        };
        if due { self.flush(false).await } else { Ok(()) }
    }

    pub async fn close(&self) -> Result<()> {
        self.flush(true).await
    }

    async fn flush(&self, closing: bool) -> Result<()> {
        let (mut records, _) =
            std::mem::replace(&mut *self.unwritten.lock().unwrap(), (Vec::new(), Instant::now()));
        if records.is_empty() {
            return Ok(());
        }
        records.sort_by(|a, b| a.key.cmp(&b.key));
        records.dedup_by(|a, b| a.key == b.key);
        let mut writer = TableWriter::new(&self.scheduler);
        for record in records {
            writer.push(record).await?;
        }
        let layer = self.store_layer(writer).await?;
        let push = |stack: Option<Stack>| {
            let mut stack = stack.unwrap_or(Stack { settings: self.settings.clone(), layers: Vec::new() });
            stack.layers.push(layer);
            Some(stack)
        };
        let layers = self.log.update(push).await?.map(|stack| stack.layers).unwrap_or_default();
        let from = compaction_start(&layers.iter().map(|layer| layer.rows).collect::<Vec<_>>(), closing);
        if layers.len() - from > 1 { self.compact(&layers, from).await } else { Ok(()) }
    }

    /// Merges the layers from `from` up. If another driver has merged any of them meanwhile, its merge stands.
    async fn compact(&self, layers: &[Layer], from: usize) -> Result<()> {
        let snapshot = Snapshot::pinned(&self.scheduler, &layers[from..]).await?;
        let mut cursors: Vec<_> = snapshot.tables.iter().map(|table| table.cursor(&snapshot.store)).collect();
        let mut writer = TableWriter::new(&self.scheduler);
        loop {
            let mut least: Option<Name> = None;
            for cursor in &mut cursors {
                if let Some(record) =
                    cursor.peek().await?.filter(|record| least.as_ref().is_none_or(|key| record.key < *key))
                {
                    least = Some(record.key.clone());
                }
            }
            let Some(least) = least else { break };
            let mut newest = None;
            for cursor in &mut cursors {
                newest = cursor.next_if(|key| *key == least).await?.or(newest);
            }
            // A deletion matters only while there is a layer below for it to hide.
            if let Some(record) = newest.filter(|record| record.known.is_some() || from > 0) {
                writer.push(record).await?;
            }
        }
        let merged = self.store_layer(writer).await?;
        let replace = |stack: Option<Stack>| {
            let mut stack = stack.filter(|stack| stack.layers.starts_with(layers))?;
            stack.layers.splice(from..layers.len(), [merged]);
            Some(stack)
        };
        self.log.update(replace).await.map(drop)
    }

    async fn store_layer(&self, writer: TableWriter<'_, Record>) -> Result<Layer> {
        let table = writer.finish().await?;
        Ok(Layer { rows: table.rows(), table: self.scheduler.put(&table).await? })
    }
}

/// The lowest layer to merge with all above it, given each layer's rows. Only layers of like size are merged,
/// so a row is rewritten a few times at most. At a run's end, a large enough change merges everything, which
/// lets `gc` free the features of deleted and replaced files.
fn compaction_start(rows: &[u64], closing: bool) -> usize {
    let above = |layer: usize| rows[layer + 1..].iter().sum::<u64>();
    if closing && (rows[0] <= 2 * PAGE_ROWS as u64 || rows[0] <= 16 * above(0)) {
        return 0;
    }
    if rows.len() <= MOST_LAYERS {
        return rows.len() - 1;
    }
    (0..rows.len() - 2).find(|&layer| 2 * rows[layer] <= above(layer)).unwrap_or(rows.len() - 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_few_layers_and_rewrites_little() {
        let (mut layers, mut rewritten) = (Vec::new(), 0);
        for _ in 0..3000 {
            layers.push(1);
            let from = compaction_start(&layers, false);
            if layers.len() - from > 1 {
                let merged: u64 = layers.drain(from..).sum();
                layers.push(merged);
                rewritten += merged;
            }
            assert!(layers.len() <= MOST_LAYERS);
        }
        assert!(rewritten < 3000 * 12, "{rewritten}");
    }
}
