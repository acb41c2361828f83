//! From one file's bytes to the features that the settings ask for.

use std::sync::Arc;

use image::RgbImage;
use tagmill_flow::{Context, Id, Result};
use tagmill_schema::features::{Embedding, Extracted, Feature, FeatureKind, FeatureSettings, Features};
use tagmill_vision::classic::Thumbnail;
use tagmill_vision::decode::decode;
use tagmill_vision::encoder::ImageEncoder;
use tagmill_vision::sift::{self, Sift};

use crate::classic::{self, Classic};

/// A [`FeatureKind`] with what it needs loaded.
enum Extractor {
    Embedding(Arc<ImageEncoder>),
    Classic(Classic),
    Sift(sift::Settings),
}

impl Extractor {
    async fn load(context: &Context, kind: &FeatureKind) -> Result<Self> {
        Ok(match kind {
            FeatureKind::Embedding { encoder } => {
                Self::Embedding(context.prepared(*encoder, |tower| Ok(ImageEncoder::new(tower.0))).await?)
            }
            FeatureKind::Visterms { palette, codebook } => {
                let codebook = context.prepared(*codebook, |codebook| Ok(codebook.0.quantiser())).await?;
                Self::Classic(Classic::Visterms(classic::palette(context, *palette).await?, codebook))
            }
            FeatureKind::Sift(settings) => Self::Sift(*settings),
            FeatureKind::Regions => Self::Classic(Classic::Regions),
            FeatureKind::Histograms => Self::Classic(Classic::Histograms),
            FeatureKind::PixelSample => Self::Classic(Classic::PixelSample),
            FeatureKind::BlockSample { palette } => {
                Self::Classic(Classic::BlockSample(classic::palette(context, *palette).await?))
            }
        })
    }

    fn min_side(&self) -> u32 {
        match self {
            Self::Embedding(encoder) => encoder.min_side(),
            Self::Classic(_) => Thumbnail::MIN_SIDE,
            Self::Sift(settings) => settings.min_side(),
        }
    }

    fn apply(&self, image: &RgbImage) -> Feature {
        match self {
            Self::Embedding(encoder) => Feature::Embedding(Embedding::new(&encoder.embed(image))),
            Self::Classic(classic) => classic.apply(&Thumbnail::new(image)),
            Self::Sift(settings) => Feature::Sift(Sift::new(image, *settings)),
        }
    }
}

pub struct Extractors(Vec<Extractor>);

impl Extractors {
    pub async fn load(context: &Context, settings: &FeatureSettings) -> Result<Self> {
        let loads = settings.kinds.iter().map(|kind| Extractor::load(context, kind));
        futures::future::try_join_all(loads).await.map(Self)
    }

    pub fn extract(&self, bytes: &[u8]) -> Extracted {
        let min_side = self.0.iter().map(Extractor::min_side).max().unwrap_or_default();
        match decode(bytes, min_side) {
            Ok(image) => Extracted::Features(Features {
                content: Id::of(bytes),
                values: self.0.iter().map(|extractor| extractor.apply(&image)).collect(),
            }),
            Err(error) => Extracted::Unusable(error.to_string()),
        }
    }
}
