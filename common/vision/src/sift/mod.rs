//! SIFT keypoints (Lowe 2004), by which copies of an image are recognised.
//!
//! Keypoints are the extrema of differences of Gaussians over position and scale. Each is turned to its
//! dominant gradient and described by 4×4 histograms of 8 directions, square-rooted as in RootSIFT
//! (Arandjelović and Zisserman 2012). For speed the scale space is in 16-bit fixed point, and gradients are
//! taken on a small resampled patch, so that every loop has a fixed shape.

mod describe;
mod extrema;
mod patch;
mod scale_space;
#[cfg(test)]
mod tests;
mod thumbnail;

use std::cell::RefCell;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use serde::{Deserialize, Serialize};
use tagmill_math::vectorised;

pub use describe::Descriptor;
use scale_space::ScaleSpace;
pub use thumbnail::Thumbnail;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Settings {
    /// A larger image is shrunk to this many pixels on its longer side.
    pub max_side: u32,
    pub max_keypoints: u32,
}

impl Settings {
    /// The shorter side that a photo of 4:3 must be decoded to.
    pub fn min_side(&self) -> u32 {
        self.max_side * 3 / 4
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_side: 512, max_keypoints: 600 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keypoint {
    /// In pixels from the image's top left corner.
    pub x: f32,
    pub y: f32,
    /// In sixteenths of an octave.
    pub scale: u8,
    /// In 256ths of a clockwise turn.
    pub angle: u8,
}

/// What verifying a copy needs of an image, apart from its descriptors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub width: u32,
    pub height: u32,
    /// The most stable first.
    pub keypoints: Vec<Keypoint>,
    pub thumbnail: Thumbnail,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sift {
    pub layout: Layout,
    /// One for each keypoint.
    pub descriptors: Vec<Descriptor>,
}

thread_local! {
    /// Kept between images: faulting in fresh pages would cost more than filling them.
    static SPACE: RefCell<ScaleSpace> = RefCell::default();
}

impl Sift {
    pub fn new(image: &RgbImage, settings: Settings) -> Self {
        let luma =
            |&[r, g, b]: &[u8; 3]| ((77 * u16::from(r) + 150 * u16::from(g) + 29 * u16::from(b)) >> 8) as u8;
        let grey: Vec<u8> = image.as_raw().as_chunks().0.iter().map(luma).collect();
        let zoom = (settings.max_side as f32 / image.width().max(image.height()) as f32).min(1.0);
        let [width, height] =
            [image.width(), image.height()].map(|side| (side as f32 * zoom).round().max(1.0) as u32);
        let mut small = vec![0; width as usize * height as usize];
        let source =
            TypedImageRef::<U8>::from_buffer(image.width(), image.height(), &grey).expect("a byte a pixel");
        let mut target = TypedImage::<U8>::from_buffer(width, height, &mut small).expect("a byte a pixel");
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Hamming));
        Resizer::new().resize_typed(&source, &mut target, &options).expect("nothing is cropped");
        Self::of_grey(&small, width as usize, settings.max_keypoints as usize)
    }

    /// `grey` holds rows of `width` pixels. A blank or tiny image has no keypoints.
    pub fn of_grey(grey: &[u8], width: usize, max_keypoints: usize) -> Self {
        let (keypoints, descriptors) = SPACE.with_borrow_mut(|space| {
            vectorised(
                #[inline(always)]
                || keypoints(space, grey, width, max_keypoints),
            )
        });
        let (thumbnail, height) = (Thumbnail::new(grey, width), (grey.len() / width) as u32);
        Self { layout: Layout { width: width as u32, height, keypoints, thumbnail }, descriptors }
    }
}

#[inline(always)]
fn keypoints(
    space: &mut ScaleSpace,
    grey: &[u8],
    width: usize,
    limit: usize,
) -> (Vec<Keypoint>, Vec<Descriptor>) {
    let octaves = space.build(grey, width);
    let (mut keypoints, mut descriptors) = (Vec::new(), Vec::new());
    for blob in extrema::most_stable_first(octaves) {
        let plane = &octaves[blob.octave][blob.layer];
        let (x, y) = blob.in_image();
        for turns in describe::orientations(plane, &blob) {
            if keypoints.len() == limit {
                return (keypoints, descriptors);
            }
            let scale = (16.0 * blob.octaves_up()).round() as u8;
            keypoints.push(Keypoint { x, y, scale, angle: (turns * 256.0).round() as i32 as u8 });
            descriptors.push(Descriptor::new(plane, &blob, turns));
        }
    }
    (keypoints, descriptors)
}
