//! CRM's density: `P(f|J) = Πᵢ (1/n) Σⱼ exp(−Σ|fᵢ − Jⱼ|^p / β)`, over the regions `i` of `f` and `j` of `J`.
//!
//! Values are standardised and rounded to a sixteenth of a deviation, so `|Δ|^p` is a look-up for any `p`. The
//! query's regions lie side by side in vector lanes: one table row holds a value's distance to all of them,
//! and a reference region costs one vector addition a dimension.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::neighbours::Search;
use crate::{Rows, Scored, best_of};

pub(super) const LEVELS: usize = 128;
pub(super) const LEVELS_A_DEVIATION: f32 = 16.0;
/// The regions of one query, or the embeddings of as many.
const LANES: usize = 24;
/// Distances are summed in 16 bits, in steps of one over this, for [`RUN`] dimensions at a time.
const STEPS: f32 = 128.0;
const RUN: usize = 48;

/// For one dimension, each level's distance to each lane.
type Table = [[u16; LANES]; LEVELS];

/// Each dimension's mean and deviation over the reference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standardiser {
    means: Vec<f32>,
    deviations: Vec<f32>,
}

/// Images as standardised regions, a byte a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegionCodes {
    pub(super) regions: usize,
    pub(super) cols: usize,
    #[serde(with = "serde_bytes")]
    pub(super) codes: Vec<u8>,
}

impl Standardiser {
    /// Fits to one or more images, each a run of regions of `cols` values.
    pub fn fit(images: &[Vec<f32>], cols: usize) -> Self {
        let (mut sums, mut count) = (vec![(0.0f64, 0.0f64); cols], 0.0);
        for region in images.iter().flat_map(|image| image.chunks(cols)) {
            count += 1.0;
            for (sum, value) in sums.iter_mut().zip(region.iter().map(|&value| f64::from(value))) {
                *sum = (sum.0 + value, sum.1 + value * value);
            }
        }
        let deviation = |sum: &(f64, f64)| (sum.1 / count - (sum.0 / count).powi(2)).max(1e-12).sqrt() as f32;
        Self {
            means: sums.iter().map(|sum| (sum.0 / count) as f32).collect(),
            deviations: sums.iter().map(deviation).collect(),
        }
    }

    /// Encodes images that all have the same number of regions, which divides 24.
    pub fn apply(&self, images: &[Vec<f32>]) -> RegionCodes {
        let cols = self.means.len();
        let regions = images.first().map_or(1, |image| image.len() / cols);
        assert!(LANES.is_multiple_of(regions) && images.iter().all(|image| image.len() == regions * cols));
        let code = |((value, mean), deviation): ((&f32, &f32), &f32)| {
            let level = ((value - mean) / deviation * LEVELS_A_DEVIATION + LEVELS as f32 / 2.0 + 0.5) as u8;
            level.min(LEVELS as u8 - 1)
        };
        let all = images.iter().flat_map(|image| image.chunks(cols));
        let codes =
            all.flat_map(|region| region.iter().zip(&self.means).zip(&self.deviations).map(code)).collect();
        RegionCodes { regions, cols, codes }
    }
}

impl RegionCodes {
    fn images(&self) -> std::slice::ChunksExact<'_, u8> {
        self.codes.chunks_exact(self.regions * self.cols)
    }
}

/// The Minkowski kernel. It is Gaussian when `power` is 2.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// p.
    pub power: f32,
    /// β.
    pub bandwidth: f32,
}

impl Kernel {
    /// The likeliest images of a shard for each query, scored by log P(f|J) up to a constant.
    pub fn search(self, shard: &RegionCodes, queries: &RegionCodes, search: &Search<'_>) -> Rows<Scored> {
        let powers: Vec<u16> = (0..LEVELS)
            .map(|apart| ((apart as f32 / LEVELS_A_DEVIATION).powf(self.power) * STEPS).round() as u16)
            .collect();
        let together = LANES / queries.regions;
        let group = |(group, lanes): (usize, &[u8])| -> Vec<Vec<Scored>> {
            // Exclusion comes first here, since an image that no query may have need not be scored.
            let mut scores =
                vec![vec![0.0; shard.images().len()]; lanes.len() / (queries.regions * queries.cols)];
            (group * together..).zip(&mut scores).for_each(|(query, scores)| (search.exclude)(query, scores));
            self.score(shard, &tables(lanes, queries.cols, &powers), &mut scores);
            scores.iter().map(|scores| best_of(scores, search.first, search.count)).collect()
        };
        let found: Vec<_> =
            queries.codes.par_chunks(LANES * queries.cols).enumerate().flat_map_iter(group).collect();
        found.into_iter().collect()
    }

