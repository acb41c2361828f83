//! The texture and colours of a whole image, which need no codebook.

use super::energy::Plane;
use super::{Thumbnail, lbp};

/// Where the two opponent axes are cut. Most pixels are near grey, so the bins are narrowest there.
const RED_GREEN: [i16; 7] = [-30, -12, -3, 3, 12, 30, 60];
const YELLOW_BLUE: [i16; 8] = [-60, -30, -12, -3, 3, 12, 30, 60];
const BRIGHTNESSES: usize = 4;

impl Thumbnail {
    /// The roots of the shares of each uniform pattern at two scales, and of each bin of opponent colour.
    pub fn histograms(&self) -> [Vec<f32>; 2] {
        let grey = self.grey();
        let half = Plane::new(&grey, self.width).halved();
        let half_grey: Vec<u8> = half.values.iter().map(|&value| (value + 0.5) as u8).collect();
        let texture = [(&grey, self.width), (&half_grey, half.width)].map(|(grey, width)| {
            let codes = lbp::codes(grey, width).into_iter();
            root_shares(codes.map(|code| lbp::UNIFORM[usize::from(code)].into()), lbp::BINS)
        });

        let (reds, yellows) = (RED_GREEN.len() + 1, YELLOW_BLUE.len() + 1);
        let colours = self.pixels.iter().zip(&grey).map(|(pixel, &grey)| {
            let [r, g, b] = pixel.map(i16::from);
            let red = RED_GREEN.iter().filter(|&&cut| cut <= r - g).count();
            let yellow = YELLOW_BLUE.iter().filter(|&&cut| cut <= (r + g) / 2 - b).count();
            (usize::from(grey) * BRIGHTNESSES / 256 * reds + red) * yellows + yellow
        });
        [texture.concat(), root_shares(colours, BRIGHTNESSES * reds * yellows)]
    }
}

fn root_shares(items: impl ExactSizeIterator<Item = usize>, bins: usize) -> Vec<f32> {
    let (total, mut counts) = (items.len() as f32, vec![0u32; bins]);
    items.for_each(|bin| counts[bin] += 1);
    counts.into_iter().map(|count| (count as f32 / total).sqrt()).collect()
}
