//! The features of the two papers: Hu's blocks of texture and colour, and the regions of Moran and Lavrenko.
//!
//! Both are taken from a [`Thumbnail`] with the area of a Corel photo, so they scale with the image.

mod blocks;
mod colour;
mod energy;
mod histograms;
pub mod lbp;
mod regions;
#[cfg(test)]
mod tests;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

pub use blocks::block_cols;
pub use regions::REGION_COLS;

const AREA: f64 = 192.0 * 128.0;
/// A longer strip is squashed to this shape.
const MOST_ASPECT: f64 = 4.0;

pub struct Thumbnail {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
}

impl Thumbnail {
    /// The shorter side that an image needs to be made into a thumbnail without enlarging it.
    pub const MIN_SIDE: u32 = 160;

    pub fn new(image: &RgbImage) -> Self {
        let aspect =
            (f64::from(image.width()) / f64::from(image.height())).clamp(1.0 / MOST_ASPECT, MOST_ASPECT);
        let (width, height) = ((AREA * aspect).sqrt().round() as u32, (AREA / aspect).sqrt().round() as u32);
        let mut pixels = vec![[0; 3]; (width * height) as usize];
        let from =
            TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image).expect("whole pixels");
        let mut to =
            TypedImage::<U8x3>::from_buffer(width, height, pixels.as_flattened_mut()).expect("whole pixels");
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
        Resizer::new().resize_typed(&from, &mut to, &options).expect("nothing is cropped");
        Self { width: width as usize, height: height as usize, pixels }
    }

    /// Some pixels from all over the image, as RGB rows, to fit a palette to.
    pub fn sample_pixels(&self) -> Vec<f32> {
        // A prime stride does not fall into step with the rows.
        self.pixels.iter().step_by(383).flatten().map(|&value| value.into()).collect()
    }

    fn grey(&self) -> Vec<u8> {
        let luma =
            |&[r, g, b]: &[u8; 3]| (77 * u32::from(r) + 150 * u32::from(g) + 29 * u32::from(b) + 128) >> 8;
        self.pixels.iter().map(|pixel| luma(pixel) as u8).collect()
    }
}

/// The part of `0..length` that falls to cell `index` of `cells`.
fn span(index: usize, cells: usize, length: usize) -> std::ops::Range<usize> {
    index * length / cells..(index + 1) * length / cells
}

/// The image with its edges repeated `margin` times on every side.
fn padded<T: Copy>(image: &[T], width: usize, margin: usize) -> Vec<T> {
    let height = image.len() / width;
    let mut padded = Vec::with_capacity((width + 2 * margin) * (height + 2 * margin));
    for y in 0..height + 2 * margin {
        let row = &image[y.saturating_sub(margin).min(height - 1) * width..][..width];
        padded.extend(std::iter::repeat_n(row[0], margin));
        padded.extend_from_slice(row);
        padded.extend(std::iter::repeat_n(row[width - 1], margin));
    }
    padded
}
