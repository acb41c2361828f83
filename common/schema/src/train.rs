//! The train worker's tasks: which words go with which features?

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tagmill_flow::{Ref, Stored};
use tagmill_learn as learn;
use tagmill_learn::decision::Method;
use tagmill_learn::kmeans::KMeans;
use tagmill_learn::pamir::Round;

use crate::classic::Codebook;
use crate::declare::{stored, task};
use crate::features::Selection;
use crate::model::{Prompts, Shard, Texts, Vectors, Weights, WordCounts};
use crate::refine::Evidence;
use crate::space::{Space, Standardiser};

/// Clusters the descriptors that were sampled from some images.
#[derive(Serialize, Deserialize)]
pub struct FitCodebook {
    pub sample: Ref<Selection>,
    pub settings: KMeans,
}
task!(FitCodebook: TRAIN, "fit-codebook", version 1 => Codebook);

#[derive(Serialize, Deserialize)]
pub struct FitSpace {
    pub sample: Ref<Selection>,
    /// Of the classic overview, rather than of the embeddings or visterms.
    pub overview: bool,
}
task!(FitSpace: TRAIN, "fit-space", version 1 => Space);

#[derive(Serialize, Deserialize)]
pub struct FitStandardiser {
    pub sample: Ref<Selection>,
}
task!(FitStandardiser: TRAIN, "fit-standardiser", version 1 => Standardiser);

/// Gathers a shard's vectors once, for all the rounds that read them.
#[derive(Serialize, Deserialize)]
pub struct Project {
    pub space: Ref<Space>,
    pub images: Ref<Selection>,
}
task!(Project: TRAIN, "project", version 1 => Vectors);

#[derive(Serialize, Deserialize)]
pub struct StartWeights {
    pub space: Ref<Space>,
    pub words: usize,
    pub prompts: Option<Ref<Prompts>>,
}
task!(StartWeights: TRAIN, "start-weights", version 1 => Weights);

stored!(
    /// Reference images that are held out, ascending.
    Hidden(Vec<u32>) = "hidden"
);

/// One round of PAMIR on one shard.
#[derive(Serialize, Deserialize)]
pub struct TrainShard {
    pub start: Ref<Weights>,
    pub vectors: Shard<Vectors>,
    pub texts: Ref<Texts>,
    pub counts: Ref<WordCounts>,
    pub hidden: Option<Ref<Hidden>>,
    pub round: Round,
}
task!(TrainShard: TRAIN, "train-shard", version 1 => TrainedRows);

stored!(TrainedRows(learn::pamir::TrainedRows) = "trained-rows");

#[derive(Serialize, Deserialize)]
pub struct MergeShards {
    pub start: Ref<Weights>,
    pub shards: Vec<Ref<TrainedRows>>,
}
task!(MergeShards: TRAIN, "merge-shards", version 1 => Weights);

/// Fits fusion and the threshold to held-out images.
#[derive(Serialize, Deserialize)]
pub struct Calibrate {
    pub method: Method,
    pub evidence: Vec<Ref<Evidence>>,
    pub truths: Ref<Truths>,
    pub counts: Ref<WordCounts>,
}
task!(Calibrate: TRAIN, "calibrate", version 1 => Calibration);

#[derive(Serialize, Deserialize)]
pub struct Truths {
    /// The words of each image of the evidence.
    pub words: Vec<Vec<u32>>,
    /// Words that have no example outside one fold.
    pub untestable: BTreeSet<u32>,
}

impl Stored for Truths {
    const KIND: &'static str = "truths";
}

stored!(Calibration(learn::decision::Calibration) = "calibration");
