//! Exports a run's results. An older run never overwrites a newer run's output.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tagmill_corpus::export::{self, Destination, Format, Staged, Writer};
use tagmill_corpus::source::Source;
use tagmill_flow::clock::Moment;
use tagmill_flow::s3::{self, Role};
use tagmill_flow::{Log, Stored, object};
use tokio::time::sleep;

use crate::runs::RunState;
use crate::session::Session;
use crate::tagged::TaggedRows;

/// The export that is there, and the few before it, in case the last ones never landed.
const DIGESTS_KEPT: usize = 8;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// A file (.jsonl, .json, .csv, .tsv, .parquet), a folder/ or an s3:// address [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    out: Option<OsString>,
    /// table, jsonl, json, csv, tsv, parquet, fiftyone, label-studio, or sidecars: txt, xmp
    #[arg(long)]
    format: Option<Format>,
    /// Only the images whose tags differ from the job's last run, deleted ones included
    #[arg(long)]
    changes: bool,
    /// Replace a file that tagmill did not write, or that a newer run did
    #[arg(long)]
    force: bool,
    /// Name XMP sidecars a.xmp, as Adobe does, not a.jpg.xmp
    #[arg(long)]
    xmp_stem: bool,
}

impl OutputArgs {
    pub fn resolve(&self, source: &Source) -> Result<Output> {
        let destination =
            Destination::resolve(self.out.as_deref(), self.format, std::io::stdout().is_terminal(), source)?;
        Ok(Output {
            destination,
            changes: self.changes,
            xmp_stem: self.xmp_stem,
            force: self.force,
            remove: false,
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    pub destination: Destination,
    changes: bool,
    xmp_stem: bool,
    /// Holds for one command, not for later replays.
    #[serde(skip)]
    pub force: bool,
    #[serde(skip)]
    pub remove: bool,
}

/// The run whose results a destination holds.
#[derive(Clone, Serialize, Deserialize)]
struct Claim {
    run: String,
    started: Moment,
    /// Until then its writer is putting it in place, and others wait.
    busy_until: Moment,
    digests: Vec<String>,
}

impl Stored for Claim {
    const KIND: &'static str = "output";
}

#[derive(Debug, thiserror::Error)]
#[error("{destination} was not rewritten: it holds the output of the newer run {run}")]
pub struct Superseded {
    destination: String,
    run: String,
}

impl Output {
    fn log(&self, session: &Session) -> Log<Claim> {
        Log::new(&session.store, format!("outputs/{}", object::digest(&self.destination))).tolerant()
    }

    async fn settings(&self, session: &Session) -> Result<export::Settings> {
        let open = |bucket| s3::open(bucket, Role::Output, session.settings.instance_credentials);
        let Self { changes, xmp_stem, force, remove, .. } = *self;
        let digests = self.log(session).latest().await?.map(|claim| claim.digests).unwrap_or_default();
        Ok(export::Settings {
            bucket: self.destination.bucket().map(open).transpose()?,
            digests,
            force,
            changes,
            remove,
            xmp_stem,
        })
    }

    /// Fails now if writing would later.
    pub async fn check(&self, session: &Session) -> Result<()> {
        Ok(self.destination.check(&self.settings(session).await?).await?)
    }

    /// Returns a line that says what was written, unless it went to a stream.
    pub async fn write(
        &self,
        session: &Session,
        run: &RunState,
    ) -> Result<Result<Option<String>, Superseded>> {
        let (annotation, results) =
            run.annotation.as_ref().zip(run.results).with_context(|| {
                format!("run {} has no tags to export: it is {}", run.id, run.condition())
            })?;
        if let Some(superseded) = self.superseded(run, self.log(session).latest().await?.as_ref()) {
            return Ok(Err(superseded));
        }
        let mut writer =
            Writer::open(&self.destination, &self.settings(session).await?, &session.sources).await?;
        let since = self.changes.then_some(annotation.previous);
        let mut rows = TaggedRows::open(&session.store, results, since).await?;
        while !writer.is_closed()
            && let Some(chunk) = rows.next_chunk().await?
        {
            writer.write(&chunk).await?;
        }
        let staged = writer.stage().await?;
        if self.destination.is_stream() {
            staged.commit().await?;
            return Ok(Ok(None));
        }
        self.commit(session, run, staged).await
    }

    fn superseded(&self, run: &RunState, claim: Option<&Claim>) -> Option<Superseded> {
        let newer = claim.filter(|claim| claim.started > run.started && !self.force && !self.remove)?;
        Some(Superseded { destination: self.destination.to_string(), run: newer.run.clone() })
    }

    /// Commits under a lease, since another run could otherwise slip in between the check and the rename.
    async fn commit(
        &self,
        session: &Session,
        run: &RunState,
        staged: Staged,
    ) -> Result<Result<Option<String>, Superseded>> {
        let (log, limits) = (self.log(session), session.settings.limits());
        let claim = loop {
            let (last, held) = log.head().await?;
            if let Some(superseded) = self.superseded(run, held.as_ref()) {
                return Ok(Err(superseded));
            }
            if held.as_ref().is_some_and(|claim| !claim.busy_until.has_passed()) {
                sleep(Duration::from_millis(100)).await;
                continue;
            }
            let earlier = held.into_iter().flat_map(|claim| claim.digests);
            let digests =
                staged.digest().map(String::from).into_iter().chain(earlier).take(DIGESTS_KEPT).collect();
            let claim = Claim {
                run: run.id.clone(),
                started: run.started,
                busy_until: Moment::now() + limits.lease,
                digests,
            };
            if log.append(last, &claim).await? {
                break claim;
            }
        };
        let hold_until = |busy_until| {
            let claim = &claim;
            log.update(move |held| {
                held.filter(|held| held.run == claim.run).map(|held| Claim { busy_until, ..held })
            })
        };
        let renew = async {
            loop {
                sleep(limits.heartbeat()).await;
                hold_until(Moment::now() + limits.lease).await.ok();
            }
        };
        let committed = tokio::select! { committed = staged.commit() => committed, never = renew => never };
        hold_until(Moment::default()).await.ok();
        Ok(Ok(Some(format!("Wrote {}: {}", self.destination, committed?))))
    }
}
