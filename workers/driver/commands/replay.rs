//! `tagmill replay`

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use tagmill_flow::Store;

use crate::annotation;
use crate::results;
use crate::runs::{Phase, Run, RunState, Workers, jobs, summary};
use crate::session::Session;
use crate::table::Table;
use crate::text::{counted, print, print_json, say};

/// Try a run's failures again, finish the later stages, and rewrite its output
#[derive(clap::Args)]
pub struct Replay {
    /// A run's id or a job's name [default: the one job whose latest run has something to replay]
    run: Option<String>,
    #[command(flatten)]
    which: annotation::Replay,
    /// Say what would be tried again, and try nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

fn is_complete(run: &RunState) -> bool {
    run.phase == Phase::Finished && run.counts.failed == 0
}

impl Replay {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let mut runs = jobs::candidates(&session.store, self.run.as_deref(), |_| true).await?;
        let latest = runs[0].clone();
        runs.retain(|run| !is_complete(run) && (self.run.is_some() || run.annotation.is_some()));
        let state = jobs::only(runs)?.unwrap_or(latest);
        let (images, batches) = self.selected(&session.store, &state).await?;
        let mut outcome = json!({ "run": state.id, "job": state.job.name, "images": images, "batches": batches, "dry_run": self.dry_run });
        let report = |outcome| if self.json { print_json(&outcome) } else { Ok(()) };
        if is_complete(&state) {
            say(format_args!("Nothing failed in run {}.", state.id));
            return Ok(report(outcome).map(|()| ExitCode::SUCCESS)?);
        }
        if state.is_live() {
            bail!("run {} is still going; `tagmill status` shows how far it is", state.id);
        }
        let Some(annotation) = state.annotation.clone() else {
            bail!(
                "run {} of {} never got to tagging; run its command again, and finished work is reused",
                state.id,
                state.job.name
            );
        };
        if images == 0 && !self.which.selects_all() {
            bail!(
                "nothing in run {id} failed there; `tagmill failed {id} --by batch` shows what did",
                id = state.id
            );
        }
        if self.dry_run {
            let work = match state.results {
                Some(_) => format!(
                    "try {} in {} again",
                    counted(images, "image"),
                    counted(batches.len() as u64, "batch")
                ),
                None => "finish the run from its listing".to_owned(),
            };
            let line = format!(
                "Replaying {} would {work}, and write to {}.",
                state.id, annotation.output.destination
            );
            if self.json { report(outcome) } else { print(line) }?;
            return Ok(ExitCode::SUCCESS);
        }

        annotation.source.reachable(&session.sources).await?;
        // A run that never got to its results just resumes.
        let (base, replay) =
            state.results.map_or((annotation.previous, None), |own| (Some(own), Some(self.which.clone())));
        let plan = async |run: &Run| {
            run.update(|state| state.counts.decoded = 0);
            run.begin("Tagging", replay.is_some().then_some(images));
            annotation.tag(run, base, replay.clone(), &Table::default()).await?;
            // Standard output is taken by the JSON.
            if self.json && annotation.output.destination.is_stream() {
                annotation.check_failures(run).await.map(|()| None)
            } else {
                annotation.deliver(run).await
            }
        };
        let (written, state) = Run::drive(&session, state, Workers::Configured, plan).await?;
        (outcome["tagged"], outcome["failed"]) = (state.counts.tagged.into(), state.counts.failed.into());
        report(outcome)?;
        summary::say_ending(&session.store, &state, written).await
    }

    /// How many images would be tried again, and their batches.
    async fn selected(&self, store: &Store, run: &RunState) -> Result<(u64, BTreeSet<String>)> {
        let mut failures = results::failures(store, run.results).await?.cursor(store);
        let (mut images, mut batches) = (0, BTreeSet::new());
        while let Some(row) = failures.next().await? {
            if let Some(problem) = row.problem().filter(|problem| self.which.selects(problem)) {
                images += 1;
                batches.insert(problem.batch.short());
            }
        }
        Ok((images, batches))
    }
}
