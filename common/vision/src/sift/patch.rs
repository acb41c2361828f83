//! Gradients on a square grid laid over a blob, at any spacing and angle.

use std::f32::consts::TAU;

use super::extrema::Blob;
use super::scale_space::Plane;

pub const SIDE: usize = 16;
/// Samples a side: the gradients' grid and a rim round it.
const SAMPLED: usize = SIDE + 2;
const SAMPLES: usize = (SAMPLED * SAMPLED).next_multiple_of(16);

pub struct Gradients {
    pub magnitudes: [f32; SIDE * SIDE],
    /// From 0 to 1, relative to the grid's rows.
    pub turns: [f32; SIDE * SIDE],
}

impl Gradients {
    /// `spacing` is in the blob's sigmas.
    #[inline(always)]
    pub fn new(plane: &Plane, blob: &Blob, spacing: f32, turns: f32) -> Self {
        let samples = sample(plane, blob, spacing * blob.sigma(), turns);
        let mut gradients = Self { magnitudes: [0.0; _], turns: [0.0; _] };
        let (mut across, mut down) = ([0.0; SIDE * SIDE], [0.0; SIDE * SIDE]);
        for y in 0..SIDE {
            for x in 0..SIDE {
                let centre = (y + 1) * SAMPLED + x + 1;
                across[y * SIDE + x] = samples[centre + 1] - samples[centre - 1];
                down[y * SIDE + x] = samples[centre + SAMPLED] - samples[centre - SAMPLED];
            }
        }
        for i in 0..SIDE * SIDE {
            gradients.magnitudes[i] = (across[i] * across[i] + down[i] * down[i]).sqrt();
            gradients.turns[i] = direction(across[i], down[i]);
        }
        gradients
    }
}

/// How far a row or column of the grid is from its centre, in spacings.
pub fn from_centre(index: usize) -> f32 {
    index as f32 - (SIDE - 1) as f32 / 2.0
}

/// Bilinear samples, in three passes so that only the loads are scalar. Past its edge the plane repeats it.
#[inline(always)]
fn sample(plane: &Plane, blob: &Blob, spacing: f32, turns: f32) -> [f32; SAMPLES] {
    const ONE: i32 = 1 << 16;
    let (sin, cos) = (turns * TAU).sin_cos();
    let (sin, cos, reach) = (sin * spacing, cos * spacing, (SAMPLED - 1) as f32 / 2.0);
    let [left, top, sin, cos] = [blob.x - reach * (cos - sin), blob.y - reach * (sin + cos), sin, cos]
        .map(|v| (v * ONE as f32) as i32);
    let (right, bottom) = ((plane.width as i32 - 1) * ONE - 1, (plane.height as i32 - 1) * ONE - 1);

    let (mut offsets, mut rightwards, mut downwards) = ([0; SAMPLES], [0.0; SAMPLES], [0.0; SAMPLES]);
    let grid: &[[i32; SAMPLES]; 2] = &GRID;
    for i in 0..SAMPLES {
        let x = (left + grid[0][i] * cos - grid[1][i] * sin).max(0).min(right);
        let y = (top + grid[0][i] * sin + grid[1][i] * cos).max(0).min(bottom);
        offsets[i] = ((y >> 16) * plane.stride as i32 + (x >> 16)) as u32;
        rightwards[i] = (x & (ONE - 1)) as f32 / ONE as f32;
        downwards[i] = (y & (ONE - 1)) as f32 / ONE as f32;
    }
    let (mut upper, mut lower) = ([[0u16; 2]; SAMPLES], [[0u16; 2]; SAMPLES]);
    let next_row = &plane.pixels[plane.stride..];
    for i in 0..SAMPLES {
        let pair = offsets[i] as usize..offsets[i] as usize + 2;
        lower[i].copy_from_slice(&next_row[pair.clone()]);
        upper[i].copy_from_slice(&plane.pixels[pair]);
    }
    let mix = |a: f32, b: f32, share: f32| a + (b - a) * share;
    let mut samples = [0.0; SAMPLES];
    for i in 0..SAMPLES {
        let upper = mix(upper[i][0].into(), upper[i][1].into(), rightwards[i]);
        samples[i] = mix(upper, mix(lower[i][0].into(), lower[i][1].into(), rightwards[i]), downwards[i]);
    }
    samples
}

/// Each sample's column, and its row.
static GRID: [[i32; SAMPLES]; 2] = {
    let (mut grid, mut i) = ([[0; SAMPLES]; 2], 0);
    while i < SAMPLES {
        (grid[0][i], grid[1][i]) = ((i % SAMPLED) as i32, (i / SAMPLED) as i32);
        i += 1;
    }
    grid
};

/// `atan2` in turns from 0 to 1, within a thousandth of a turn, and without branches.
#[inline(always)]
pub fn direction(x: f32, y: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let (short, long) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let slope = short / (long + f32::MIN_POSITIVE);
    let octant = slope * (0.125 + 0.0435 * (1.0 - slope));
    let quadrant = if steep { 0.25 - octant } else { octant };
    let half = if x < 0.0 { 0.5 - quadrant } else { quadrant };
    if y < 0.0 { 1.0 - half } else { half }
}
