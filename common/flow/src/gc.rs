//! Deletes what nothing refers to, safely beside running jobs.
//!
//! A run records what it is about to rely on, then waits out any condemned list. `gc` writes that list,
//! rereads the roots, then deletes until the list's time is up. Whichever writes second sees the other.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future, stream};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout_at};

use crate::attempts::Attempts;
use crate::clock::Moment;
use crate::scheduler::PinSet;
use crate::{Id, Log, Result, Store, Stored, keys};

/// Runs pause while a list stands, so a round is short.
const DELETING_TIME: Duration = Duration::from_secs(20);
/// How much longer a list stands: for deletions in flight, and for clocks that differ.
const MARGIN: Duration = Duration::from_secs(20);
const KEYS_PER_ROUND: usize = 20_000;
const PARALLEL_REQUESTS: usize = 32;
const POLL: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub(crate) struct Condemned {
    /// Empty in the entry that lifts a list.
    ids: Vec<Id>,
    until: Moment,
}

impl Stored for Condemned {
    const KIND: &'static str = "condemned";
}

impl Condemned {
    pub(crate) fn log(store: &Store) -> Log<Self> {
        Log::new(store, "gc".into()).tolerant()
    }

    /// Waits for the list that stands now, if any. A later one will have seen what was pinned before it.
    pub(crate) async fn wait_out(log: &Log<Self>) -> Result<()> {
        let (number, list) = log.head().await?;
        let Some(Self { until, .. }) = list else { return Ok(()) };
        while !until.has_passed() && log.last_number().await? == number {
            sleep(POLL).await;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Freed {
    pub objects: u64,
    pub bytes: u64,
}

/// Everything that `run` has pinned.
pub async fn pinned_by(store: &Store, run: &str) -> Result<Vec<Id>> {
    let log = &Log::<PinSet>::new(store, keys::pins(run));
    let entries = stream::iter(1..=log.last_number().await?)
        .map(|number| async move { store.links(&log.key(number)).await });
    entries.buffered(PARALLEL_REQUESTS).map_ok(Option::unwrap_or_default).try_concat().await
}

/// What the last entry of the log in `folder` refers to, whatever its type.
pub async fn held_by(store: &Store, folder: String) -> Result<Vec<Id>> {
    let log = Log::<PinSet>::new(store, folder);
    Ok(store.links(&log.key(log.last_number().await?)).await?.unwrap_or_default())
}

/// Only for a run that no driver is working on.
pub async fn unpin(store: &Store, run: &str) -> Result<()> {
    Log::<PinSet>::new(store, keys::pins(run)).erase().await
}

/// The ids that some roots lead to.
#[derive(Default)]
pub struct Reach {
    pub stored: BTreeSet<Id>,
    /// Tasks, and objects that may yet be written.
    pub absent: BTreeSet<Id>,
}

impl Reach {
    pub async fn extend(&mut self, store: &Store, roots: Vec<Id>) -> Result<()> {
        let mut frontier: BTreeSet<Id> = roots.into_iter().filter(|id| !self.stored.contains(id)).collect();
        while !frontier.is_empty() {
            let reads = stream::iter(std::mem::take(&mut frontier))
                .map(|id| async move { store.links(&keys::object(id)).await.map(|links| (id, links)) });
            let mut reads = pin!(reads.buffer_unordered(PARALLEL_REQUESTS));
            while let Some((id, links)) = reads.try_next().await? {
                if links.is_some() { &mut self.stored } else { &mut self.absent }.insert(id);
                frontier.extend(links.into_iter().flatten());
            }
            frontier.retain(|id| !self.stored.contains(id));
        }
        Ok(())
    }

    fn contains(&self, id: &Id) -> bool {
        self.stored.contains(id) || self.absent.contains(id)
    }
}

/// Frees every object and task record that `roots` do not lead to.
pub async fn collect<F>(store: &Store, roots: impl Fn() -> F, dry_run: bool) -> Result<Freed>
where
    F: Future<Output = Result<Vec<Id>>>,
{
    let (mut reach, mut freed) = (Reach::default(), Freed::default());
    reach.extend(store, roots().await?).await?;
    let listing = stream::iter(keys::BY_ID).flat_map(|folder| store.list(folder));
    let mut listing = pin!(
        listing
            .try_filter_map(|(key, bytes)| future::ok(keys::id_in(&key).map(|id| (key, (id, bytes)))))
            .fuse()
    );
    let (log, mut doomed) = (Condemned::log(store), BTreeMap::new());
    loop {
        while doomed.len() < KEYS_PER_ROUND
            && let Some((key, (id, bytes))) = listing.try_next().await?
        {
            if !reach.contains(&id) {
                doomed.insert(key, (id, bytes));
            }
        }
        if doomed.is_empty() {
            return Ok(freed);
        }
        if dry_run {
            std::mem::take(&mut doomed).into_values().for_each(|(_, bytes)| freed.count(bytes));
            continue;
        }
        // Catching up first keeps the reread that runs must wait for short.
        reach.extend(store, roots().await?).await?;
        let (number, stop) = condemn(&log, doomed.values().map(|(id, _)| *id).collect()).await?;
        reach.extend(store, roots().await?).await?;
        doomed.retain(|_, (id, _)| !reach.contains(id));
        let before = doomed.len();
        let in_time = Instant::now() < stop
            && timeout_at(stop, delete(store, &mut doomed, &mut freed)).await.ok().transpose()?.is_some();
        if in_time {
            log.append(number, &Condemned { ids: Vec::new(), until: Moment::default() }).await?;
        } else if before > 0 && doomed.len() == before {
            return Err(crate::Error::outage("the store is too slow for gc to work safely; try again later"));
        }
    }
}

/// Writes the list once no other stands. Returns its number, and when deleting must stop.
async fn condemn(log: &Log<Condemned>, ids: Vec<Id>) -> Result<(u64, Instant)> {
    loop {
        let (number, standing) = log.head().await?;
        if standing.is_some_and(|list| !list.until.has_passed()) {
            sleep(POLL).await;
            continue;
        }
        let stop = Instant::now() + DELETING_TIME;
        if log
            .append(number, &Condemned { ids: ids.clone(), until: Moment::now() + DELETING_TIME + MARGIN })
            .await?
        {
            return Ok((number + 1, stop));
        }
    }
}

async fn delete(store: &Store, doomed: &mut BTreeMap<String, (Id, u64)>, freed: &mut Freed) -> Result<()> {
    let deletions = stream::iter(doomed.clone()).map(|(key, (id, _))| async move {
        // A log goes whole and in order, when its first entry comes up.
        let attempts = Attempts::log(store, id);
        if key == attempts.key(1) {
            attempts.erase().await?;
        } else if !key.starts_with(&keys::attempts(id)) {
            store.delete(&key).await?;
        }
        Result::<_>::Ok(key)
    });
    let mut deletions = pin!(deletions.buffer_unordered(PARALLEL_REQUESTS));
    while let Some(key) = deletions.try_next().await? {
        doomed.remove(&key).into_iter().for_each(|(_, bytes)| freed.count(bytes));
    }
    Ok(())
}

impl Freed {
    fn count(&mut self, bytes: u64) {
        self.objects += 1;
        self.bytes += bytes;
    }
}
