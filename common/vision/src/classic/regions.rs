//! A grid of 24 regions, each described by its place, colour moments and oriented energy.

use super::colour::channels;
use super::energy::{ORIENTATIONS, Plane};
use super::{Thumbnail, span};

const CHANNELS: usize = 9;
const SCALES: usize = 3;
pub const REGION_COLS: usize = 2 + 3 * CHANNELS + SCALES * ORIENTATIONS;

impl Thumbnail {
    /// A row for each region: x and y; the mean, deviation and skew of each channel of RGB, Lab and HSV; and
    /// the log of the energy at each scale and orientation.
    pub fn regions(&self) -> Vec<f32> {
        let (across, down) = if self.width >= self.height { (6, 4) } else { (4, 6) };
        let grey = Plane::new(&self.grey(), self.width);
        let scales = std::iter::successors(Some(grey), |plane| Some(plane.halved())).take(SCALES);
        let energies: Vec<Plane> = scales.flat_map(|plane| plane.energies()).collect();

        let mut regions = Vec::with_capacity(across * down * REGION_COLS);
        for (x, y) in (0..down).flat_map(|y| (0..across).map(move |x| (x, y))) {
            let rows = |width: usize, height: usize| {
                let columns = span(x, across, width);
                span(y, down, height).map(move |row| row * width + columns.start..row * width + columns.end)
            };
            regions.extend([(x as f32 + 0.5) / across as f32, (y as f32 + 0.5) / down as f32]);
            let pixels = rows(self.width, self.height).flat_map(|row| &self.pixels[row]);
            regions.extend(moments(&pixels.map(|&pixel| channels(pixel)).collect::<Vec<_>>()));
            for plane in &energies {
                let (sum, count) = rows(plane.width, plane.height()).fold((0.0, 0), |(sum, count), row| {
                    (sum + plane.values[row.clone()].iter().sum::<f32>(), count + row.len())
                });
                regions.push((sum / count as f32).ln_1p());
            }
        }
        regions
    }
}

/// Each channel's mean, then deviation, then the cube root of its third central moment.
fn moments(pixels: &[[f32; CHANNELS]]) -> impl Iterator<Item = f32> + use<> {
    let share = (pixels.len() as f32).recip();
    let [mut means, mut squares, mut cubes] = [[0.0; CHANNELS]; 3];
    for pixel in pixels {
        (0..CHANNELS).for_each(|channel| means[channel] += pixel[channel]);
    }
    means = means.map(|sum| sum * share);
    for pixel in pixels {
        for channel in 0..CHANNELS {
            let apart = pixel[channel] - means[channel];
            squares[channel] += apart * apart;
            cubes[channel] += apart * apart * apart;
        }
    }
    [means, squares.map(|sum| (sum * share).sqrt()), cubes.map(|sum| (sum * share).cbrt())]
        .into_iter()
        .flatten()
}
