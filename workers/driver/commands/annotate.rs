//! `tagmill annotate`

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tagmill_corpus::source::{Filter, Source};
use tagmill_flow::{Id, Ref, Store};
use tagmill_learn::zero_shot::WordList;
use tagmill_schema::model::{Choice, Model};

use crate::annotation::Annotation;
use crate::annotation::survey::{Finding, Survey};
use crate::encoders::{Origin, SIGLIP};
use crate::ledger::Snapshot;
use crate::models::ModelName;
use crate::output::{Output, OutputArgs};
use crate::results::{Results, Row, Tagger};
use crate::runs::jobs::Job;
use crate::runs::{Run, RunState, Workers, summary};
use crate::session::Session;
use crate::table::{PAGE_ROWS, Table, TableWriter};
use crate::text::{count, counted, print};
use crate::{learning, workers};

/// Tag images, from a word list or with a trained model
#[derive(clap::Args)]
pub struct Annotate {
    /// A file, a folder, an s3:// prefix, a .txt list of paths, or tar shards
    images: OsString,
    /// A model from `tagmill train`, as NAME or NAME@VERSION
    #[arg(long, value_name = "NAME", conflicts_with_all = ["words", "encoder"])]
    model: Option<ModelName>,
    /// A file of one word or phrase a line, or `builtin` [default: builtin]
    #[arg(long, value_name = "FILE")]
    words: Option<PathBuf>,
    /// Give exactly K tags [default: those that pass the threshold, at most 10]
    #[arg(long, value_name = "K")]
    top: Option<NonZeroU16>,
    /// Give only tags that score at least P, from 0 to 1
    #[arg(long, value_name = "P", value_parser = |text: &str| between_zero_and(1.0, text))]
    min_score: Option<f64>,
    /// The SigLIP checkpoint for a word list: a hub name, or a folder that holds its files
    #[arg(long, value_name = "NAME", default_value = SIGLIP)]
    encoder: String,
    /// Take only names that match one of these patterns
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out names that match any of these patterns
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// The name of this series of runs [default: the source's]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    job: Option<String>,
    /// Exit 0 if at most this share of the images fail; over it, exit 1 and leave the last output
    #[arg(long, value_name = "PERCENT", value_parser = |text: &str| between_zero_and(100.0, text.trim_end_matches('%')))]
    max_failed: Option<f64>,
    /// Go on though more than half of the last run's images are gone
    #[arg(long)]
    allow_vanished: bool,
    /// Say what the run would do, and do none of it
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: OutputArgs,
}

/// What `--words` names.
pub(super) fn word_list(path: &Path) -> Result<WordList> {
    Ok(if path == Path::new("builtin") {
        WordList::builtin()
    } else {
        WordList::plain(tagmill_corpus::words::read_list(path)?)
    })
}

/// What `--top` and `--min-score` ask for.
pub(super) fn choice(top: Option<NonZeroU16>, min_score: Option<f64>) -> Choice {
    Choice { top: top.map(|top| top.get().into()), min_score: min_score.map(|score| score as f32) }
}

pub(super) fn between_zero_and(most: f64, text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=most).contains(value))
        .ok_or(format!("expected a number from 0 to {most}"))
}

/// Where the tags come from.
enum Vocabulary {
    Trained { name: String, model: Ref<Model> },
    List { name: String, words: WordList, encoder: Origin },
}

/// The job's last finished run.
#[derive(Default)]
struct Previous {
    results: Option<Ref<Results>>,
    tagger: Option<Tagger>,
    source: Option<Source>,
    rows: Table<Row>,
}

impl Previous {
    async fn read(store: &Store, last: Option<RunState>, is_damaged: impl Fn(Id) -> bool) -> Result<Self> {
        let Some((annotation, results)) = last.and_then(|run| run.annotation.zip(run.results)) else {
            return Ok(Self::default());
        };
        let rows = store.get(results).await?.rows.intact(is_damaged);
        Ok(Self {
            results: Some(results),
            tagger: Some(annotation.tagger),
            source: Some(annotation.source),
            rows,
        })
    }
}

