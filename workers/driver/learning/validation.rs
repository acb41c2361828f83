//! Held-out folds, and scoring trial models on them through the flow that tags a corpus.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use tagmill_flow::{Ref, Result, Scheduler};
use tagmill_learn::Rows;
use tagmill_learn::decision::Method;
use tagmill_learn::folds::{MOST_HELD_OUT, folds};
use tagmill_learn::metrics::{Tally, customary_top};
use tagmill_schema::features::Selection;
use tagmill_schema::matching::{MatchCosine, Matches, Query};
use tagmill_schema::model::{Choice, CosineShard, Shard, Trained, WordCounts};
use tagmill_schema::refine::{Findings, Refine};
use tagmill_schema::space::Space;
use tagmill_schema::train::{Calibrate, Calibration, Hidden, Truths};

use super::reference::Reference;
use super::tagging::find;
use crate::extraction::GROUP_IMAGES;

/// The neighbours among which an image's near copies are looked for.
const COPIES_SOUGHT: usize = 16;
/// Settings are compared on as many folds as it takes to have this many images.
const TUNING_IMAGES: usize = 800;
/// With fewer, the best setting is mostly luck, so the usual ones stay.
const FEWEST_TUNING_IMAGES: usize = 200;

pub struct Fold {
    pub hidden: Ref<Hidden>,
    selections: Vec<Ref<Selection>>,
    truths: Vec<Vec<u32>>,
}

pub struct Validation<'a> {
    scheduler: &'a Scheduler,
    pub folds: Vec<Fold>,
    /// The number of tags that settings are compared at.
    pub top: usize,
    untestable: BTreeSet<u32>,
}

impl<'a> Validation<'a> {
    pub async fn new(
        scheduler: &'a Scheduler,
        reference: &Reference,
        space: Ref<Space>,
        index: &[Shard<CosineShard>],
    ) -> Result<Self> {
        let sample = reference.images.len().min(MOST_HELD_OUT);
        let nearest = (0..sample).step_by(GROUP_IMAGES).map(|first| async move {
            let range = first..sample.min(first + GROUP_IMAGES);
            let images = reference.select(scheduler, range.clone()).await?;
            let query = Query { images, neighbours: COPIES_SOUGHT, among: None, hidden: None };
            let search =
                async |&shard| scheduler.get(scheduler.run(MatchCosine { query, space, shard }).await?).await;
            let matches = try_join_all(index.iter().map(search)).await?;
            Result::<Vec<_>>::Ok(
                (0..range.len()).map(|image| Matches::merge(&matches, image, COPIES_SOUGHT)).collect(),
            )
        });
        let nearest: Rows<_> = try_join_all(nearest).await?.into_iter().flatten().collect();

        let truths = reference.reading.texts.truths(sample);
        let mut validation =
            Self { scheduler, folds: Vec::new(), top: customary_top(&truths), untestable: BTreeSet::new() };
        for fold in folds(reference.images.len(), &nearest) {
            let select = async |images: &[u32]| {
                scheduler
                    .put(&Selection(images.iter().map(|&image| reference.images[image as usize]).collect()))
                    .await
            };
            validation
                .untestable
                .extend(fold.untestable(&reference.reading.texts, &reference.reading.counts));
            validation.folds.push(Fold {
                selections: try_join_all(fold.scored.chunks(GROUP_IMAGES).map(select)).await?,
                truths: fold.scored.iter().map(|&image| truths[image as usize].clone()).collect(),
                hidden: scheduler.put(&Hidden(fold.hidden)).await?,
            });
        }
        Ok(validation)
    }

    /// The folds that settings are chosen on: none, if the reference is too small for that.
    pub fn tuning_folds(&self) -> &[Fold] {
        let images = |count: usize| self.folds[..count].iter().map(|fold| fold.truths.len()).sum::<usize>();
        let count =
            (0..self.folds.len()).find(|&count| images(count) >= TUNING_IMAGES).unwrap_or(self.folds.len());
        &self.folds[..if images(count) < FEWEST_TUNING_IMAGES { 0 } else { count }]
    }

    /// Runs the first folds' images up to refinement, each with the model that has not seen them.
    async fn find(&self, models: &[Trained], choice: Choice) -> Result<Vec<Findings>> {
        let mut searches = Vec::new();
        for (fold, model) in self.folds.iter().zip(models) {
            let model = self.scheduler.put(model).await?;
            searches.extend(
                fold.selections
                    .iter()
                    .map(|&images| find(self.scheduler, model, images, Some(fold.hidden), choice)),
            );
        }
        try_join_all(searches).await
    }

    fn truths(&self) -> impl Iterator<Item = &Vec<u32>> {
        self.folds.iter().flat_map(|fold| &fold.truths)
    }

    /// How well a trial does, given its model for each tuning fold.
    pub async fn merit(&self, models: &[Trained]) -> Result<f64> {
        let choice = Choice { top: Some(self.top), min_score: None };
        let refine =
            async |findings| self.scheduler.get(self.scheduler.run(Refine { findings, choice }).await?).await;
        let tags = try_join_all(self.find(models, choice).await?.into_iter().map(refine)).await?;
        let mut tally = Tally::default();
        for (tags, truth) in tags.iter().flat_map(|tags| tags.0.iter()).zip(self.truths()) {
            tally.add(tags.iter().map(|&(word, _)| word), truth);
        }
        Ok(tally.quality().merit())
    }

    /// Fits the decision, given a model for each fold.
    pub async fn calibrate(
        &self,
        models: &[Trained],
        method: Method,
        counts: Ref<WordCounts>,
    ) -> Result<Ref<Calibration>> {
        let findings = self.find(models, Choice::default()).await?;
        let evidence =
            try_join_all(findings.into_iter().map(|findings| self.scheduler.run(findings))).await?;
        let truths = self
            .scheduler
            .put(&Truths { words: self.truths().cloned().collect(), untestable: self.untestable.clone() })
            .await?;
        self.scheduler.run(Calibrate { method, evidence, truths, counts }).await
    }
}

/// A setting, with how well it did.
#[derive(Clone)]
pub struct Tried<T> {
    pub setting: T,
    pub merit: f64,
}

/// Runs trials side by side and gives the best; of equals, the first.
pub async fn best_trial<T>(
    trials: impl IntoIterator<Item = impl Future<Output = Result<Tried<T>>>>,
) -> Result<Tried<T>> {
    let tried = try_join_all(trials).await?.into_iter();
    Ok(tried
        .reduce(|best, other| if other.merit > best.merit { other } else { best })
        .expect("something was tried"))
}
