//! The tasks, artifacts and models that tagmill's stages hand each other.

pub mod classic;
pub mod copies;
mod declare;
pub mod extract;
pub mod features;
mod load;
pub mod matching;
pub mod model;
pub mod refine;
pub mod retrieve;
pub mod search;
pub mod space;
pub mod train;

pub use load::{all, optional};

/// The five kinds of worker, in the order that an image meets them.
pub mod stage {
    use tagmill_flow::Stage;

    pub const EXTRACT: Stage = "extract";
    pub const TRAIN: Stage = "train";
    pub const RETRIEVE: Stage = "retrieve";
    pub const MATCH: Stage = "match";
    pub const REFINE: Stage = "refine";
    pub const ALL: [Stage; 5] = [EXTRACT, TRAIN, RETRIEVE, MATCH, REFINE];
}
