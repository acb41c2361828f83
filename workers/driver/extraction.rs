//! Gets images' features: from the ledger if it has them, else from extract tasks.

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tagmill_corpus::source::{SkipKind, Volumes};
use tagmill_corpus::{Entry, Volume};
use tagmill_flow::{Done, Error, Failure, Id, Result, Scheduler};
use tagmill_schema::extract::{Extract, Probe};
use tagmill_schema::features::{Batch, Extracted, FeatureRef, FeatureSettings};
use tagmill_schema::stage;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use crate::ledger::Ledger;
use crate::results::{self, Problem};
use crate::runs::Run;
use crate::table::chunks;
use crate::text::counted;

const BATCH_IMAGES: usize = 32;
/// A worker holds a batch's files in memory.
const BATCH_BYTES: u64 = 128 << 20;
/// Images that enter the ledger, and go through the later stages, together.
pub const GROUP_IMAGES: usize = 512;
const GROUPS_IN_FLIGHT: usize = 64;
const PROBED_IMAGES: usize = 8;

/// What came of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Seen {
    Features { at: FeatureRef, content: Id },
    Skipped(SkipKind),
    Failed(Problem),
}

impl Seen {
    pub fn features(&self) -> Option<FeatureRef> {
        if let Self::Features { at, .. } = self { Some(*at) } else { None }
    }
}

pub struct Extraction {
    pub ledger: Ledger,
    run: Run,
    settings: FeatureSettings,
    /// Whether files that failed before are tried again though they have not changed.
    replaying: bool,
    probed: OnceCell<Result<()>>,
}

/// The features of a reference, whose `entries` are in name order. Failures are recorded as the run's.
pub async fn extract_all(run: &Run, settings: &FeatureSettings, entries: &[Entry]) -> Result<Vec<Seen>> {
    // Fetched images share the ledger of the user's own, if there are any.
    let Some(first) = entries.iter().min_by_key(|entry| &entry.locator.volume) else { return Ok(Vec::new()) };
    let extraction =
        std::sync::Arc::new(Extraction::start(run, &first.locator.volume, settings, false).await?);
    run.begin("Reading images", Some(entries.len() as u64));
    let groups =
        chunks(entries.iter().cloned(), GROUP_IMAGES, |entry| &entry.name).into_iter().map(|group| {
            let extraction = extraction.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                let (seen, known) = extraction.extract(&group).await?;
                extraction.run.advance(known);
                Result::<_>::Ok(seen)
            }))
        });
    let seen = stream::iter(groups)
        .buffered(GROUPS_IN_FLIGHT)
        .map(|joined| joined.map_err(Error::permanent)?)
        .try_concat()
        .await?;
    extraction.ledger.close().await?;
    results::record_failures(run, entries, &seen).await?;
    // A model or a score made from what an outage left would pass for the real thing.
    let state = run.state();
    if state.counts.unreached > entries.len() as u64 / 100 {
        return Err(Error::Outage(format!(
            "{} could not be read; see `tagmill failed {}`, then run the same command again",
            counted(state.counts.unreached, "labelled image"),
            state.id
        )));
    }
    Ok(seen)
}

impl Extraction {
    pub async fn start(
        run: &Run,
        volume: &Volume,
        settings: &FeatureSettings,
        replaying: bool,
    ) -> Result<Self> {
        let ledger = Ledger::open(&run.scheduler, volume, settings).await?;
        Ok(Self { ledger, run: run.clone(), settings: settings.clone(), replaying, probed: OnceCell::new() })
    }

    /// What came of each of a group's files, and how many the ledger knew. The others advance the progress.
    pub async fn extract(&self, group: &[Entry]) -> Result<(Vec<Seen>, u64)> {
        let mut known = self.ledger.snapshot.find(group).await?;
        for seen in &mut known {
            seen.take_if(|seen| self.replaying && matches!(seen, Seen::Failed(_)));
        }
        let new: Vec<&Entry> =
            group.iter().zip(&known).filter(|(_, seen)| seen.is_none()).map(|(entry, _)| entry).collect();
        if !new.is_empty() && self.run.session.settings.queue.is_some() {
            self.probed
                .get_or_init(|| probe(&self.run.scheduler, &self.run.session.sources, group))
                .await
                .clone()?;
        }

        let batches = batches(&new).into_iter().map(|images| async move {
            let seen = self.extract_batch(images, None).await?;
            self.run.advance(seen.len() as u64);
            Result::<_>::Ok(seen)
        });
        let extracted = try_join_all(batches).await?.concat();
        let lasting = new
            .iter()
            .zip(&extracted)
            .filter(|(_, seen)| !matches!(seen, Seen::Failed(problem) if !problem.lasting));
        self.ledger.record(lasting.map(|(entry, seen)| (*entry, Some(seen))).collect()).await?;

        let mut extracted = extracted.into_iter();
        let seen = known.into_iter().filter_map(|seen| seen.or_else(|| extracted.next())).collect();
        Ok((seen, (group.len() - new.len()) as u64))
    }

