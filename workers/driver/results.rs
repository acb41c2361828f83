//! How each listed image ended. Results stay in the store; an output file is an export of them.

use serde::{Deserialize, Serialize};
use tagmill_corpus::source::{SkipKind, Skipped};
use tagmill_corpus::{Entry, Name};
use tagmill_flow::{Failure, Id, Ref, Result, Store, Stored};
use tagmill_schema::model::{Choice, Model};

use crate::extraction::Seen;
use crate::runs::Run;
use crate::table::{Keyed, Table, TableWriter};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub cause: String,
    pub stage: String,
    /// The task that the image was part of.
    pub batch: Id,
    pub attempts: u32,
    /// The file itself is at fault, so only a new version of it or a replay tries again.
    pub lasting: bool,
}

impl From<Failure> for Problem {
    fn from(Failure { stage, task, attempts, cause, .. }: Failure) -> Self {
        Self { cause, stage, batch: task, attempts, lasting: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Indices into the model's words, with their scores, best first.
    Tagged(Vec<(u32, f32)>),
    Skipped(SkipKind),
    Failed(Problem),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub entry: Entry,
    pub outcome: Outcome,
}

impl Keyed for Row {
    const TABLE_KIND: &'static str = "result-table";
    const PAGE_KIND: &'static str = "result-page";

    fn key(&self) -> &Name {
        &self.entry.name
    }
}

impl Row {
    pub fn problem(&self) -> Option<&Problem> {
        if let Outcome::Failed(problem) = &self.outcome { Some(problem) } else { None }
    }
}

/// Everything beside the image that its tags depend on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tagger {
    pub model: Ref<Model>,
    pub choice: Choice,
    /// Changes with any task's version, so that after an upgrade no output mixes old tags with new.
    pub computation: Id,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    /// `None` for a run that tags nothing, and lists only its failures.
    pub tagger: Option<Tagger>,
    pub rows: Table<Row>,
    /// The failed rows again, so that finding them reads no others.
    pub failures: Table<Row>,
}

impl Stored for Results {
    const KIND: &'static str = "results";
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub tagged: u64,
    /// By this run; the rest of the tagged images were reused.
    pub decoded: u64,
    pub failed: u64,
    /// Those of the failed that were not the file's own fault.
    pub unreached: u64,
    pub skipped: Skipped,
    /// Listed by the job's last run, and gone since.
    pub deleted: u64,
}

impl Counts {
    pub fn add(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Tagged(_) => self.tagged += 1,
            Outcome::Skipped(kind) => self.skipped.count(*kind),
            Outcome::Failed(problem) => {
                self.failed += 1;
                self.unreached += u64::from(!problem.lasting);
            }
        }
    }

    pub fn reused(&self) -> u64 {
        self.tagged.saturating_sub(self.decoded)
    }
}

/// Makes the images that could not be read the results of a run that tags nothing.
pub async fn record_failures(run: &Run, entries: &[Entry], seen: &[Seen]) -> Result<()> {
    let (mut writer, mut counts) = (TableWriter::new(&run.scheduler), Counts::default());
    for (entry, seen) in entries.iter().zip(seen) {
        if let Seen::Failed(problem) = seen {
            let outcome = Outcome::Failed(problem.clone());
            counts.add(&outcome);
            writer.push(Row { entry: entry.clone(), outcome }).await?;
        }
    }
    let results =
        run.scheduler.put(&Results { failures: writer.finish().await?, ..Results::default() }).await?;
    run.update(|state| {
        state.counts = Counts { decoded: state.counts.decoded, ..counts };
        state.results = Some(results);
    });
    Ok(())
}

/// The failed rows of a run's results, if it has any yet.
pub async fn failures(store: &Store, results: Option<Ref<Results>>) -> Result<Table<Row>> {
    let Some(results) = results else { return Ok(Table::default()) };
    Ok(store.get(results).await?.failures.clone())
}
