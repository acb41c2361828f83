//! The refine worker's tasks: what are the final tags?

use serde::{Deserialize, Serialize};
use tagmill_flow::Ref;
use tagmill_learn::decision;

use crate::declare::{stored, task};
use crate::features::Selection;
use crate::matching::Matches;
use crate::model::{Choice, Model, Tags, Trained, ZeroShot};
use crate::retrieve::Retrieved;

#[derive(Serialize, Deserialize)]
pub struct TagFromList {
    pub model: Ref<ZeroShot>,
    pub images: Ref<Selection>,
    pub choice: Choice,
}
task!(TagFromList: REFINE, "tag-from-list", version 1 => Tags);

/// What retrieve and match found. As a task, it stops short of choosing tags, for calibration to learn how.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub model: Ref<Trained>,
    pub images: Ref<Selection>,
    pub retrieved: Option<Ref<Retrieved>>,
    /// For each of the model's indexes, the answer of each shard.
    pub matches: Vec<Vec<Ref<Matches>>>,
    /// How many words each stage may suggest.
    pub words: usize,
}
task!(Findings: REFINE, "gather-evidence", version 1 => Evidence);

stored!(Evidence(Vec<decision::Evidence>) = "evidence");

#[derive(Serialize, Deserialize)]
pub struct Refine {
    pub findings: Findings,
    pub choice: Choice,
}
task!(Refine: REFINE, "refine", version 1 => Tags);

/// Adds the broader words that a trained model's vocabulary gives its tags.
#[derive(Serialize, Deserialize)]
pub struct Broaden {
    pub model: Ref<Model>,
    pub tags: Ref<Tags>,
    pub top: Option<usize>,
}
task!(Broaden: REFINE, "broaden", version 1 => Tags);
