//! The extract worker's tasks.

use serde::{Deserialize, Serialize};
use tagmill_corpus::Entry;
use tagmill_flow::{Divisible, Ref, Stage, Stored, Task};

use crate::features::{Batch, Embedding, FeatureSettings, TextTower};
use crate::stage;

/// Decodes each image once and computes its features.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extract {
    pub settings: FeatureSettings,
    pub images: Vec<Entry>,
}

impl Task for Extract {
    const STAGE: Stage = stage::EXTRACT;
    const KIND: &'static str = "extract";
    const VERSION: u32 = 1;
    type Output = Batch;
}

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

#[derive(Serialize, Deserialize)]
pub struct TextEmbeddings(pub Vec<Embedding>);

impl Stored for TextEmbeddings {
    const KIND: &'static str = "text-embeddings";
}

impl Task for EmbedTexts {
    const STAGE: Stage = stage::EXTRACT;
    const KIND: &'static str = "embed-texts";
    const VERSION: u32 = 1;
    type Output = TextEmbeddings;
}

/// Asks whether a worker can read any of these files.
#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub images: Vec<Entry>,
    /// Makes each asking a new task.
    pub nonce: u64,
}

/// Why none could be read, if so.
#[derive(Serialize, Deserialize)]
pub struct Probed(pub Option<String>);

impl Stored for Probed {
    const KIND: &'static str = "probed";
}

impl Task for Probe {
    const STAGE: Stage = stage::EXTRACT;
    const KIND: &'static str = "probe";
    const VERSION: u32 = 1;
    type Output = Probed;
}
