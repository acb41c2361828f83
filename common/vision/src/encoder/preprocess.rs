//! From an image to the patches that a tower takes, as a model's `preprocessor_config.json` describes.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use serde::{Deserialize, Serialize};

use super::{EncoderError, Result, unreadable};

/// Well above the input of any published encoder.
const MAX_SIDE: u32 = 2048;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Preprocess {
    /// Of the square that the tower sees.
    side: u32,
    fit: Fit,
    filter: Filter,
    /// A channel's value is `byte * gain + shift`.
    gain: [f32; 3],
    shift: [f32; 3],
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Fit {
    Squash,
    /// Scale the shorter side to this, and keep the centre.
    Crop {
        shorter_side: u32,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Filter {
    Bilinear,
    Bicubic,
}

#[derive(Deserialize)]
struct Config {
    size: Size,
    crop_size: Option<Size>,
    do_center_crop: Option<bool>,
    do_rescale: Option<bool>,
    do_normalize: Option<bool>,
    resample: Option<u32>,
    rescale_factor: Option<f32>,
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

#[derive(Deserialize)]
struct Size {
    height: Option<u32>,
    width: Option<u32>,
    shortest_edge: Option<u32>,
}

impl Size {
    fn square(&self) -> Option<u32> {
        self.height.filter(|&side| self.width == Some(side) && side <= MAX_SIDE)
    }
}

impl Preprocess {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let config: Config = serde_json::from_slice(json).map_err(unreadable("preprocessor_config.json"))?;
        let crop = config.crop_size.filter(|_| config.do_center_crop != Some(false));
        let (side, fit) = match (config.size.square(), config.size.shortest_edge, crop.map(|it| it.square()))
        {
            (Some(side), _, None) => (side, Fit::Squash),
            (None, Some(shorter_side), Some(Some(side))) if (side..=MAX_SIDE).contains(&shorter_side) => {
                (side, Fit::Crop { shorter_side })
            }
            _ => {
                let what = format!(
                    "preprocessing that does not squash or crop to a square of at most {MAX_SIDE} px"
                );
                return Err(EncoderError::Unsupported(what));
            }
        };
        let filter = match config.resample {
            Some(2) => Filter::Bilinear,
            Some(3) | None => Filter::Bicubic,
            Some(other) => return Err(EncoderError::Unsupported(format!("resampling filter {other}"))),
        };
        let factor = match config.do_rescale {
            Some(false) => 1.0,
            _ => config.rescale_factor.unwrap_or(1.0 / 255.0),
        };
        let (mean, deviation) = match config.do_normalize {
            Some(false) => ([0.0; 3], [1.0; 3]),
            _ => (config.image_mean, config.image_std),
        };
        if deviation.contains(&0.0) {
            return Err(unreadable("preprocessor_config.json")("image_std holds a zero"));
        }
        let shift = [0, 1, 2].map(|channel| -mean[channel] / deviation[channel]);
        Ok(Self { side, fit, filter, gain: deviation.map(|deviation| factor / deviation), shift })
    }

    /// Patches a side.
    pub fn grid(&self, patch: usize) -> Result<usize> {
        match self.side as usize / patch {
            0 => Err(EncoderError::Inconsistent("a patch is larger than the image".into())),
            grid => Ok(grid),
        }
    }

    /// The length that an image's shorter side is scaled to.
    pub fn shorter_side(&self) -> u32 {
        match self.fit {
            Fit::Squash => self.side,
            Fit::Crop { shorter_side } => shorter_side,
        }
    }

    /// A row for each patch, in reading order, of its red, green and blue planes.
    pub fn patches(&self, image: &RgbImage, patch: usize) -> Vec<f32> {
        let square = self.square(image);
        let (pixels, side) = (square.pixels(), self.side as usize);
        let grid = side / patch;
        let mut values = Vec::with_capacity(3 * side * side);
        for at in 0..grid * grid {
            let corner = (at / grid * side + at % grid) * patch;
            for channel in 0..3 {
                let (gain, shift) = (self.gain[channel], self.shift[channel]);
                for line in pixels[corner..].chunks(side).take(patch) {
                    values
                        .extend(line[..patch].iter().map(|pixel| f32::from(pixel.0[channel]) * gain + shift));
                }
            }
        }
        values
    }

    fn square(&self, image: &RgbImage) -> TypedImage<'static, U8x3> {
        let mut square = TypedImage::new(self.side, self.side);
        if image.is_empty() {
            return square;
        }
        let mut options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(match self.filter {
            Filter::Bilinear => FilterType::Bilinear,
            Filter::Bicubic => FilterType::CatmullRom,
        }));
        if let Fit::Crop { shorter_side } = self.fit {
            // Only what the crop keeps is resized, so that a long thin image costs no more than another.
            let kept = |length: u32| {
                let shorter = image.width().min(image.height());
                let scaled = (f64::from(length) * f64::from(shorter_side) / f64::from(shorter)).floor();
                let source = |scaled_length: f64| scaled_length * f64::from(length) / scaled;
                let start = source(((scaled - f64::from(self.side)) / 2.0).floor());
                (start, source(self.side.into()))
            };
            let ((left, width), (top, height)) = (kept(image.width()), kept(image.height()));
            options = options.crop(left, top, width, height);
        }
        let source = TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image)
            .expect("an image's buffer holds its pixels");
        Resizer::new().resize_typed(&source, &mut square, &options).expect("the crop lies within the image");
        square
    }
}
