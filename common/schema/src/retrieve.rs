//! The retrieve worker's tasks: which reference images are worth comparing?

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tagmill_flow::{Ref, Stored};
use tagmill_learn::{Rows, Scored};

use crate::declare::task;
use crate::features::Selection;
use crate::model::{Prompts, Shard, TextIndex, Texts, Weights};
use crate::space::Space;

/// Past this many, more words bring Hu's pipeline few more correct ones (section 3.5).
pub const INITIAL_WORDS: usize = 11;

#[derive(Serialize, Deserialize)]
pub struct IndexTexts {
    pub texts: Vec<Shard<Texts>>,
}
task!(IndexTexts: RETRIEVE, "index-texts", version 1 => TextIndex);

#[derive(Serialize, Deserialize)]
pub struct Retrieve {
    pub images: Ref<Selection>,
    pub space: Ref<Space>,
    pub weights: Ref<Weights>,
    /// How many of PAMIR's words to give.
    pub words: usize,
    pub prompts: Option<Ref<Prompts>>,
    pub text_index: Option<Ref<TextIndex>>,
}
task!(Retrieve: RETRIEVE, "retrieve", version 1 => Retrieved);

#[derive(Serialize, Deserialize)]
pub struct Retrieved {
    /// PAMIR's best words for each image.
    pub words: Rows<Scored>,
    /// The words whose prompts match each image best; no rows without prompts.
    pub prompted: Rows<Scored>,
    /// The reference images of every initial word, ascending; empty without a text index.
    pub images: BTreeMap<u32, Vec<u32>>,
}

impl Stored for Retrieved {
    const KIND: &'static str = "retrieved";
}

impl Retrieved {
    pub fn initial_words(&self, image: usize) -> impl Iterator<Item = u32> + use<'_> {
        self.words[image].iter().take(INITIAL_WORDS).map(|word| word.id)
    }
}
