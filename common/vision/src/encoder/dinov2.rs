//! What is particular to DINOv2: its tensors' names, its resampled positions and its pooling.

use tagmill_math::{axpy, normalise};

use super::checkpoint::{BlockNames, TowerReader};
use super::image_tower::{ImageTower, Pooling};
use super::kernels::Gelu;
use super::preprocess::Preprocess;
use super::{ImageWeights, Precision, Result};

const NAMES: BlockNames = BlockNames {
    attention_norm: "norm1",
    query_key_value: ["attention.attention.query", "attention.attention.key", "attention.attention.value"],
    output: "attention.output.dense",
    mlp_norm: "norm2",
    layer_scales: [Some("layer_scale1.lambda1"), Some("layer_scale2.lambda1")],
};

/// The length of the mean patch token beside a class token of length one.
const PATCH_WEIGHT: f32 = 0.7;

pub fn image_tower(reader: &TowerReader, preprocess: Preprocess) -> Result<ImageWeights> {
    let (tensors, width) = (reader.tensors, reader.config.width);
    let patch = reader.config.patch_size.unwrap_or(14);
    let patches = tensors.dense("embeddings.patch_embeddings.projection", width, &[3, patch, patch])?;

    let trained_grid = (tensors.rows("embeddings.position_embeddings", width)? - 1).isqrt().max(1);
    let trained = tensors.read("embeddings.position_embeddings", &[1 + trained_grid.pow(2), width])?;
    let mut positions = tensors.read("embeddings.cls_token", &[width])?;
    axpy(1.0, &trained[..width], &mut positions);
    positions.extend(resample(&trained[width..], trained_grid, preprocess.grid(patch)?));

    let gelu = reader.config.gelu(Gelu::Erf)?;
    Ok(ImageWeights(ImageTower {
        preprocess,
        patch,
        patches: patches.store(Precision::F32),
        positions,
        transformer: reader.transformer("encoder.layer", &NAMES, "layernorm", gelu)?,
        pooling: Pooling::ClassAndMean,
    }))
}

/// A square grid of vectors at another size, by PyTorch's bicubic interpolation (which does not antialias).
fn resample(grid: &[f32], from: usize, to: usize) -> Vec<f32> {
    let width = grid.len() / from.pow(2);
    let taps = |at: usize| {
        let centre = (at as f32 + 0.5) * from as f32 / to as f32 - 0.5;
        [-1.0, 0.0, 1.0, 2.0].map(|offset| {
            let source = centre.floor() + offset;
            ((source.max(0.0) as usize).min(from - 1), cubic((source - centre).abs()))
        })
    };
    let mut resampled = vec![0.0; to * to * width];
    for (at, vector) in resampled.chunks_mut(width).enumerate() {
        for (y, y_weight) in taps(at / to) {
            for (x, x_weight) in taps(at % to) {
                axpy(y_weight * x_weight, &grid[(y * from + x) * width..][..width], vector);
            }
        }
    }
    resampled
}

/// Keys's convolution kernel, for distances up to 2.
fn cubic(distance: f32) -> f32 {
    const A: f32 = -0.75;
    if distance <= 1.0 {
        ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0
    } else {
        A * (((distance - 5.0) * distance + 8.0) * distance - 4.0)
    }
}

/// The class token, then the mean of the others.
pub fn pool(tokens: &[f32], width: usize) -> Vec<f32> {
    let mut pooled = vec![0.0; 2 * width];
    let (class, mean) = pooled.split_at_mut(width);
    class.copy_from_slice(&tokens[..width]);
    tokens[width..].chunks(width).for_each(|token| axpy(1.0, token, mean));
    normalise(class);
    normalise(mean);
    mean.iter_mut().for_each(|value| *value *= PATCH_WEIGHT);
    pooled
}
