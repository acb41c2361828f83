//! Opaque 8-bit pixels as the file stores them, and the steps from there to upright sRGB.

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use super::colour::{self, Profile};
use super::{DecodeError, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Channels {
    Grey = 1,
    Rgb = 3,
    /// Amounts of ink: all zeros is white.
    Cmyk = 4,
}

pub(super) struct Raster {
    pub width: u32,
    pub height: u32,
    pub channels: Channels,
    pub samples: Vec<u8>,
    pub profile: Option<Profile>,
    /// Applied in order, these make the image upright.
    pub turns: Vec<Orientation>,
}

/// Averaging boxes is cheap but soft, so it stops at twice the size wanted and leaves the rest to the caller's
/// filter. The cap keeps a column of a box within 16 bits.
fn shrink_factor(width: u32, height: u32, min_side: u32) -> u32 {
    (width.min(height) / min_side / 2).clamp(1, 256)
}

/// What [`Raster::finish`] allocates at most: a shrunk copy, and a converted or turned one.
pub(super) fn finishing_bytes(width: u32, height: u32, min_side: u32) -> u64 {
    let factor = shrink_factor(width, height, min_side);
    let copies = if factor == 1 { 3 } else { 7 };
    copies * u64::from(width.div_ceil(factor)) * u64::from(height.div_ceil(factor))
}

/// Lays a sample over the paper's.
pub(super) fn blend(sample: u8, alpha: u8, paper: u8) -> u8 {
    let alpha = u16::from(alpha);
    ((u16::from(sample) * alpha + u16::from(paper) * (255 - alpha) + 127) / 255) as u8
}

pub(super) fn narrow(sample: u16) -> u8 {
    ((u32::from(sample) + 128) / 257) as u8
}

impl Raster {
    pub fn new((width, height): (u32, u32), channels: Channels, samples: Vec<u8>) -> Self {
        Self { width, height, channels, samples, profile: None, turns: Vec::new() }
    }

    /// Removes, in place, an alpha sample that follows each pixel's own.
    pub fn flatten(&mut self, premultiplied: bool) {
        match self.channels {
            Channels::Grey => flatten::<1>(&mut self.samples, 255, premultiplied),
            Channels::Rgb => flatten::<3>(&mut self.samples, 255, premultiplied),
            Channels::Cmyk => flatten::<4>(&mut self.samples, 0, premultiplied),
        }
    }

    pub fn finish(mut self, min_side: u32) -> Result<RgbImage> {
        let factor = shrink_factor(self.width, self.height, min_side);
        if factor > 1 {
            self.samples = match self.channels {
                Channels::Grey => shrink::<1>(&self.samples, self.width as usize, factor as usize),
                Channels::Rgb => shrink::<3>(&self.samples, self.width as usize, factor as usize),
                Channels::Cmyk => shrink::<4>(&self.samples, self.width as usize, factor as usize),
            };
        }
        let samples = colour::to_srgb(self.samples, self.channels, self.profile);
        let image = RgbImage::from_raw(self.width.div_ceil(factor), self.height.div_ceil(factor), samples);
        let mut image =
            DynamicImage::from(image.ok_or_else(|| DecodeError::damaged("it has too few pixels"))?);
        self.turns.into_iter().for_each(|turn| image.apply_orientation(turn));
        Ok(image.into_rgb8())
    }
}

fn flatten<const N: usize>(samples: &mut Vec<u8>, paper: u8, premultiplied: bool) {
    let pixels = samples.len() / (N + 1);
    for pixel in 0..pixels {
        let source = &samples[pixel * (N + 1)..][..N + 1];
        let flat: [u8; N] = match source[N] {
            255 => std::array::from_fn(|channel| source[channel]),
            alpha if premultiplied => {
                std::array::from_fn(|c| source[c].saturating_add(blend(0, alpha, paper)))
            }
            alpha => std::array::from_fn(|channel| blend(source[channel], alpha, paper)),
        };
        samples[pixel * N..][..N].copy_from_slice(&flat);
    }
    samples.truncate(pixels * N);
}

/// Averages boxes of `factor` pixels a side, and smaller ones along the right and bottom edges.
fn shrink<const N: usize>(samples: &[u8], width: usize, factor: usize) -> Vec<u8> {
    let bands = samples.chunks(width * N * factor);
    let mut shrunk = Vec::with_capacity(width.div_ceil(factor) * bands.len() * N);
    let mut columns = vec![0_u16; width * N];
    for band in bands {
        columns.fill(0);
        for row in band.chunks_exact(width * N) {
            columns.iter_mut().zip(row).for_each(|(sum, &sample)| *sum += u16::from(sample));
        }
        let rows = band.len() / (width * N);
        for cell in columns.as_chunks::<N>().0.chunks(factor) {
            let add =
                |sums: [u32; N], column: &[u16; N]| std::array::from_fn(|c| sums[c] + u32::from(column[c]));
            let share = 1.0 / (rows * cell.len()) as f32;
            shrunk.extend(cell.iter().fold([0; N], add).map(|sum| (sum as f32 * share + 0.5) as u8));
        }
    }
    shrunk
}