    /// Adds each query's log-likelihoods to its row of `scores`.
    fn score(self, shard: &RegionCodes, tables: &[Table], scores: &mut [Vec<f32>]) {
        let scale = 1.0 / (STEPS * self.bandwidth);
        let mut distances = vec![[0.0; LANES]; shard.regions];
        tagmill_math::vectorised(
            #[inline(always)]
            || {
                for (image, codes) in shard.images().enumerate() {
                    if scores.iter().all(|scores| scores[image].is_nan()) {
                        continue;
                    }
                    for (region, distance) in codes.chunks_exact(shard.cols).zip(&mut distances) {
                        *distance = distance_to_lanes(region, tables);
                    }
                    let (nearest, sums) = kernel_sums(&distances, scale);
                    let lanes = nearest.chunks_exact(shard.regions).zip(sums.chunks_exact(shard.regions));
                    for (scores, (nearest, sums)) in scores.iter_mut().zip(lanes) {
                        // Each sum is from 1 to 24, so 24 of them multiply within the range of an f32.
                        scores[image] +=
                            sums.iter().product::<f32>().ln() - scale * nearest.iter().sum::<f32>();
                    }
                }
            },
        );
    }
}

fn tables(lanes: &[u8], cols: usize, powers: &[u16]) -> Vec<Table> {
    let mut tables = vec![[[0; LANES]; LEVELS]; cols];
    for (col, table) in tables.iter_mut().enumerate() {
        for (lane, region) in lanes.chunks_exact(cols).enumerate() {
            for (level, row) in table.iter_mut().enumerate() {
                row[lane] = powers[level.abs_diff(region[col].into())];
            }
        }
    }
    tables
}

#[inline(always)]
fn distance_to_lanes(region: &[u8], tables: &[Table]) -> [f32; LANES] {
    let mut total = [0.0; LANES];
    for (codes, tables) in region.chunks(RUN).zip(tables.chunks(RUN)) {
        // Saturation caps a run's distance at 512, where the kernel is long since zero.
        let mut sums = [0u16; LANES];
        for (&code, table) in codes.iter().zip(tables) {
            let row = &table[usize::from(code) % LEVELS];
            (0..LANES).for_each(|lane| sums[lane] = sums[lane].saturating_add(row[lane]));
        }
        (0..LANES).for_each(|lane| total[lane] += f32::from(sums[lane]));
    }
    total
}

/// For each lane, its least distance, and the sum of the kernel over the regions relative to that one's.
#[inline(always)]
fn kernel_sums(distances: &[[f32; LANES]], scale: f32) -> ([f32; LANES], [f32; LANES]) {
    let (mut nearest, mut sums) = ([f32::MAX; LANES], [0.0; LANES]);
    for region in distances {
        (0..LANES).for_each(|lane| {
            nearest[lane] = if region[lane] < nearest[lane] { region[lane] } else { nearest[lane] }
        });
    }
    let scale = scale * std::f32::consts::LOG2_E;
    for region in distances {
        for lane in 0..LANES {
            sums[lane] += exp2((nearest[lane] - region[lane]) * scale);
        }
    }
    (nearest, sums)
}

/// 2^x for x ≤ 0, to one part in a thousand. Unlike the library's, it vectorises.
#[inline(always)]
fn exp2(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = if x > -60.0 { x } else { -60.0 };
    let rounded = x + ROUNDER;
    let rest = x - (rounded - ROUNDER);
    let power = 1.0 + rest * (std::f32::consts::LN_2 + rest * (0.2422 + rest * 0.0558));
    f32::from_bits(power.to_bits().wrapping_add(rounded.to_bits() << 23))
}
