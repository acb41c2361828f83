//! Overlapping blocks, each described by histograms of texture and colour (Hu 2009, section 3.1).

use super::{Thumbnail, lbp, span};

/// A block is two cells by two, so blocks overlap by half and a thumbnail has at most 77.
const CELL: usize = 16;

/// The length of a block's descriptor with a palette of this many colours.
pub fn block_cols(colours: usize) -> usize {
    lbp::BINS + colours
}

impl Thumbnail {
    /// A row for each block: the roots of its shares of each uniform pattern and each colour of the palette.
    pub fn blocks(&self, palette: &[[f32; 3]]) -> Vec<f32> {
        let (patterns, colours) =
            (lbp::codes(&self.grey(), self.width), nearest_colours(&self.pixels, palette));
        let (across, down, cols) = (self.width / CELL, self.height / CELL, block_cols(palette.len()));
        let mut cells = vec![vec![0u16; cols]; across * down];
        for (index, cell) in cells.iter_mut().enumerate() {
            for y in span(index / across, down, self.height) {
                for pixel in span(index % across, across, self.width).map(|x| y * self.width + x) {
                    cell[usize::from(lbp::UNIFORM[usize::from(patterns[pixel])])] += 1;
                    cell[lbp::BINS + colours[pixel] as usize] += 1;
                }
            }
        }
        let mut blocks = Vec::with_capacity(cells.len() * cols);
        for corner in (0..cells.len() - across).filter(|corner| corner % across < across - 1) {
            let [a, b, c, d] = [0, 1, across, across + 1].map(|offset| &cells[corner + offset][..cols]);
            let count = |bin: usize| f32::from(a[bin] + b[bin] + c[bin] + d[bin]);
            let pixels: f32 = (0..lbp::BINS).map(count).sum();
            blocks.extend((0..cols).map(|bin| (count(bin) / pixels).sqrt()));
        }
        blocks
    }
}

pub(super) fn nearest_colours(pixels: &[[u8; 3]], palette: &[[f32; 3]]) -> Vec<u32> {
    const LANES: usize = 16;
    let mut nearest = Vec::with_capacity(pixels.len());
    tagmill_math::vectorised(
        #[inline(always)]
        || {
            for run in pixels.chunks(LANES) {
                let mut planes = [[0.0; LANES]; 3];
                for (lane, pixel) in run.iter().enumerate() {
                    (0..3).for_each(|channel| planes[channel][lane] = f32::from(pixel[channel]));
                }
                // A distance's bits sort as it does, and its lowest eight make room for the colour.
                let mut least = [u32::MAX; LANES];
                for (index, colour) in (0..256).zip(palette) {
                    for (lane, least) in least.iter_mut().enumerate() {
                        let apart = |channel: usize| planes[channel][lane] - colour[channel];
                        let distance = apart(0) * apart(0) + apart(1) * apart(1) + apart(2) * apart(2);
                        *least = (*least).min(distance.to_bits() & !0xff | index);
                    }
                }
                nearest.extend(least[..run.len()].iter().map(|least| least & 0xff));
            }
        },
    );
    nearest
}
