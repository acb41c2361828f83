//! From labelled files to a whole model.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use tagmill_corpus::{Entry, labels, words};
use tagmill_flow::Ref;
use tagmill_learn::decision::Calibration;
use tagmill_learn::metrics::Quality;
use tagmill_learn::words::{ClickRule, Options};
use tagmill_learn::zero_shot::WordList;
use tagmill_schema::features::FeatureSettings;
use tagmill_schema::model::{Model, Prompts, Summary, Tagger, Vocabulary};

use super::plan::{self, Recipe};
use super::presets::Preset;
use super::reference::{Reference, features_of, spelling};
use super::zero_shot::embed_prompts;
use crate::encoders::Origin;
use crate::runs::Run;
use crate::text::{count, counted};

/// Quality measured on fewer held-out images than this is only a hint.
const FEW_IMAGES: u64 = 100;
const FEW_EXAMPLES: u32 = 3;
const NAMED_WORDS: usize = 8;

pub struct Training {
    pub labelled: labels::Reference,
    pub preset: Preset,
    pub encoders: Vec<Origin>,
    /// Words to add whether or not they have examples.
    pub listed: Option<WordList>,
    pub denied: Vec<String>,
    pub clicks: ClickRule,
    pub recipe: Recipe,
    /// The model whose codebooks are kept.
    pub earlier: Option<Ref<Model>>,
    /// The first lines of the model's summary.
    pub summary: Vec<(String, String)>,
}

impl Training {
    pub async fn run(&self, run: &Run) -> Result<Model> {
        let entries: Vec<Entry> = self.labelled.iter().map(|(entry, _)| entry.clone()).collect();
        let mut earlier = Vec::new();
        if let Some(model) = self.earlier.filter(|_| self.preset == Preset::Classic) {
            run.scheduler.pin([model.id()]).await?;
            earlier.clone_from(&run.scheduler.get(model).await?.reference_features.kinds);
        }
        let looks = self.preset.looks(run, &self.encoders, &entries, &earlier).await?;
        ensure!(
            self.listed.is_none() || looks.reader.is_some(),
            "--words needs an encoder that reads words, as --preset default and best have"
        );
        let files = features_of(run, looks.kinds.clone(), &entries).await?;
        drop(entries);
        let reference = Reference::new(&files, |file| self.labelled.labels(file), &self.options())?;

        let mut prompts = None;
        if let Some(encoder) = looks.reader.as_ref().filter(|_| self.recipe.uses_pamir()) {
            let embedded = embed_prompts(run, encoder, &self.prompts(&reference.reading.words)).await?;
            prompts = Some(run.scheduler.put(&Prompts(embedded)).await?);
        }
        run.begin("Training", None);

        let outcome = plan::train(&run.scheduler, &reference, prompts, &self.recipe).await?;

        let summary =
            [self.summary.clone(), describe(&reference), outcome.settings, quality(&outcome.calibration)]
                .concat();
        let (features, words) = (FeatureSettings { kinds: looks.kinds }, reference.reading.words);
        Ok(Model {
            reference_features: features.clone(),
            corpus_features: features,
            vocabulary: Vocabulary { parents: vec![Vec::new(); words.len()], words },
            tagger: Tagger::Trained(outcome.model),
            summary: Summary(summary),
        })
    }

    /// Each listed word with its prompt. A word that only the list's own tagger can keep off people is left out.
    fn listed(&self) -> impl Iterator<Item = (&String, String)> {
        self.listed.iter().flat_map(|list| {
            let all = list.words().iter().zip(list.prompts()).enumerate();
            all.filter(|&(word, _)| !list.is_guarded(word)).map(|(_, listed)| listed)
        })
    }

    fn options(&self) -> Options {
        let denied = self.denied.iter().map(|word| words::key(word)).collect();
        Options {
            listed: self.listed().map(|(word, _)| spelling(word)).collect(),
            denied,
            clicks: self.clicks,
        }
    }

    fn prompts(&self, vocabulary: &[String]) -> Vec<String> {
        let mut listed: HashMap<_, _> =
            self.listed().map(|(word, prompt)| (words::key(word), prompt)).collect();
        // Class folders are often named like golden_retriever.
        let plain = WordList::plain(vocabulary.iter().map(|word| word.replace('_', " ")).collect()).prompts();
        vocabulary
            .iter()
            .zip(plain)
            .map(|(word, plain)| listed.remove(&words::key(word)).unwrap_or(plain))
            .collect()
    }
}

fn describe(reference: &Reference) -> Vec<(String, String)> {
    let (words, counts) = (&reference.reading.words, &reference.reading.counts.counts);
    let aside = |number: usize, what: &str| {
        if number > 0 { format!("; {} {what}", count(number as u64)) } else { String::new() }
    };
    let images = counted(reference.images.len() as u64, "image")
        + &aside(reference.copies, "more merged with an identical file")
        + &aside(reference.wordless, "more left out for having no usable word");
    let untaught = aside(counts.iter().filter(|&&count| count == 0).count(), "of them with no example");
    let mut lines =
        vec![("Reference".into(), images), ("Words".into(), count(words.len() as u64) + &untaught)];
    let scarce: Vec<&str> = words
        .iter()
        .zip(counts)
        .filter(|(_, count)| (1..FEW_EXAMPLES).contains(count))
        .map(|(word, _)| &**word)
        .collect();
    if !scarce.is_empty() {
        let named = scarce[..scarce.len().min(NAMED_WORDS)].join(", ")
            + &aside(scarce.len().saturating_sub(NAMED_WORDS), "more");
        lines.push((format!("Under {FEW_EXAMPLES} examples"), named));
    }
    lines
}

fn quality(calibration: &Calibration) -> Vec<(String, String)> {
    let Calibration { decision, at_threshold, top, at_top } = calibration;
    let scores = |quality: &Quality| {
        format!("F1 {:.1}, overall F1 {:.1}", 100.0 * quality.f1, 100.0 * quality.overall_f1)
    };
    let mut lines = vec![("Threshold".to_owned(), decision.threshold.to_string())];
    if at_top.words == 0 {
        lines.push(("Quality".into(), "not measured, since no word has two different pictures".into()));
        return lines;
    }
    let caution = if at_top.images < FEW_IMAGES { ", too few for more than a hint of quality" } else { "" };
    lines.extend([
        (
            "Held out".into(),
            format!("{} and {}{caution}", counted(at_top.images, "image"), counted(at_top.words, "word")),
        ),
        (
            "Quality".into(),
            format!("{} at the threshold; {} with --top {top}", scores(at_threshold), scores(at_top)),
        ),
    ]);
    lines
}
