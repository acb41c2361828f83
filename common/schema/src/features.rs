//! What an image looks like, and where that is stored.

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tagmill_corpus::source::SkipKind;
use tagmill_flow::{Error, Id, Ref, Result, Store, Stored};
use tagmill_vision::encoder::{ImageWeights, TextWeights};
use tagmill_vision::sift::{self, Sift};

use crate::classic::{Codebook, Descriptors};

const PARALLEL_READS: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct ImageTower(pub ImageWeights);

impl Stored for ImageTower {
    const KIND: &'static str = "image-tower";
}

#[derive(Serialize, Deserialize)]
pub struct TextTower(pub TextWeights);

impl Stored for TextTower {
    const KIND: &'static str = "text-tower";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FeatureKind {
    Embedding {
        encoder: Ref<ImageTower>,
    },
    Visterms {
        palette: Ref<Codebook>,
        codebook: Ref<Codebook>,
    },
    Regions,
    /// To fit a palette to.
    PixelSample,
    /// To fit visterms to.
    BlockSample {
        palette: Ref<Codebook>,
    },
    Sift(sift::Settings),
    Histograms,
}

/// What to compute from each image. Images are decoded again only when this changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureSettings {
    pub kinds: Vec<FeatureKind>,
}

/// A vector of at most unit length, in 16-bit fixed point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Embedding(#[serde(with = "serde_bytes")] Vec<u8>);

impl Embedding {
    const ONE: f32 = i16::MAX as f32;

    pub fn new(unit: &[f32]) -> Self {
        Self(unit.iter().flat_map(|value| ((value * Self::ONE).round() as i16).to_le_bytes()).collect())
    }

    pub fn to_vec(&self) -> Vec<f32> {
        self.0.as_chunks().0.iter().map(|&pair| f32::from(i16::from_le_bytes(pair)) / Self::ONE).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feature {
    Embedding(Embedding),
    /// The visterm of each block.
    Visterms(Vec<u16>),
    Regions(Descriptors),
    /// Points to fit a codebook to.
    Sample(Descriptors),
    Sift(Sift),
    /// Of the whole image.
    Histograms(Vec<Descriptors>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Features {
    /// The hash of the file's bytes.
    pub content: Id,
    /// One for each of the settings' kinds.
    pub values: Vec<Feature>,
}

/// What came of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Extracted {
    Features(Features),
    /// Not an image, nor named as one.
    Skipped(SkipKind),
    /// This version of the file will never decode.
    Unusable(String),
    /// Gone, changed or forbidden when it was read.
    Unavailable(String),
    /// Its source did not answer on any attempt.
    Unreachable(String),
}

#[derive(Serialize, Deserialize)]
pub struct Batch(pub Vec<Extracted>);

impl Stored for Batch {
    const KIND: &'static str = "batch";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FeatureRef {
    pub batch: Ref<Batch>,
    pub slot: u32,
}

/// The images that a later task works on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Selection(pub Vec<FeatureRef>);

impl Stored for Selection {
    const KIND: &'static str = "selection";
}

impl Selection {
    /// What `take` wants of each image, in order. Each batch is read once, however scattered its images are.
    pub async fn load<T>(&self, store: &Store, take: fn(&Features) -> T) -> Result<Vec<T>> {
        let mut wanted: Vec<(FeatureRef, usize)> = self.0.iter().copied().zip(0..).collect();
        wanted.sort_unstable();
        let by_batch: Vec<_> = wanted.chunk_by(|a, b| a.0.batch == b.0.batch).map(<[_]>::to_vec).collect();
        let reads = stream::iter(by_batch).map(|images| async move {
            let batch = store.get(images[0].0.batch).await?;
            let pick = |(image, place): (FeatureRef, usize)| match batch.0.get(image.slot as usize) {
                Some(Extracted::Features(features)) => Ok((place, take(features))),
                _ => Err(Error::Permanent(format!("{image:?} holds no features"))),
            };
            images.into_iter().map(pick).collect::<Result<Vec<_>>>()
        });
        let mut found = reads.buffered(PARALLEL_READS).try_concat().await?;
        found.sort_unstable_by_key(|(place, _)| *place);
        Ok(found.into_iter().map(|(_, features)| features).collect())
    }
}