    async fn extract_batch(&self, images: Vec<Entry>, parent: Option<Id>) -> Result<Vec<Seen>> {
        let batch = Extract { settings: self.settings.clone(), images };
        let mut seen = Vec::new();
        for (task, outcome) in self.run.scheduler.run_batch(batch, parent, self.replaying).await? {
            match outcome {
                Ok(done) => seen.extend(self.read_batch(task, done).await?),
                Err(failure) => seen.extend(vec![Seen::Failed(problem_of(failure)); task.images.len()]),
            }
        }
        Ok(seen)
    }

    async fn read_batch(&self, task: Extract, done: Done<Batch>) -> Result<Vec<Seen>> {
        let failed = |cause: &str, attempts, lasting| {
            Seen::Failed(Problem {
                cause: cause.to_owned(),
                stage: stage::EXTRACT.into(),
                batch: done.task,
                attempts,
                lasting,
            })
        };
        let batch = self.run.scheduler.get(done.output).await?;
        let outcomes = batch.0.iter().zip(0..).map(|(extracted, slot)| match extracted {
            Extracted::Features(features) => {
                Seen::Features { at: FeatureRef { batch: done.output, slot }, content: features.content }
            }
            Extracted::Skipped(kind) => Seen::Skipped(*kind),
            Extracted::Unusable(cause) => failed(cause, 1, true),
            Extracted::Unavailable(cause) => failed(cause, 1, false),
            Extracted::Unreachable(cause) => {
                failed(cause, self.run.session.settings.limits().attempts, false)
            }
        });
        let mut seen: Vec<Seen> = outcomes.collect();
        if !done.reused {
            let decoded = seen.iter().filter_map(Seen::features).count();
            self.run.update(|state| state.counts.decoded += decoded as u64);
            return Ok(seen);
        }

        // These failures are an earlier run's, so the files get a new task that names it.
        let stale = |seen: &Seen| matches!(seen, Seen::Failed(problem) if self.replaying || !problem.lasting);
        let again: Vec<Entry> = task
            .images
            .into_iter()
            .zip(&seen)
            .filter(|(_, seen)| stale(seen))
            .map(|(image, _)| image)
            .collect();
        if !again.is_empty() {
            let retried = Box::pin(self.extract_batch(again, Some(done.task))).await?;
            seen.iter_mut()
                .filter(|seen| stale(seen))
                .zip(retried)
                .for_each(|(seen, retried)| *seen = retried);
        }
        Ok(seen)
    }
}

/// Fails if this process can read some of these files and the workers can read none.
pub async fn probe(scheduler: &Scheduler, volumes: &Volumes, entries: &[Entry]) -> Result<()> {
    let mut images = Vec::new();
    for image in entries.iter().step_by(entries.len().div_ceil(PROBED_IMAGES)) {
        images.extend(volumes.head(image).await.is_ok().then(|| image.clone()));
    }
    match &scheduler.get(scheduler.run(Probe { images, nonce: fastrand::u64(..) }).await?).await?.0 {
        None => Ok(()),
        Some(problem) => Err(Error::Permanent(format!(
            "the extract workers cannot read the source ({problem}). A folder must be mounted at the same path \
             on every worker; a bucket needs credentials on them, in AWS_* or TAGMILL_SOURCE_AWS_*"
        ))),
    }
}

/// Only an image that ran alone can fail by crashing, so that is the file's own fault.
fn problem_of(failure: Failure) -> Problem {
    Problem { lasting: failure.crashed, ..failure.into() }
}

fn batches(entries: &[&Entry]) -> Vec<Vec<Entry>> {
    let mut batches: Vec<Vec<Entry>> = Vec::new();
    for chunk in chunks(entries.iter().copied(), BATCH_IMAGES, |entry| &entry.name) {
        let mut room = None;
        for entry in chunk {
            room = room.and_then(|room: u64| room.checked_sub(entry.version.size));
            match batches.last_mut().filter(|_| room.is_some()) {
                Some(batch) => batch.push(entry.clone()),
                None => {
                    room = Some(BATCH_BYTES.saturating_sub(entry.version.size));
                    batches.push(vec![entry.clone()]);
                }
            }
        }
    }
    batches
}
