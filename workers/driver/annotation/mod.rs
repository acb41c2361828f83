//! The plan of `annotate` and `replay`: from a stored listing to stored results, and on to the output.

mod page;
pub mod survey;

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tagmill_corpus::source::{Skipped, Source};
use tagmill_corpus::{Entry, Name};
use tagmill_flow::Ref;
use tokio_util::task::AbortOnDropHandle;

use self::page::PageTagger;
pub use self::page::Replay;
use crate::extraction::Extraction;
use crate::output::Output;
use crate::results::{Counts, Results, Tagger};
use crate::runs::Run;
use crate::table::{Keyed, Table, TableWriter};
use crate::text::{count, counted, printable};

/// Enough work in hand for a few hundred workers.
const PAGES_IN_FLIGHT: usize = 16;

impl Keyed for Entry {
    const TABLE_KIND: &'static str = "listing-table";
    const PAGE_KIND: &'static str = "listing-page";

    fn key(&self) -> &Name {
        &self.name
    }
}

/// Everything that an `annotate` run settled on before it began to tag.
#[derive(Clone, Serialize, Deserialize)]
pub struct Annotation {
    pub source: Source,
    pub listing: Ref<Table<Entry>>,
    /// Files that their names alone showed not to be images.
    pub unlisted: Skipped,
    /// The model, as people know it.
    pub model_name: String,
    pub tagger: Tagger,
    /// Those of the job's last finished run, which this run's changes are measured from.
    pub previous: Option<Ref<Results>>,
    pub output: Output,
    /// In percent.
    pub max_failed: Option<f64>,
}

impl Annotation {
    /// Gives every listed image an outcome, taking what still holds from `base`. `gone` are files to forget.
    pub async fn tag(
        &self,
        run: &Run,
        base: Option<Ref<Results>>,
        replay: Option<Replay>,
        gone: &Table<Entry>,
    ) -> Result<Ref<Results>> {
        let scheduler = &run.scheduler;
        let model = scheduler.get(self.tagger.model).await?;
        let extraction =
            Extraction::start(run, self.source.volume(), &model.corpus_features, replay.is_some()).await?;
        for segment in &gone.0 {
            extraction
                .ledger
                .record(segment.read(run.store()).await?.iter().map(|entry| (entry, None)).collect())
                .await?;
        }
        let mut reusable = Table::default();
        if let Some(base) = base.filter(|base| !scheduler.is_damaged(base.id())) {
            let base = scheduler.get(base).await?;
            if base.tagger == Some(self.tagger) {
                reusable = base.rows.intact(|page| scheduler.is_damaged(page));
            }
        }
        let tagger =
            Arc::new(PageTagger { run: run.clone(), extraction, tagger: self.tagger, reusable, replay });

        let listing = scheduler.get(self.listing).await?;
        let pages = listing
            .0
            .iter()
            .map(|segment| AbortOnDropHandle::new(tokio::spawn(tagger.clone().tag(segment.clone()))));
        let mut pages = stream::iter(pages).buffered(PAGES_IN_FLIGHT);
        let (mut rows, mut failures) = (Table::default(), TableWriter::new(scheduler));
        let mut counts = Counts { skipped: self.unlisted, ..Counts::default() };
        while let Some(page) = pages.next().await {
            let (segment, page) = page??;
            rows.0.extend(segment);
            for row in page {
                counts.add(&row.outcome);
                if row.problem().is_some() {
                    failures.push(row).await?;
                }
            }
            run.update(|state| {
                state.counts =
                    Counts { decoded: state.counts.decoded, deleted: state.counts.deleted, ..counts }
            });
        }
        tagger.extraction.ledger.close().await?;
        let results = scheduler
            .put(&Results { tagger: Some(self.tagger), rows, failures: failures.finish().await? })
            .await?;
        run.update(|state| state.results = Some(results));
        Ok(results)
    }

    /// Stops a run in which too much failed.
    pub async fn check_failures(&self, run: &Run) -> Result<()> {
        let state = run.state();
        let Counts { tagged, failed, unreached, .. } = state.counts;
        let percent = 100.0 * failed as f64 / (tagged + failed).max(1) as f64;
        let reason = match self.max_failed {
            Some(limit) => (percent > limit).then(|| format!("{percent:.1}% is over --max-failed {limit}")),
            // An output that an outage has gutted is worse than yesterday's.
            None => (2 * unreached > tagged + failed).then(|| "most were never read or tagged".to_owned()),
        };
        if let Some(reason) = reason {
            let first = crate::results::failures(run.store(), state.results)
                .await?
                .cursor(run.store())
                .next()
                .await?;
            let first = first
                .and_then(|row| Some(format!(" The first is {}: {}.", row.entry.name, row.problem()?.cause)));
            bail!(
                "{} of {} failed: {reason}, so the output was left as it was.{} See `tagmill failed {id}`; \
                 `tagmill replay {id}` tries them again",
                count(failed),
                counted(tagged + failed, "image"),
                printable(&first.unwrap_or_default()),
                id = state.id
            );
        }
        Ok(())
    }

    /// Writes the output unless too much failed, and returns a line that says what was written.
    pub async fn deliver(&self, run: &Run) -> Result<Option<String>> {
        self.check_failures(run).await?;
        run.begin("Writing the output", None);
        if self.output.destination.is_stream() {
            run.clear_bar();
        }
        Ok(match self.output.write(&run.session, &run.state()).await? {
            Ok(written) => written,
            Err(superseded) => Some(superseded.to_string()),
        })
    }
}
