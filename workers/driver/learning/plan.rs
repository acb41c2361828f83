//! The plan of `train`: index the reference, choose settings on held-out folds, calibrate, and train on it all.

use futures::future::try_join_all;
use tagmill_flow::{Ref, Result, Scheduler};
use tagmill_learn::decision::{Calibration, Decision, Method};
use tagmill_schema::copies::BuildCopies;
use tagmill_schema::features::Selection;
use tagmill_schema::matching::{BuildCosine, BuildCrm};
use tagmill_schema::model::{
    CosineIndex, CosineShard, CrmIndex, Index, Prompts, Shard, Trained, Vectors, Weights, WordCounts,
};
use tagmill_schema::retrieve::IndexTexts;
use tagmill_schema::train::{FitSpace, FitStandardiser, Project, StartWeights};

use super::crm::Tuner;
use super::pamir::{Schedule, Trainer};
use super::reference::{Partition, Reference};
use super::validation::Validation;

/// Means and document frequencies are taken from the first images, which are a random sample.
const STATISTICS_SAMPLE: usize = 8192;
const PAMIR_SHARD_SIZE: usize = 16_384;
const INDEX_SHARD_SIZE: usize = 32_768;
/// At most 2.5 million keypoints. A tree's answers depend on what it holds, so no flag changes this.
const COPY_SHARD_SIZE: usize = 4096;
/// Kernel ridge needs refine to hold every reference image's vector.
const MOST_IMAGES_FOR_RIDGE: usize = 32_768;

/// What is not given is chosen by the reference's size or by validation.
pub struct Recipe {
    pub method: Method,
    /// The features are the classic ones, so the hybrid gains from CRM and from their overview.
    pub classic: bool,
    pub finds_copies: bool,
    pub pamir_shards: Option<usize>,
    pub index_shards: Option<usize>,
    pub kernel_power: Option<f32>,
    pub beam_width: Option<usize>,
}

impl Recipe {
    pub fn uses_pamir(&self) -> bool {
        !matches!(self.method, Method::Crm | Method::BsCrm)
    }

    pub fn uses_crm(&self) -> bool {
        !self.uses_pamir() || (self.method == Method::Hybrid && self.classic)
    }
}

pub struct Outcome {
    pub model: Trained,
    pub calibration: Calibration,
    /// The settings that were used, as headings and values.
    pub settings: Vec<(String, String)>,
}

struct Plan<'a> {
    scheduler: &'a Scheduler,
    reference: &'a Reference,
    recipe: &'a Recipe,
    validation: Validation<'a>,
    /// The model before it has weights or indexes.
    bare: Trained,
}

/// PAMIR, trained.
struct Ranking {
    schedule: Schedule,
    vectors: Vec<Shard<Vectors>>,
    on_everything: Ref<Weights>,
    without_each_fold: Vec<Ref<Weights>>,
}

pub async fn train(
    scheduler: &Scheduler,
    reference: &Reference,
    prompts: Option<Ref<Prompts>>,
    recipe: &Recipe,
) -> Result<Outcome> {
    let method = recipe.method;
    let sample = reference.select(scheduler, 0..reference.images.len().min(STATISTICS_SAMPLE)).await?;
    let space = scheduler.by_content(scheduler.run(FitSpace { sample, overview: false }).await?).await?;
    let counts = scheduler.put(&WordCounts(reference.reading.counts.clone())).await?;
    let partition = reference.cut(scheduler, recipe.index_shards, INDEX_SHARD_SIZE).await?;
    let shards = partition.build(scheduler, |images| BuildCosine { space, images }).await?;
    let bare = Trained {
        space,
        weights: None,
        prompts: None,
        counts,
        texts: partition.texts.clone(),
        text_index: None,
        indexes: Vec::new(),
        listed: None,
        decision: Decision::uncalibrated(method),
    };
    let validation = Validation::new(scheduler, reference, space, &shards).await?;
    let plan = Plan { scheduler, reference, recipe, validation, bare };
    let (ranking, crm) = futures::try_join!(plan.pamir(prompts), plan.crm(&partition, sample))?;
    let settings = describe(ranking.as_ref(), crm.as_ref(), shards.len());

    let mut model = Trained { prompts: prompts.filter(|_| method == Method::Hybrid), ..plan.bare.clone() };
    model.indexes = plan.cosine_indexes(shards, ranking.as_ref(), &partition, sample).await?;
    if matches!(method, Method::Expand | Method::Rerank) || (ranking.is_some() && crm.is_some()) {
        let index = scheduler.run(IndexTexts { texts: partition.texts }).await?;
        model.text_index = Some(scheduler.by_content(index).await?);
    }
    model
        .indexes
        .extend(crm.map(|index| Index::Crm(CrmIndex { retrieved_only: ranking.is_some(), ..index })));

    let without = |fold: usize| Trained {
        weights: ranking.as_ref().map(|ranking| ranking.without_each_fold[fold]),
        ..model.clone()
    };
    let trials: Vec<_> = (0..plan.validation.folds.len()).map(without).collect();
    let calibration =
        scheduler.get(plan.validation.calibrate(&trials, method, counts).await?).await?.0.clone();
    model.weights = ranking.map(|ranking| ranking.on_everything);
    model.decision = calibration.decision.clone();
    if recipe.finds_copies {
        let partition = reference.cut(scheduler, None, COPY_SHARD_SIZE).await?;
        model.indexes.push(Index::Copies(partition.build(scheduler, |images| BuildCopies { images }).await?));
    }
    Ok(Outcome { model, calibration, settings })
}

