//! Embeddings of images.

use image::RgbImage;
use serde::{Deserialize, Serialize};
use tagmill_math::{axpy, normalise};

use super::dinov2;
use super::layers::{Linear, Matrix, Packed};
use super::preprocess::Preprocess;
use super::siglip::Probe;
use super::transformer::Transformer;

/// All that an [`ImageEncoder`] needs, in a form that can be stored and that no CPU affects.
#[derive(Serialize, Deserialize)]
pub struct ImageWeights(pub(super) ImageTower<Matrix>);

pub struct ImageEncoder(ImageTower<Packed>);

#[derive(Serialize, Deserialize)]
pub(super) struct ImageTower<M> {
    pub preprocess: Preprocess,
    /// Pixels a side.
    pub patch: usize,
    pub patches: Linear<M>,
    /// A row a token. The last rows are added to the patches; any before them are tokens by themselves.
    pub positions: Vec<f32>,
    pub transformer: Transformer<M>,
    pub pooling: Pooling<M>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Pooling<M> {
    Probe(Box<Probe<M>>),
    ClassAndMean,
}

impl ImageEncoder {
    pub fn new(weights: ImageWeights) -> Self {
        let ImageTower { preprocess, patch, patches, positions, transformer, pooling } = weights.0;
        let pooling = match pooling {
            Pooling::Probe(probe) => Pooling::Probe(Box::new(probe.pack())),
            Pooling::ClassAndMean => Pooling::ClassAndMean,
        };
        let (patches, transformer) = (patches.pack(), transformer.pack());
        Self(ImageTower { preprocess, patch, patches, positions, transformer, pooling })
    }

    /// The length of an embedding.
    pub fn dimensions(&self) -> usize {
        match self.0.pooling {
            Pooling::Probe(_) => self.0.transformer.width(),
            Pooling::ClassAndMean => 2 * self.0.transformer.width(),
        }
    }

    /// How far a decoder may shrink an image's shorter side. The margin leaves the model's own filter to
    /// decide how sharp the result is.
    pub fn min_side(&self) -> u32 {
        self.0.preprocess.shorter_side() * 3 / 2
    }

    /// The image's embedding, of unit length. Idle threads of the rayon pool share the work.
    pub fn embed(&self, image: &RgbImage) -> Vec<f32> {
        let tower = &self.0;
        let patches = tower.patches.apply(&tower.preprocess.patches(image, tower.patch));
        let mut tokens = tower.positions.clone();
        axpy(1.0, &patches, &mut tokens[tower.positions.len() - patches.len()..]);
        let tokens = tower.transformer.run(tokens, 0);
        let mut embedding = match &tower.pooling {
            Pooling::Probe(probe) => probe.pool(&tokens),
            Pooling::ClassAndMean => dinov2::pool(&tokens, tower.transformer.width()),
        };
        normalise(&mut embedding);
        embedding
    }
}
