//! A small grey picture, to check that two images agree away from their matched keypoints too.

use serde::{Deserialize, Serialize};

const LONGER_SIDE: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thumbnail {
    /// The side, in the image's pixels, of the square that each pixel here is the mean of.
    pub step: u32,
    pub width: u32,
    #[serde(with = "serde_bytes")]
    pub pixels: Vec<u8>,
}

impl Thumbnail {
    pub(super) fn new(grey: &[u8], width: usize) -> Self {
        let step = width.max(grey.len() / width).div_ceil(LONGER_SIDE);
        let mut pixels = Vec::new();
        for band in grey.chunks_exact(width * step) {
            let mut columns = vec![0u32; width];
            for row in band.chunks_exact(width) {
                columns.iter_mut().zip(row).for_each(|(sum, &pixel)| *sum += u32::from(pixel));
            }
            let means =
                columns.chunks_exact(step).map(|square| square.iter().sum::<u32>() / (step * step) as u32);
            pixels.extend(means.map(|mean| mean as u8));
        }
        Self { step: step as u32, width: (width / step) as u32, pixels }
    }

    pub fn height(&self) -> u32 {
        (self.pixels.len() as u32).checked_div(self.width).unwrap_or(0)
    }

    /// The grey at a point of the image, interpolated; `None` outside it.
    pub fn at(&self, [x, y]: [f32; 2]) -> Option<f32> {
        let straddle = |value: f32, count: u32| {
            let place = value / self.step as f32;
            (0.0..count as f32).contains(&place).then(|| {
                let place = (place - 0.5).max(0.0);
                (place as u32, (place as u32 + 1).min(count - 1), place - place as u32 as f32)
            })
        };
        let ((left, right, across), (top, bottom, down)) =
            (straddle(x, self.width)?, straddle(y, self.height())?);
        let pixel = |x: u32, y: u32| f32::from(self.pixels[(y * self.width + x) as usize]);
        let row = |y: u32| pixel(left, y) * (1.0 - across) + pixel(right, y) * across;
        Some(row(top) * (1.0 - down) + row(bottom) * down)
    }
}
