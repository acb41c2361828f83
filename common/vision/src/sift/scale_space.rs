//! The image at every blur: octaves of Gaussian layers, starting from twice the image's size.

/// Layers in which extrema are sought. An octave has three more, to give each its neighbours.
pub const STEPS: usize = 3;
/// The blur of an octave's first layer, in that octave's pixels.
pub const BASE_SIGMA: f32 = 1.6;
/// A plane's value for one grey level: the most at which the sum of two pixels fits 16 bits.
pub const GREY_LEVEL: u16 = 128;

const SMALLEST_SIDE: usize = 12;
/// Pixels filtered at once, in registers.
const RUN: usize = 64;

pub type Octave = [Plane; STEPS + 3];

#[derive(Default)]
pub struct Plane {
    pub width: usize,
    pub height: usize,
    pub stride: usize,
    pub pixels: Vec<u16>,
}

impl Plane {
    fn reshape(&mut self, width: usize, height: usize) {
        // An odd number of runs keeps the rows of a column from sharing a cache set.
        (self.width, self.height, self.stride) = (width, height, (width.div_ceil(RUN) | 1) * RUN);
        if self.pixels.len() < self.stride * height {
            self.pixels = vec![0; self.stride * height];
        }
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &[u16] {
        &self.pixels[y * self.stride..][..self.width]
    }

    #[inline(always)]
    fn row_mut(&mut self, y: usize) -> &mut [u16] {
        &mut self.pixels[y * self.stride..][..self.width]
    }

    #[inline(always)]
    fn fill_doubled(&mut self, grey: &[u8], width: usize) {
        let height = grey.len() / width;
        self.reshape(2 * width, 2 * height);
        let mut mixed = vec![0u16; width + 2];
        for y in 0..2 * height {
            let other = if y % 2 == 0 { (y / 2).saturating_sub(1) } else { (y / 2 + 1).min(height - 1) };
            let (near, far) = (&grey[y / 2 * width..][..width], &grey[other * width..][..width]);
            for ((mixed, &near), &far) in mixed[1..].iter_mut().zip(near).zip(far) {
                *mixed = (3 * u16::from(near) + u16::from(far)) * (GREY_LEVEL / 16);
            }
            (mixed[0], mixed[width + 1]) = (mixed[1], mixed[width]);
            let pairs = self.row_mut(y).as_chunks_mut::<2>().0;
            for (((pair, left), centre), right) in
                pairs.iter_mut().zip(&mixed).zip(&mixed[1..]).zip(&mixed[2..])
            {
                *pair = [3 * centre + left, 3 * centre + right];
            }
        }
    }

    #[inline(always)]
    fn fill_halved(&mut self, source: &Plane) {
        self.reshape(source.width / 2, source.height / 2);
        for y in 0..self.height {
            for (pixel, pair) in self.row_mut(y).iter_mut().zip(source.row(2 * y).as_chunks::<2>().0) {
                *pixel = pair[0];
            }
        }
    }

    #[inline(always)]
    fn fill_blurred(&mut self, source: &Plane, sigma: f32) {
        self.reshape(source.width, source.height);
        let (width, height, stride) = (self.width, self.height, self.stride);
        let weights = half_kernel(sigma);
        let (radius, padded) = (weights.len() - 1, width.next_multiple_of(RUN));
        let mut line = vec![0u16; padded + 2 * RUN];
        let along: Vec<_> = (0..=radius).map(|k| (RUN - k, RUN + k, [weights[k]; RUN])).collect();
        let mut across = along.clone();
        for y in 0..height {
            for (k, tap) in across.iter_mut().enumerate() {
                (tap.0, tap.1) = (y.saturating_sub(k) * stride, (y + k).min(height - 1) * stride);
            }
            filter(&source.pixels, &across, &mut line[RUN..][..padded]);
            let (first, last) = (line[RUN], line[RUN + width - 1]);
            line[RUN - radius..RUN].fill(first);
            line[RUN + width..][..radius].fill(last);
            filter(&line, &along, &mut self.pixels[y * stride..][..padded]);
        }
    }
}

/// A Gaussian's weights from its centre outwards, in 65,536ths. Each applies to a pair of pixels, so the
/// centre's is halved.
fn half_kernel(sigma: f32) -> Vec<u16> {
    let mut weights: Vec<f32> =
        (0..=(3.2 * sigma).round() as i32).map(|k| (-0.5 * (k as f32 / sigma).powi(2)).exp()).collect();
    weights[0] /= 2.0;
    let total: f32 = weights.iter().sum();
    weights.iter().map(|weight| (32768.0 * weight / total).round() as u16).collect()
}

/// Each tap is two offsets into `source` and the weight of their sum. Given the weight only once, the compiler
/// would widen every lane to multiply by it, at three times the cost.
#[inline(always)]
fn filter(source: &[u16], taps: &[(usize, usize, [u16; RUN])], out: &mut [u16]) {
    for (run, out) in out.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
        let source = &source[run * RUN..];
        // Every product is rounded down, by a half on average.
        let mut sums = [taps.len() as u16 / 2; RUN];
        for (before, after, weights) in taps {
            let (before, after) = (&source[*before..][..RUN], &source[*after..][..RUN]);
            for i in 0..RUN {
                let pair = before[i].wrapping_add(after[i]);
                sums[i] = sums[i].wrapping_add(((u32::from(pair) * u32::from(weights[i])) >> 16) as u16);
            }
        }
        *out = sums;
    }
}

pub fn sigma_at(layer: f32) -> f32 {
    BASE_SIGMA * (layer / STEPS as f32).exp2()
}

#[derive(Default)]
pub struct ScaleSpace(Vec<Octave>);

impl ScaleSpace {
    #[inline(always)]
    pub fn build(&mut self, grey: &[u8], width: usize) -> &[Octave] {
        let shorter = 2 * width.min(grey.len() / width);
        let count = (shorter / SMALLEST_SIDE).checked_ilog2().map_or(0, |halvings| halvings as usize + 1);
        self.0.resize_with(count.max(self.0.len()), Octave::default);
        for index in 0..count {
            let (finer, rest) = self.0.split_at_mut(index);
            let octave = &mut rest[0];
            match finer.last() {
                Some(finer) => octave[0].fill_halved(&finer[STEPS]),
                None => {
                    // A photo is taken to be blurred by half a pixel already: one pixel, once doubled.
                    let [first, spare, ..] = octave;
                    spare.fill_doubled(grey, width);
                    first.fill_blurred(spare, (BASE_SIGMA.powi(2) - 1.0).sqrt());
                }
            }
            for layer in 1..octave.len() {
                let added = sigma_at(layer as f32).powi(2) - sigma_at(layer as f32 - 1.0).powi(2);
                let (sharper, rest) = octave.split_at_mut(layer);
                rest[0].fill_blurred(&sharper[layer - 1], added.sqrt());
            }
        }
        &self.0[..count]
    }
}
