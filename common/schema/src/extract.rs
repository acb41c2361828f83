//! The extract worker's tasks.

use serde::{Deserialize, Serialize};
use tagmill_corpus::Entry;
use tagmill_flow::{Divisible, Ref};

use crate::declare::{stored, task};
use crate::features::{Batch, Embedding, FeatureSettings, TextTower};

/// Decodes each image once and computes its features.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extract {
    pub settings: FeatureSettings,
    pub images: Vec<Entry>,
}

task!(Extract: EXTRACT, "extract", version 1 => Batch);

impl Divisible for Extract {
    fn parts(&self) -> Vec<Self> {
        self.images
            .iter()
            .map(|image| Self { settings: self.settings.clone(), images: vec![image.clone()] })
            .collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct EmbedTexts {
    pub encoder: Ref<TextTower>,
    pub texts: Vec<String>,
}

stored!(TextEmbeddings(Vec<Embedding>) = "text-embeddings");

task!(EmbedTexts: EXTRACT, "embed-texts", version 1 => TextEmbeddings);

/// Asks whether a worker can read any of these files.
#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub images: Vec<Entry>,
    /// Makes each asking a new task.
    pub nonce: u64,
}

stored!(
    /// Why none could be read, if so.
    Probed(Option<String>) = "probed"
);

task!(Probe: EXTRACT, "probe", version 1 => Probed);
