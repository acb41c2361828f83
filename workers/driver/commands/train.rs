//! `tagmill train`

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use tagmill_corpus::{labels, words};
use tagmill_learn::decision;
use tagmill_learn::words::ClickRule;

use super::annotate::{between_zero_and, word_list};
use super::label_options::LabelOptions;
use super::search_options::SearchOptions;
use crate::Usage;
use crate::encoders::Origin;
use crate::learning::{Preset, Recipe, Thesaurus, Training};
use crate::models::{self, ModelName};
use crate::runs::jobs::Job;
use crate::runs::{Run, RunState, Workers, summary};
use crate::session::Session;
use crate::text::say;

/// Learn your own words from tagged images, captions or a click log
#[derive(clap::Args)]
pub struct Train {
    /// A label file, such as lines of `a.jpg<TAB>sky,sea`, or a folder of images that carry their labels
    #[arg(required_unless_present = "search")]
    labels: Option<OsString>,
    /// The name to store the model under; an earlier model of that name stays as an older version
    #[arg(long, value_name = "NAME", value_parser = models::new_name)]
    model: String,
    /// What the label file's paths are relative to [default: its own folder]
    #[arg(long, value_name = "DIR", requires = "labels")]
    images: Option<OsString>,
    /// More words, which need no example: a file of one word or phrase a line, or `builtin`
    #[arg(long, value_name = "FILE")]
    words: Option<PathBuf>,
    /// Words never to learn or give, one a line
    #[arg(long, value_name = "FILE")]
    deny: Option<PathBuf>,
    /// The features to take from each image
    #[arg(long, value_name = "P", default_value = "default")]
    preset: Preset,
    /// Another checkpoint for the preset's first encoder: a hub name, or a folder that holds its files
    #[arg(long, value_name = "NAME")]
    encoder: Option<String>,
    /// Every signal fused, or one paper's method alone
    #[arg(long, value_name = "M", default_value = "hybrid")]
    method: Method,
    /// Recognise edited copies of reference images by SIFT, as the presets best and classic do
    #[arg(long)]
    copies: bool,
    /// Add broader words to tags, from the WordNet database in this folder
    #[arg(long, value_name = "DIR")]
    wordnet: Option<PathBuf>,
    #[command(flatten)]
    label_options: LabelOptions,
    #[command(flatten)]
    search: SearchOptions,
    #[command(flatten)]
    clicks: Clicks,
    #[command(flatten)]
    fixed: Fixed,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    /// Every signal, weighed on held-out images
    Hybrid,
    /// PAMIR's initial words
    Pamir,
    /// The words of similar images, by similarity times word weight
    Expand,
    /// PAMIR's initial words, ordered by how many similar images have them
    Rerank,
    /// The Continuous Relevance Model
    Crm,
    /// CRM with beam search over sets of words
    BsCrm,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ClickWeight {
    /// The number of clicks
    Count,
    /// The image's share of its query's clicks
    Fraction,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Click logs")]
struct Clicks {
    /// What a query's words weigh for an image
    #[arg(long, value_name = "BY", default_value = "count")]
    click_weight: ClickWeight,
    /// Ignore an image that got fewer of a query's clicks than this
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    min_clicks: u32,
    /// Ignore an image that got a smaller share of a query's clicks than this, from 0 to 1
    #[arg(long, value_name = "F", value_parser = |text: &str| between_zero_and(1.0, text))]
    min_click_fraction: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings that are otherwise chosen for you")]
struct Fixed {
    /// Train PAMIR in this many shards [default: one for each 16,384 images]
    #[arg(long, value_name = "N")]
    pamir_shards: Option<NonZeroU16>,
    /// Cut the index into this many shards, which changes no tag [default: one for each 32,768 images]
    #[arg(long, value_name = "N")]
    index_shards: Option<NonZeroU16>,
    /// The power of CRM's Minkowski kernel, from 0.1 to 4; 2 is Gaussian [default: the best on held-out images]
    #[arg(long, value_name = "P", value_parser = kernel_power)]
    kernel_power: Option<f32>,
    /// The sets that beam search keeps, from 1 to 1000 [default: the best on held-out images]
    #[arg(long, value_name = "B", value_parser = clap::value_parser!(u16).range(1..=1000))]
    beam_width: Option<u16>,
    /// Fit the classic preset's codebooks again, which reads every image again [default: keep the model's]
    #[arg(long)]
    refit: bool,
}

fn kernel_power(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|power| (0.1..=4.0).contains(power)).ok_or("expected a number from 0.1 to 4")
}

fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Train {
    pub async fn run(self, session: Session) -> Result<ExitCode> {
        let recipe = self.recipe();
        self.check(&recipe)?;
        let encoders = self
            .preset
            .encoders(self.encoder.as_deref())
            .into_iter()
            .map(Origin::parse)
            .collect::<Result<_>>()?;
        let listed = self.words.as_deref().map(word_list).transpose()?;
        let denied = self.deny.as_deref().map(words::read_list).transpose()?.unwrap_or_default();
        let fetching = self.search.fetching()?;
        let thesaurus = self.wordnet.as_deref().map(Thesaurus::read).transpose()?;
        let mut labelled = None;
        if let Some(labels) = &self.labels {
            let options = self.label_options.into();
            say(labelled
                .insert(labels::read(labels, self.images.as_deref(), &options, &session.sources).await?));
        }

        let earlier =
            ModelName { name: self.model.clone(), version: None }.resolve(&session.store).await.ok();
        let training = Training {
            labelled,
            fetching,
            thesaurus,
            preset: self.preset,
            encoders,
            listed,
            denied,
            clicks: ClickRule {
                by_fraction: self.clicks.click_weight == ClickWeight::Fraction,
                min_clicks: self.clicks.min_clicks as f32,
                min_fraction: self.clicks.min_click_fraction.unwrap_or(0.0) as f32,
            },
            recipe,
            earlier: earlier.filter(|_| !self.fixed.refit).map(|version| version.model),
            summary: vec![("Preset".into(), name_of(self.preset)), ("Method".into(), name_of(self.method))],
        };
        let plan = async |run: &Run| {
            let model = training.run(run).await?;
            Ok((
                models::publish(run.store(), &self.model, run.scheduler.put(&model).await?).await?,
                model.summary,
            ))
        };
        let job = Job::named(format!("train {}", self.model));
        let ((version, described), state) =
            Run::drive(&session, RunState::new(job), Workers::Configured, plan).await?;
        say(format_args!("Trained {}@{version}\n{described}", self.model));
        let missing = training.labelled.map_or(0, |labelled| labelled.missing.len());
        summary::say_unread(&session.store, &state, missing).await
    }

    fn recipe(&self) -> Recipe {
        let count = |count: Option<NonZeroU16>| count.map(|count| count.get().into());
        Recipe {
            method: match self.method {
                Method::Hybrid => decision::Method::Hybrid,
                Method::Pamir => decision::Method::Pamir,
                Method::Expand => decision::Method::Expand,
                Method::Rerank => decision::Method::Rerank,
                Method::Crm => decision::Method::Crm,
                Method::BsCrm => decision::Method::BsCrm,
            },
            classic: self.preset == Preset::Classic,
            finds_copies: self.copies || (self.preset.has_sift() && matches!(self.method, Method::Hybrid)),
            pamir_shards: count(self.fixed.pamir_shards),
            index_shards: count(self.fixed.index_shards),
            kernel_power: self.fixed.kernel_power,
            beam_width: self.fixed.beam_width.map(usize::from),
        }
    }

    /// Refuses a flag that would have no effect, before anything is read or downloaded.
    fn check(&self, recipe: &Recipe) -> Result<(), Usage> {
        let reads_words = match self.preset {
            Preset::Classic => false,
            Preset::Fast => self.encoder.is_some(),
            Preset::Default | Preset::Best => true,
        };
        let has_beam = recipe.uses_crm() && recipe.method != decision::Method::Crm;
        let lacks_examples = self.words.is_some() && !self.search.is_wanted();
        let misuses = [
            (lacks_examples && !reads_words, "--words needs --preset default or best, which can read words"),
            (
                lacks_examples && !matches!(self.method, Method::Hybrid | Method::Pamir),
                "--words needs --method hybrid or pamir; the others give only words that have examples",
            ),
            (self.encoder.is_some() && self.preset == Preset::Classic, "--preset classic takes no --encoder"),
            (
                self.fixed.refit && self.preset != Preset::Classic,
                "only --preset classic has codebooks to --refit",
            ),
            (
                recipe.kernel_power.is_some() && !recipe.uses_crm(),
                "--kernel-power needs --method crm or bs-crm, or the classic hybrid",
            ),
            (
                recipe.beam_width.is_some() && !has_beam,
                "--beam-width needs --method bs-crm, or the classic hybrid",
            ),
        ];
        misuses
            .iter()
            .find(|(misused, _)| *misused)
            .map_or(Ok(()), |(_, message)| Err(Usage((*message).into())))
    }
}
