//! `tagmill evaluate`

use std::ffi::{OsStr, OsString};
use std::num::NonZeroU16;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;
use tagmill_corpus::Entry;
use tagmill_corpus::labels::{self, Options};
use tagmill_learn::metrics::Quality;
use tagmill_schema::model::Choice;

use super::annotate::{between_zero_and, choice};
use super::label_options::LabelOptions;
use crate::learning::{self, Scorer};
use crate::models::ModelName;
use crate::runs::jobs::Job;
use crate::runs::{Run, RunState, Workers, summary};
use crate::session::Session;
use crate::text::{count, counted, print, print_json, say};

/// Score a model, or tags written earlier, against labels
///
/// Labels that could not have been given do not count: with --model, those outside its vocabulary. A file of
/// predictions does not say what its vocabulary was, so there every label counts, unless --train names the
/// labels that it was learnt from.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("tags").required(true).args(["model", "predictions"]))]
pub struct Evaluate {
    /// The true labels: a label file, or a folder of images that carry their labels
    labels: OsString,
    /// Tag the labelled images with this model, as NAME or NAME@VERSION
    #[arg(long, value_name = "NAME")]
    model: Option<ModelName>,
    /// Score this output of `tagmill annotate`, or this label file; no image is read
    #[arg(long, value_name = "FILE")]
    predictions: Option<OsString>,
    /// With --predictions, count only the words that these training labels use
    #[arg(long, value_name = "LABELS", conflicts_with = "model")]
    train: Option<OsString>,
    /// With --model, what the label file's paths are relative to [default: its own folder]
    #[arg(long, value_name = "DIR", conflicts_with = "predictions")]
    images: Option<OsString>,
    /// Score K tags an image [default: those that pass the model's threshold, or all that were predicted]
    #[arg(long, value_name = "K")]
    top: Option<NonZeroU16>,
    /// Score only tags that score at least P, from 0 to 1
    #[arg(long, value_name = "P", value_parser = |text: &str| between_zero_and(1.0, text))]
    min_score: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    label_options: LabelOptions,
}

impl Evaluate {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let choice = choice(self.top, self.min_score);
        let options = self.label_options.clone().into();
        match (&self.model, &self.predictions) {
            (Some(model), _) => self.model(&session, model, choice, &options).await,
            (_, Some(predictions)) => self.predictions(&session, predictions, choice, &options).await,
            (None, None) => unreachable!("one of them is required"),
        }
    }

    async fn model(
        &self,
        session: &Session,
        name: &ModelName,
        choice: Choice,
        options: &Options,
    ) -> Result<ExitCode> {
        let model = name.resolve(&session.store).await?.model;
        let labelled = labels::read(&self.labels, self.images.as_deref(), options, &session.sources).await?;
        say(&labelled);
        let entries: Vec<Entry> = labelled.iter().map(|(entry, _)| entry.clone()).collect();
        let plan = async |run: &Run| {
            run.scheduler.pin([model.id()]).await?;
            Ok((learning::tag_entries(run, model, &entries, choice).await?, run.scheduler.get(model).await?))
        };
        let job = Job::named(format!("evaluate {}", name.name));
        let ((tags, model), state) =
            Run::drive(session, RunState::new(job), Workers::Configured, plan).await?;
        let tags = tags.iter().map(|words| words.iter().map(|&word| model.word(word)).collect()).collect();
        self.report(Scorer { tags, vocabulary: Some(&model.vocabulary.words) }.score(&labelled)?)?;
        summary::say_unread(&session.store, &state, labelled.missing.len()).await
    }

    async fn predictions(
        &self,
        session: &Session,
        file: &OsStr,
        choice: Choice,
        options: &Options,
    ) -> Result<ExitCode> {
        let labelled = labels::read_names(&self.labels, options, &session.sources).await?;
        let predictions = labels::read_predictions(file, &session.sources).await?;
        let mut vocabulary = None;
        if let Some(train) = &self.train {
            vocabulary =
                Some(learning::vocabulary_of(&labels::read_names(train, options, &session.sources).await?));
        }
        say(&labelled);
        let found = predictions.of(labelled.iter().map(|(name, _)| name));
        let absent = found.iter().filter(|tags| tags.is_none()).count();
        ensure!(
            absent < found.len(),
            "{} names none of the images of {}",
            file.display(),
            self.labels.display()
        );
        if absent > 0 {
            say(format_args!(
                "With no prediction, and so counted as untagged: {}.",
                counted(absent as u64, "image")
            ));
        }
        let chosen = found.iter().map(|tags| {
            let passed = tags
                .iter()
                .copied()
                .flatten()
                .filter(|(_, score)| choice.min_score.is_none_or(|least| *score >= least));
            passed.take(choice.top.unwrap_or(usize::MAX)).map(|(word, _)| word.as_str()).collect()
        });
        self.report(Scorer { tags: chosen.collect(), vocabulary: vocabulary.as_deref() }.score(&labelled)?)?;
        Ok(ExitCode::SUCCESS)
    }

    fn report(&self, (quality, unknown_words): (Quality, usize)) -> Result<()> {
        if unknown_words > 0 {
            say(format_args!(
                "Outside the vocabulary, and so not counted: {}.",
                counted(unknown_words as u64, "word")
            ));
        }
        let Quality { images, words, n_plus, mean_correct, total_correct, correct_by_rank, .. } = &quality;
        let [precision, recall, f1, overall_f1, coverage] =
            [quality.precision, quality.recall, quality.f1, quality.overall_f1, quality.coverage]
                .map(|share| (1000.0 * share).round() / 10.0);
        if self.json {
            return Ok(print_json(&json!({
                "images": images, "words": words, "unknown_words": unknown_words,
                "precision": precision, "recall": recall, "f1": f1, "n_plus": n_plus, "overall_f1": overall_f1,
                "coverage": coverage, "mean_correct": (100.0 * mean_correct).round() / 100.0,
                "total_correct": total_correct, "correct_by_rank": correct_by_rank,
            }))?);
        }
        let by_rank: Vec<String> = correct_by_rank.iter().map(u64::to_string).collect();
        Ok(print(format_args!(
            "Images           {}\n\
             Words            {}\n\
             Precision        {precision:.1}  (mean over the words)\n\
             Recall           {recall:.1}  (mean over the words)\n\
             F1               {f1:.1}\n\
             N+               {n_plus}  (words that were right at least once)\n\
             Overall F1       {overall_f1:.1}  (all tags together)\n\
             Coverage         {coverage:.1}%  (images with a correct tag)\n\
             Correct tags     {}, or {mean_correct:.2} for each of those images\n\
             Correct by rank  {}",
            count(*images),
            count(*words),
            count(*total_correct),
            by_rank.join(" "),
        ))?)
    }
}