impl Plan<'_> {
    async fn pamir(&self, prompts: Option<Ref<Prompts>>) -> Result<Option<Ranking>> {
        if !self.recipe.uses_pamir() {
            return Ok(None);
        }
        let (scheduler, Trained { space, counts, .. }) = (self.scheduler, self.bare.clone());
        let partition = self.reference.cut(scheduler, self.recipe.pamir_shards, PAMIR_SHARD_SIZE).await?;
        let (vectors, start) = futures::try_join!(
            partition.build(scheduler, |images| Project { space, images }),
            scheduler.run(StartWeights { space, words: self.reference.reading.words.len(), prompts }),
        )?;
        let trainer = Trainer {
            scheduler,
            start,
            vectors: &vectors,
            texts: &partition.texts,
            counts,
            seed: self.reference.seed,
        };
        let schedule = trainer.tune(&self.validation, &self.bare).await?;
        let folds =
            try_join_all(self.validation.folds.iter().map(|fold| trainer.train(schedule, Some(fold.hidden))));
        let (whole, without_each_fold) = futures::try_join!(trainer.train(schedule, None), folds)?;
        Ok(Some(Ranking {
            schedule,
            vectors,
            on_everything: scheduler.by_content(whole).await?,
            without_each_fold,
        }))
    }

    /// `shards` are those of PAMIR's space.
    async fn cosine_indexes(
        &self,
        shards: Vec<Shard<CosineShard>>,
        ranking: Option<&Ranking>,
        partition: &Partition,
        sample: Ref<Selection>,
    ) -> Result<Vec<Index>> {
        let (scheduler, &Recipe { method, classic, .. }) = (self.scheduler, self.recipe);
        // Hu's methods search only what the initial words retrieve. The hybrid's search is cheap enough not to.
        let retrieved_only = method != Method::Hybrid;
        let plain =
            CosineIndex { space: self.bare.space, shards, retrieved_only, votes: true, vectors: Vec::new() };
        let overview = async || {
            let space =
                scheduler.by_content(scheduler.run(FitSpace { sample, overview: true }).await?).await?;
            let shards = partition.build(scheduler, |images| BuildCosine { space, images }).await?;
            Result::<_>::Ok(CosineIndex { space, shards, ..plain.clone() })
        };
        let has_ridge = self.reference.images.len() <= MOST_IMAGES_FOR_RIDGE;
        let indexes = match (method, ranking) {
            (Method::Hybrid, _) if has_ridge && classic => {
                let index = overview().await?;
                let vectors =
                    partition.build(scheduler, |images| Project { space: index.space, images }).await?;
                vec![plain, CosineIndex { votes: false, vectors, ..index }]
            }
            (Method::Hybrid, Some(ranking)) if has_ridge => {
                vec![CosineIndex { vectors: ranking.vectors.clone(), ..plain }]
            }
            // Neighbours by visterms know less than PAMIR does, so counting their words would spoil its order.
            (Method::Rerank, _) if classic => vec![overview().await?],
            (Method::Hybrid | Method::Expand | Method::Rerank, _) => vec![plain],
            (Method::Pamir | Method::Crm | Method::BsCrm, _) => Vec::new(),
        };
        Ok(indexes.into_iter().map(Index::Cosine).collect())
    }

    async fn crm(&self, partition: &Partition, sample: Ref<Selection>) -> Result<Option<CrmIndex>> {
        if !self.recipe.uses_crm() {
            return Ok(None);
        }
        let standardiser =
            self.scheduler.by_content(self.scheduler.run(FitStandardiser { sample }).await?).await?;
        let shards = partition.build(self.scheduler, |images| BuildCrm { standardiser, images }).await?;
        Tuner { validation: &self.validation, bare: &self.bare, recipe: self.recipe }
            .tune(standardiser, shards)
            .await
            .map(Some)
    }
}

fn describe(ranking: Option<&Ranking>, crm: Option<&CrmIndex>, index_shards: usize) -> Vec<(String, String)> {
    let pamir = ranking.map(|Ranking { schedule, vectors, .. }| {
        (
            "PAMIR",
            format!(
                "c = {}, rounds = {}, shards = {}",
                schedule.aggressiveness,
                schedule.rounds,
                vectors.len()
            ),
        )
    });
    let crm = crm.map(|CrmIndex { kernel, smoothing, beam, .. }| {
        let beam = beam.map_or("no beam".to_owned(), |beam| format!("beam width = {}", beam.width));
        let (p, beta, mu, temperature) =
            (kernel.power, kernel.bandwidth, smoothing.mu, smoothing.temperature);
        ("CRM", format!("p = {p}, β = {beta}, μ = {mu}, temperature = {temperature:.1}, {beam}"))
    });
    let all = pamir.into_iter().chain(crm).chain([("Index shards", index_shards.to_string())]);
    all.map(|(heading, value)| (heading.to_owned(), value)).collect()
}
