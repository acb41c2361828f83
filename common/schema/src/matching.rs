//! The match worker's tasks: which reference images look the same?

use serde::{Deserialize, Serialize};
use tagmill_flow::Ref;
use tagmill_learn::crm::Kernel;
use tagmill_learn::{Rows, Scored};

use crate::declare::{stored, task};
use crate::features::Selection;
use crate::model::{CosineShard, CrmShard, Index, Shard};
use crate::retrieve::Retrieved;
use crate::space::{Space, Standardiser};
use crate::train::Hidden;

/// The neighbours that vote (Hu 2009, section 5.2).
pub const VOTERS: usize = 30;

impl Index {
    /// How many neighbours refine uses, and so how many each shard gives.
    pub fn neighbours(&self) -> usize {
        match self {
            Self::Cosine(index) if index.vectors.is_empty() => VOTERS,
            Self::Cosine(_) => 100,
            Self::Crm(_) => 200,
            Self::Copies(_) => tagmill_learn::copies::MAX_NOMINEES,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct BuildCosine {
    pub space: Ref<Space>,
    pub images: Ref<Selection>,
}
task!(BuildCosine: MATCH, "build-cosine", version 1 => CosineShard);

#[derive(Serialize, Deserialize)]
pub struct BuildCrm {
    pub standardiser: Ref<Standardiser>,
    pub images: Ref<Selection>,
}
task!(BuildCrm: MATCH, "build-crm", version 1 => CrmShard);

/// What every kind of search is asked.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Query {
    pub images: Ref<Selection>,
    pub neighbours: usize,
    /// If given, an image's neighbours come only from those retrieved for its initial words.
    pub among: Option<Ref<Retrieved>>,
    pub hidden: Option<Ref<Hidden>>,
}

#[derive(Serialize, Deserialize)]
pub struct MatchCosine {
    pub query: Query,
    pub space: Ref<Space>,
    pub shard: Shard<CosineShard>,
}
task!(MatchCosine: MATCH, "match-cosine", version 1 => Matches);

#[derive(Serialize, Deserialize)]
pub struct MatchCrm {
    pub query: Query,
    pub standardiser: Ref<Standardiser>,
    pub shard: Shard<CrmShard>,
    pub kernel: Kernel,
}
task!(MatchCrm: MATCH, "match-crm", version 1 => Matches);

stored!(
    /// For each image, its nearest reference images in one shard.
    Matches(Rows<Scored>) = "matches"
);

impl Matches {
    /// An image's nearest neighbours in all the shards.
    pub fn merge(shards: &[std::sync::Arc<Self>], image: usize, count: usize) -> Vec<Scored> {
        tagmill_learn::best(shards.iter().flat_map(|shard| &shard.0[image]).copied(), count)
    }
}
