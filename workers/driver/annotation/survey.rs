//! Lists a source and compares it with the job's last run, before any work is spent on it.

use anyhow::{Result, bail};
use tagmill_corpus::Entry;
use tagmill_corpus::source::{Kind, Skipped, Source, kind};
use tagmill_vision::decode::{Content, sniff};

use crate::results::{Outcome, Row};
use crate::session::Session;
use crate::table::Table;
use crate::text::{count, counted};

pub enum Finding {
    Listed(Entry),
    Gone(Entry),
}

#[derive(Default)]
pub struct Survey {
    pub new: u64,
    pub changed: u64,
    pub unchanged: u64,
    /// Those of the unchanged that failed last time.
    pub failed_before: u64,
    pub deleted: u64,
    pub unlisted: Skipped,
    images_before: u64,
    has_image: bool,
}

impl Survey {
    /// Hands each finding to `note`, in name order.
    pub async fn take(
        session: &Session,
        source: &Source,
        previous: &Table<Row>,
        mut note: impl AsyncFnMut(Finding) -> Result<()>,
    ) -> Result<Self> {
        let (mut survey, mut listing) = (Self::default(), source.list(&session.sources));
        let mut previous = previous.cursor(&session.store);
        while let Some(entries) = listing.next_chunk().await? {
            for entry in entries {
                while let Some(row) = previous.next_if(|name| *name < entry.name).await? {
                    note(survey.count_gone(row)).await?;
                }
                survey.count_listed(&entry, previous.next_if(|name| *name == entry.name).await?);
                survey.has_image = survey.has_image || may_be_image(session, &entry).await;
                note(Finding::Listed(entry)).await?;
            }
        }
        while let Some(row) = previous.next().await? {
            note(survey.count_gone(row)).await?;
        }
        Ok(Self { unlisted: listing.skipped(), ..survey })
    }

    fn count_gone(&mut self, row: Row) -> Finding {
        self.deleted += is_image(&row);
        self.images_before += is_image(&row);
        Finding::Gone(row.entry)
    }

    fn count_listed(&mut self, entry: &Entry, before: Option<Row>) {
        let Some(before) = before else { return self.new += 1 };
        self.images_before += is_image(&before);
        if before.entry == *entry {
            self.unchanged += 1;
            self.failed_before += u64::from(before.problem().is_some());
        } else {
            self.changed += 1;
        }
    }

    pub fn listed(&self) -> u64 {
        self.new + self.changed + self.unchanged
    }

    /// Refuses a source that has no images, or has lost most of them.
    pub fn check(&self, source: &Source, allow_vanished: bool) -> Result<()> {
        let vanished = 2 * self.deleted > self.images_before;
        if vanished && !allow_vanished {
            bail!(
                "{} of the {} that the last run saw in {source} are gone, so the output was left as it was. \
                 Is a disk not mounted? If they were deleted on purpose, add --allow-vanished",
                count(self.deleted),
                counted(self.images_before, "image")
            );
        }
        match self.listed() + self.unlisted.total() {
            _ if self.has_image || vanished => Ok(()),
            0 => bail!("there are no images in {source}"),
            files => bail!(
                "there are no images in {source}, only {} (camera RAW and video are not read)",
                counted(files, "other file")
            ),
        }
    }
}

fn is_image(row: &Row) -> u64 {
    u64::from(!matches!(row.outcome, Outcome::Skipped(_)))
}

async fn may_be_image(session: &Session, entry: &Entry) -> bool {
    kind::by_name(&entry.name) == Kind::Image
        || session.sources.head(entry).await.map_or(true, |head| sniff(&head) == Content::Image)
}
