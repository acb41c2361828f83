//! A blob's orientations, and its descriptor at each.

use std::array::from_fn;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::extrema::Blob;
use super::patch::{Gradients, SIDE, from_centre};
use super::scale_space::Plane;

const CELLS: usize = 4;
const DIRECTIONS: usize = 8;
/// The grids' spacings, and a cell's width, in sigmas.
const ORIENTATION_SPACING: f32 = 0.56;
const DESCRIPTOR_SPACING: f32 = 0.88;
const CELL_WIDTH: f32 = 3.0;

fn bell(distance: f32, sigma: f32) -> f32 {
    (-0.5 * (distance / sigma).powi(2)).exp()
}

/// The directions, in turns, whose gradients weigh at least 0.8 of the strongest's.
#[inline(always)]
pub fn orientations(plane: &Plane, blob: &Blob) -> impl Iterator<Item = f32> + use<> {
    const BINS: usize = 36;
    static WINDOW: LazyLock<[f32; SIDE * SIDE]> = LazyLock::new(|| {
        from_fn(|i| bell(from_centre(i % SIDE).hypot(from_centre(i / SIDE)) * ORIENTATION_SPACING, 1.5))
    });
    let (gradients, window) = (Gradients::new(plane, blob, ORIENTATION_SPACING, 0.0), &*WINDOW);
    // Neighbours mostly share a bin; with four histograms one sum need not wait for the last.
    let mut partial = [[0.0f32; 4]; 64];
    for (i, weight) in window.iter().enumerate() {
        // Adding 2²³ leaves the nearest integer in a float's low bits.
        let bin = (gradients.turns[i] * BINS as f32 + 8_388_608.0).to_bits() as usize % 64;
        partial[bin][i % 4] += gradients.magnitudes[i] * weight;
    }
    let mut counts: [f32; BINS] = from_fn(|bin| partial[bin].iter().sum());
    counts[0] += partial[BINS].iter().sum::<f32>();

    let around = |counts: &[f32; BINS], bin: usize| [BINS - 1, 0, 1].map(|step| counts[(bin + step) % BINS]);
    for _ in 0..2 {
        counts = from_fn(|bin| {
            let [before, count, after] = around(&counts, bin);
            before + 2.0 * count + after
        });
    }
    let strong = 0.8 * counts.into_iter().fold(0.0, f32::max);
    (0..BINS).filter_map(move |bin| {
        let [before, count, after] = around(&counts, bin);
        (count >= strong && count > before && count >= after)
            .then(|| (bin as f32 + 0.5 * (before - after) / (before - 2.0 * count + after)) / BINS as f32)
    })
}

/// 128 values of four bits. Finer steps would double the stored features and match no better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Descriptor(#[serde(with = "serde_bytes")] [u8; Self::LEN / 2]);

impl Descriptor {
    pub const LEN: usize = CELLS * CELLS * DIRECTIONS;
    const STEP: f32 = 1.0 / 64.0;

    /// A vector of about unit length, with no negative value.
    #[inline(always)]
    pub fn values(&self) -> [f32; Self::LEN] {
        let mut values = [0.0; Self::LEN];
        for (i, byte) in self.0.iter().enumerate() {
            values[i] = f32::from(byte & 15) * Self::STEP;
            values[i + Self::LEN / 2] = f32::from(byte >> 4) * Self::STEP;
        }
        values
    }

    #[inline(always)]
    pub(super) fn new(plane: &Plane, blob: &Blob, turns: f32) -> Self {
        let mut values = histograms(&Gradients::new(plane, blob, DESCRIPTOR_SPACING, turns));
        // The cap keeps one harsh edge from deciding a match.
        let cap = 0.2 * tagmill_math::dot(&values, &values).sqrt();
        for value in &mut values {
            *value = if *value < cap { *value } else { cap }.sqrt();
        }
        let scale = 1.0 / (Self::STEP * tagmill_math::dot(&values, &values).sqrt() + f32::MIN_POSITIVE);
        let level = |i: usize| ((values[i] * scale + 8_388_608.0).to_bits() as u8).min(15);
        let mut packed = [0; Self::LEN / 2];
        for (i, byte) in packed.iter_mut().enumerate() {
            *byte = level(i) | level(i + Self::LEN / 2) << 4;
        }
        Self(packed)
    }
}

/// Shares each gradient between its two nearest directions, rows of cells and columns of cells.
#[inline(always)]
fn histograms(gradients: &Gradients) -> [f32; Descriptor::LEN] {
    static SHARES: LazyLock<[[f32; CELLS]; SIDE]> = LazyLock::new(|| {
        from_fn(|index| {
            let cells = from_centre(index) * DESCRIPTOR_SPACING / CELL_WIDTH;
            from_fn(|cell| (1.0 - (cells + 1.5 - cell as f32).abs()).max(0.0) * bell(cells, 2.0))
        })
    });
    const EIGHTHS: [f32; DIRECTIONS] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    let shares = &*SHARES;
    let mut binned = [[0.0f32; DIRECTIONS]; SIDE * SIDE];
    for (bins, (turns, magnitude)) in binned.iter_mut().zip(gradients.turns.iter().zip(&gradients.magnitudes))
    {
        for (bin, eighths) in bins.iter_mut().zip(EIGHTHS) {
            // Four less the distance round the circle, of which the last unit counts.
            let share = ((turns * 8.0 - eighths).abs() - 4.0).abs() - 3.0;
            *bin = magnitude * if share > 0.0 { share } else { 0.0 };
        }
    }
    let mut bands = [[0.0f32; SIDE * DIRECTIONS]; CELLS];
    for (row, shares) in binned.as_flattened().as_chunks::<{ SIDE * DIRECTIONS }>().0.iter().zip(shares) {
        for (band, &share) in bands.iter_mut().zip(shares).filter(|(_, share)| **share > 0.0) {
            add_scaled(band, row, share);
        }
    }
    let mut values = [0.0; Descriptor::LEN];
    for (index, cell) in values.as_chunks_mut::<DIRECTIONS>().0.iter_mut().enumerate() {
        for (column, shares) in bands[index / CELLS].as_chunks().0.iter().zip(shares) {
            add_scaled(cell, column, shares[index % CELLS]);
        }
    }
    values
}

#[inline(always)]
fn add_scaled<const N: usize>(sums: &mut [f32; N], values: &[f32; N], scale: f32) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += scale * value;
    }
}
