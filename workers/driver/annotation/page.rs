//! Tags one page of a listing.

use std::sync::Arc;

use futures::future::try_join_all;
use tagmill_corpus::Entry;
use tagmill_corpus::source::ReadError;
use tagmill_flow::{Error, Result};
use tagmill_schema::features::Selection;

use crate::extraction::{Extraction, GROUP_IMAGES, Seen};
use crate::learning;
use crate::results::{Outcome, Problem, Row, Tagger};
use crate::runs::Run;
use crate::table::{Page, Segment, Table, chunks};

/// Which failures a replay tries again: all of them, unless it names a stage or a batch.
#[derive(clap::Args, Clone, Default)]
pub struct Replay {
    /// Only what failed at this stage
    #[arg(long, value_parser = tagmill_schema::stage::ALL)]
    stage: Option<String>,
    /// Only this batch, as `tagmill failed --by batch` names it
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    batch: Option<String>,
}

impl Replay {
    pub fn selects(&self, problem: &Problem) -> bool {
        self.stage.as_ref().is_none_or(|stage| *stage == problem.stage)
            && self.batch.as_ref().is_none_or(|batch| problem.batch.to_string().starts_with(batch))
    }

    pub fn selects_all(&self) -> bool {
        self.stage.is_none() && self.batch.is_none()
    }
}

pub struct PageTagger {
    pub run: Run,
    pub extraction: Extraction,
    pub tagger: Tagger,
    /// Earlier rows from the same tagger.
    pub reusable: Table<Row>,
    pub replay: Option<Replay>,
}

impl PageTagger {
    /// The page's rows, as stored and as they are.
    pub async fn tag(self: Arc<Self>, page: Segment<Entry>) -> Result<(Option<Segment<Row>>, Vec<Row>)> {
        let entries = page.read(self.run.store()).await?;
        let earlier = self
            .reusable
            .find(self.run.store(), &entries.iter().map(|entry| &entry.name).collect::<Vec<_>>())
            .await?;
        let (mut rows, mut open) = (Vec::new(), Vec::new());
        for (entry, earlier) in entries.into_iter().zip(earlier) {
            match (earlier, &self.replay) {
                (Some(row), Some(replay)) if row.problem().is_some_and(|problem| replay.selects(problem)) => {
                    open.extend(self.as_it_is_now(entry).await?);
                }
                (Some(row), Some(_)) => rows.push(row),
                (Some(row), None) if row.entry == entry && row.problem().is_none() => rows.push(row),
                _ => open.push(entry),
            }
        }
        let groups = chunks(open, GROUP_IMAGES, |entry| &entry.name);
        rows.extend(
            try_join_all(groups.into_iter().map(|group| self.tag_group(group))).await?.into_iter().flatten(),
        );
        rows.sort_by(|a, b| a.entry.name.cmp(&b.entry.name));
        let page = Page(rows);
        Ok((Segment::write(&self.run.scheduler, &page).await?, page.0))
    }

    /// An operator may have mended or deleted a file before replaying it.
    async fn as_it_is_now(&self, entry: Entry) -> Result<Option<Entry>> {
        match self.run.session.sources.stat(&entry.locator).await {
            Ok((locator, version)) => Ok(Some(Entry { name: entry.name, locator, version })),
            Err(ReadError::Missing) => Ok(None),
            Err(ReadError::Outage(cause)) => Err(Error::Outage(format!("cannot read the source: {cause}"))),
            Err(_) => Ok(Some(entry)),
        }
    }

    async fn tag_group(&self, group: Vec<Entry>) -> Result<Vec<Row>> {
        let scheduler = &self.run.scheduler;
        let (seen, known) = self.extraction.extract(&group).await?;
        let images: Vec<_> = seen.iter().filter_map(Seen::features).collect();
        let mut outcomes = Vec::new();
        if !images.is_empty() {
            let (count, selection) = (images.len(), scheduler.put(&Selection(images)).await?);
            outcomes = match learning::tag(scheduler, self.tagger.model, selection, self.tagger.choice).await
            {
                Ok(tags) => scheduler.get(tags).await?.0.iter().cloned().map(Outcome::Tagged).collect(),
                Err(Error::Task(failure)) => vec![Outcome::Failed(failure.into()); count],
                Err(error) => return Err(error),
            };
        }
        self.run.advance(known);

        let mut outcomes = outcomes.into_iter();
        let row = |(entry, seen)| {
            let outcome = match seen {
                Seen::Features { .. } => outcomes.next().expect("tagging gives each selected image a row"),
                Seen::Skipped(kind) => Outcome::Skipped(kind),
                Seen::Failed(problem) => Outcome::Failed(problem),
            };
            Row { entry, outcome }
        };
        Ok(group.into_iter().zip(seen).map(row).collect())
    }
}
