//! `tagmill gc`

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use indicatif::DecimalBytes;
use serde_json::json;
use tagmill_flow::{Error, Id, Store, gc, keys};

use crate::runs::{self, Phase, RunState};
use crate::session::Session;
use crate::text::{counted, print, print_json};
use crate::{encoders, ledger, models};

/// Free what no model, ledger or kept run needs. Safe beside running jobs
#[derive(clap::Args)]
pub struct Gc {
    /// Runs to keep of each job; unless this is 0, its last finished run is kept too
    #[arg(long, value_name = "N", default_value_t = 7)]
    keep: usize,
    /// Say what would be freed, and free nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

impl Gc {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let store = &session.store;
        let old = self.old_runs(store).await?;
        if !self.dry_run {
            expire(store, &old).await?;
        }
        let ignored: BTreeSet<&str> =
            old.iter().filter(|_| self.dry_run).map(|run| run.id.as_str()).collect();
        let freed = match gc::collect(store, || roots(store, &ignored), self.dry_run).await {
            Err(error @ Error::Damaged { .. }) => {
                bail!("{error}, so what it refers to is unknown. Restore or delete it, then run gc again")
            }
            freed => freed?,
        };
        if self.json {
            print_json(
                &json!({ "runs": old.len(), "objects": freed.objects, "bytes": freed.bytes, "dry_run": self.dry_run }),
            )?;
        } else {
            let (verb, runs) =
                (if self.dry_run { "Would free" } else { "Freed" }, counted(old.len() as u64, "old run"));
            print(format_args!(
                "{verb} {} in {}, and {runs}.",
                DecimalBytes(freed.bytes),
                counted(freed.objects, "object")
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn old_runs(&self, store: &Store) -> Result<Vec<RunState>> {
        let mut runs: Vec<RunState> = runs::jobs::all_runs(store).await?.try_collect().await?;
        runs.sort_by_key(|run| std::cmp::Reverse(run.started));
        let (mut newer, mut finished) = (BTreeMap::<Id, usize>::new(), BTreeSet::new());
        runs.retain(|run| {
            let place = newer.entry(run.job.key).or_default();
            *place += 1;
            let is_last_finished = run.phase == Phase::Finished && finished.insert(run.job.key);
            *place > self.keep && !run.is_live() && !(is_last_finished && self.keep > 0)
        });
        Ok(runs)
    }
}

/// Marks runs first, so that a replay cannot take one up while it is being erased.
async fn expire(store: &Store, old: &[RunState]) -> Result<()> {
    for run in old {
        let untouched = |stored: Option<RunState>| stored.filter(|stored| stored.seen == run.seen);
        let mark = |stored| untouched(stored).map(|stored| RunState { phase: Phase::Expired, ..stored });
        RunState::log(store, &run.id).update(mark).await?;
    }
    for id in run_ids(store, runs::FOLDER).await? {
        let log = RunState::log(store, &id);
        if log.latest().await?.is_some_and(|run| run.phase == Phase::Expired) {
            log.erase().await?;
        }
    }
    // A run is on record before it pins anything.
    for id in run_ids(store, keys::PINS).await? {
        if RunState::log(store, &id).last_number().await? == 0 {
            gc::unpin(store, &id).await?;
        }
    }
    Ok(())
}

async fn run_ids(store: &Store, folder: &str) -> tagmill_flow::Result<Vec<String>> {
    Ok(store.folders(folder).await?.iter().map(|key| key[folder.len() + 1..].to_owned()).collect())
}

async fn roots(store: &Store, ignored: &BTreeSet<&str>) -> tagmill_flow::Result<Vec<Id>> {
    let mut roots = Vec::new();
    // Runs come first: one that is seen to have finished has already written all its ledgers and models.
    for id in run_ids(store, runs::FOLDER).await?.iter().filter(|id| !ignored.contains(id.as_str())) {
        let Some(run) = RunState::read(store, id).await? else { continue };
        if run.phase != Phase::Finished || run.counts.unreached > 0 {
            roots.extend(gc::pinned_by(store, id).await?);
        }
        roots.extend(gc::held_by(store, format!("{}/{id}", runs::FOLDER)).await?);
    }
    for kind in [ledger::FOLDER, models::FOLDER, encoders::FOLDER] {
        for folder in store.folders(kind).await? {
            roots.extend(gc::held_by(store, folder).await?);
        }
    }
    Ok(roots)
}
