//! From labelled files to a whole model.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use tagmill_corpus::{labels, words};
use tagmill_flow::Ref;
use tagmill_learn::decision::{Calibration, Method};
use tagmill_learn::metrics::Quality;
use tagmill_learn::words::{ClickRule, Options};
use tagmill_learn::zero_shot::WordList;
use tagmill_schema::features::{FeatureKind, FeatureSettings};
use tagmill_schema::model::{Model, Prompts, Summary, Tagger, Vocabulary};

use super::broader::Thesaurus;
use super::examples::Examples;
use super::fetching::Fetching;
use super::plan::{self, Recipe};
use super::presets::Preset;
use super::reference::{Reference, features_of, spelling};
use super::zero_shot::{defer_to_list, embed_prompts};
use crate::encoders::Origin;
use crate::runs::Run;
use crate::text::{count, counted};

/// Quality measured on fewer held-out images than this is only a hint.
const FEW_IMAGES: u64 = 100;
const FEW_EXAMPLES: u32 = 3;
const NAMED_WORDS: usize = 8;

pub struct Training {
    pub labelled: Option<labels::Reference>,
    /// How to find images for the listed words.
    pub fetching: Option<Fetching>,
    pub thesaurus: Option<Thesaurus>,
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
        let (fetched, search_summary) = match &self.fetching {
            Some(fetching) => fetching.run(run, &self.wanted()).await?,
            None => Default::default(),
        };
        let examples = Examples::new(self.labelled.as_ref(), &fetched);
        let entries = examples.entries();
        ensure!(
            !entries.is_empty() || self.fetching.is_none(),
            "the search gave no image to learn from\n{}",
            Summary(search_summary)
        );
        let mut earlier = Vec::new();
        if let Some(model) = self.earlier.filter(|_| self.preset == Preset::Classic) {
            run.scheduler.pin([model.id()]).await?;
            earlier.clone_from(&run.scheduler.get(model).await?.reference_features.kinds);
        }
        let mut looks = self.preset.looks(run, &self.encoders, &entries, &earlier).await?;
        if self.preset.has_sift() || self.recipe.finds_copies {
            looks.kinds.push(FeatureKind::Sift(Default::default()));
        }
        ensure!(
            self.listed.is_none() || self.fetching.is_some() || looks.reader.is_some(),
            "--words needs an encoder that reads words, as --preset default and best have"
        );
        let files = features_of(run, looks.kinds.clone(), &entries).await?;
        drop(entries);
        // Only prompts can give a word that has no example.
        let reads = looks.reader.is_some() && matches!(self.recipe.method, Method::Hybrid | Method::Pamir);
        let reference = Reference::new(&files, |file| examples.labels(file), &self.options(reads))?;

        let mut prompts = None;
        if let Some(encoder) = looks.reader.as_ref().filter(|_| self.recipe.uses_pamir()) {
            let embedded = embed_prompts(run, encoder, &self.prompts(&reference.reading.words)).await?;
            prompts = Some(run.scheduler.put(&Prompts(embedded)).await?);
        }
        run.begin("Training", None);

        let mut outcome = plan::train(&run.scheduler, &reference, prompts, &self.recipe).await?;
        if let (Some(list), Some(encoder)) = (self.builtin(), &looks.reader) {
            defer_to_list(run, encoder, list, &reference.reading, &mut outcome.model).await?;
        }

        let mut summary = [
            self.summary.clone(),
            search_summary,
            describe(&reference),
            outcome.settings,
            quality(&outcome.calibration),
        ]
        .concat();
        let pictures = reference.name(&run.scheduler, |file| examples.picture(file)).await?;
        let (features, words) = (FeatureSettings { kinds: looks.kinds }, reference.reading.words);
        let mut vocabulary = Vocabulary { parents: vec![Vec::new(); words.len()], words };
        if let Some(thesaurus) = &self.thesaurus {
            summary.push(thesaurus.broaden(&mut vocabulary, &reference.reading.texts, &self.denied)?);
        }
        Ok(Model {
            reference_features: features.clone(),
            corpus_features: features,
            vocabulary,
            tagger: Tagger::Trained(run.scheduler.put(&outcome.model).await?),
            summary: Summary(summary),
            pictures,
        })
    }

    /// The built-in list, if its words are to be scored by its own recipe. The labels can say nothing of those
    /// words, and the recipe knows their rivals and parents.
    fn builtin(&self) -> Option<&WordList> {
        let untaught = self.recipe.method == Method::Hybrid && self.fetching.is_none();
        self.listed.as_ref().filter(|list| untaught && **list == WordList::builtin())
    }

    /// Each listed word with its prompt. A word that only the list's own tagger can keep off people is
    /// left out without it.
    fn listed(&self) -> impl Iterator<Item = (&String, String)> {
        let is_safe = self.builtin().is_some();
        self.listed.iter().flat_map(move |list| {
            let all = list.words().iter().zip(list.prompts()).enumerate();
            all.filter(move |&(word, _)| is_safe || !list.is_guarded(word)).map(|(_, listed)| listed)
        })
    }

    /// The words to search for.
    fn wanted(&self) -> Vec<&String> {
        let denied = self.options(false).denied;
        self.listed().map(|(word, _)| word).filter(|word| !denied.contains(&words::key(word))).collect()
    }

    fn options(&self, with_listed: bool) -> Options {
        let denied = self.denied.iter().map(|word| words::key(word)).collect();
        Options {
            listed: self.listed().filter(|_| with_listed).map(|(word, _)| spelling(word)).collect(),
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
            format!(
                "{}{caution}; judged on the {} with two or more pictures",
                counted(at_top.images, "image"),
                counted(at_top.words, "word")
            ),
        ),
        (
            "Quality".into(),
            format!("{} at the threshold; {} with --top {top}", scores(at_threshold), scores(at_top)),
        ),
    ]);
    lines
}