impl Annotate {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let named = self.job.as_ref().filter(|_| !self.dry_run).map(|name| RunState::new(Job::named(name)));
        let outcome = self.start(&session, named.clone()).await;
        // A scheduled job that could not even start must not look as if it had never been due.
        if let (Some(state), Err(error)) = (named, &outcome) {
            state.record_false_start(&session.store, error).await.ok();
        }
        outcome
    }

    async fn start(&self, session: &Session, state: Option<RunState>) -> Result<ExitCode> {
        let source = Source::resolve(
            &self.images,
            Filter { include: self.include.clone(), exclude: self.exclude.clone() },
        )?;
        source.reachable(&session.sources).await?;
        let vocabulary = self.vocabulary(&session.store).await?;
        let output = self.output.resolve(&source)?;
        let job = self.job.as_ref().map_or_else(|| Job::over(&source), Job::named);
        if self.dry_run {
            return self
                .rehearse(session, &source, &job, &vocabulary, &output)
                .await
                .map(|()| ExitCode::SUCCESS);
        }
        output.check(session).await?;

        let plan = async |run: &Run| self.plan(run, &source, &vocabulary, &output).await;
        let state = state.unwrap_or_else(|| RunState::new(job));
        let (written, state) = Run::drive(session, state, Workers::Configured, plan).await?;
        summary::say_ending(&session.store, &state, written).await
    }

    async fn vocabulary(&self, store: &Store) -> Result<Vocabulary> {
        if let Some(named) = &self.model {
            let version = named.resolve(store).await?;
            return Ok(Vocabulary::Trained {
                name: format!("{}@{}", named.name, version.number),
                model: version.model,
            });
        }
        let (name, words) = match self.words.as_ref().filter(|path| path.as_os_str() != "builtin") {
            Some(path) => (path.display().to_string(), word_list(path)?),
            None => ("the built-in words".to_owned(), WordList::builtin()),
        };
        Ok(Vocabulary::List { name, words, encoder: Origin::parse(&self.encoder)? })
    }

    async fn plan(
        &self,
        run: &Run,
        source: &Source,
        vocabulary: &Vocabulary,
        output: &Output,
    ) -> Result<Option<String>> {
        let (scheduler, is_damaged) = (&run.scheduler, |id| run.scheduler.is_damaged(id));
        let last = run.state().job.last_finished(run.store(), is_damaged).await?;
        let model = if let Vocabulary::Trained { model, .. } = vocabulary { Some(model.id()) } else { None };
        scheduler.pin(last.iter().filter_map(|run| Some(run.results?.id())).chain(model)).await?;
        let previous = Previous::read(run.store(), last, is_damaged).await?;

        run.begin("Listing images", None);
        let (mut listing, mut gone) = (TableWriter::new(scheduler), TableWriter::new(scheduler));
        let note = async |finding| match finding {
            Finding::Listed(entry) => {
                run.advance(1);
                Ok(listing.push(entry).await?)
            }
            // A job that has moved to another source says nothing about the old one's files.
            Finding::Gone(entry) if previous.source.as_ref() == Some(source) => Ok(gone.push(entry).await?),
            Finding::Gone(_) => Ok(()),
        };
        let survey = Survey::take(&run.session, source, &previous.rows, note).await?;
        survey.check(source, self.allow_vanished)?;

        let (model_name, model) = match vocabulary {
            Vocabulary::Trained { name, model } => (name.clone(), *model),
            Vocabulary::List { name, words, encoder } => (
                name.clone(),
                learning::zero_shot_model(run, &encoder.load(run).await?, words.clone()).await?,
            ),
        };
        let choice = choice(self.top, self.min_score);
        let annotation = Annotation {
            source: source.clone(),
            listing: scheduler.put(&listing.finish().await?).await?,
            unlisted: survey.unlisted,
            model_name,
            tagger: Tagger { model, choice, computation: workers::computation(&run.session.settings) },
            previous: previous.results,
            output: output.clone(),
            max_failed: self.max_failed,
        };
        run.update(|state| {
            (state.annotation, state.counts.deleted) = (Some(annotation.clone()), survey.deleted)
        });
        run.save().await?;

        let carried = if previous.tagger == Some(annotation.tagger) {
            survey.unchanged - survey.failed_before
        } else {
            0
        };
        run.begin("Tagging", Some(survey.listed() - carried));
        annotation.tag(run, previous.results, None, &gone.finish().await?).await?;
        annotation.deliver(run).await
    }

    async fn rehearse(
        &self,
        session: &Session,
        source: &Source,
        job: &Job,
        vocabulary: &Vocabulary,
        output: &Output,
    ) -> Result<()> {
        let store = &session.store;
        let (name, settings) = match vocabulary {
            Vocabulary::Trained { name, model } => {
                (name, Some(store.get(*model).await?.corpus_features.clone()))
            }
            Vocabulary::List { name, encoder, .. } => {
                (name, encoder.stored(store).await?.map(|encoder| encoder.features()))
            }
        };
        let ledger = Snapshot::glance(store, source.volume(), settings.as_ref()).await?;
        let previous = Previous::read(store, job.last_finished(store, |_| false).await?, |_| false).await?;

        let (mut page, mut known) = (Vec::new(), 0);
        let count_known =
            async |page: Vec<_>| anyhow::Ok(ledger.find(&page).await?.iter().flatten().count() as u64);
        let note = async |finding| {
            if let Finding::Listed(entry) = finding {
                page.push(entry);
            }
            if page.len() == PAGE_ROWS {
                known += count_known(std::mem::take(&mut page)).await?;
            }
            Ok(())
        };
        let survey = Survey::take(session, source, &previous.rows, note).await?;
        known += count_known(page).await?;
        survey.check(source, self.allow_vanished)?;

        let [new, changed, unchanged, deleted] =
            [survey.new, survey.changed, survey.unchanged, survey.deleted].map(count);
        print(format_args!(
            "{source}: {new} new, {changed} changed, {unchanged} unchanged, {deleted} deleted."
        ))?;
        let decoded = counted(survey.listed() - known, "file");
        Ok(print(format_args!(
            "The run would decode {decoded}, tag with {name}, and write to {}.",
            output.destination
        ))?)
    }
}
