//! Compares two pictures where an alignment lays one on the other.
//!
//! Keypoints cannot tell a copy from an unrelated photo under the same caption, logo or frame, which may
//! reach every corner. The pictures can: a copy agrees in most places, and the other only under the overlay.

use tagmill_vision::sift::Thumbnail;

use super::ransac::Affine;

/// The overlap must be this much of one of the pictures.
const MIN_OVERLAP: f32 = 0.5;
/// How many squares must be alike, and what share of those that are judged.
const MIN_ALIKE: usize = 4;
const MIN_AGREEMENT: f32 = 0.4;
/// The overlap is judged in squares of this many thumbnail pixels a side.
const SIDE: usize = 4;
/// The share of them that is set aside for being boldest.
const BOLDEST: f32 = 0.3;
/// The variance, in grey levels squared, under which a square shows nothing.
const FLAT: f32 = 4.0;
const MIN_CORRELATION: f32 = 0.7;
/// How far, in grey levels, a square's brightness may stray from the pictures' usual difference.
const MAX_SHIFT: f32 = 12.0;

/// The share of the overlap that looks the same, if it is enough for a copy. `affine` maps `a` to `b`.
pub fn agreement(a: &Thumbnail, b: &Thumbnail, affine: &Affine) -> Option<f32> {
    // Pixels of `b`'s thumbnail along one pixel of `a`'s. They are compared at the coarser resolution.
    let zoom = affine.determinant().sqrt() * a.step as f32 / b.step as f32;
    let (coarse, fine, affine, zoom) =
        if zoom < 1.0 { (b, a, affine.inverse(), 1.0 / zoom) } else { (a, b, *affine, zoom) };
    let greys = overlaid(coarse, fine, &affine, (zoom.round() as usize).min(8));

    let shared = greys.len() as f32;
    if (shared / coarse.pixels.len() as f32).max(shared * zoom * zoom / fine.pixels.len() as f32)
        < MIN_OVERLAP
    {
        return None;
    }
    let width = coarse.width as usize;
    let mut squares = vec![Vec::new(); coarse.pixels.len()];
    for (index, pair) in greys {
        squares[index / width / SIDE * width + index % width / SIDE].push(pair);
    }
    let whole = squares.iter().filter(|greys| 2 * greys.len() > SIDE * SIDE);
    let mut squares: Vec<_> = whole.map(|greys| Square::new(greys)).collect();

    // An overlay is made to stand out. Without the boldest squares, it counts neither for a pair that shares
    // it nor against a copy that gained it.
    let boldest = (BOLDEST * squares.len() as f32) as usize;
    squares.retain(|square| square.contrast() > FLAT);
    squares.sort_by(|a, b| a.contrast().total_cmp(&b.contrast()));
    squares.truncate(squares.len() - boldest.min(squares.len() * 2 / 3));

    // A copy may be brighter or harder, but then it is so throughout. Lettering gives two photos squares of
    // the same pattern, yet leaves each its own brightness.
    let patterned: Vec<_> = squares.iter().filter(|square| square.has_one_pattern()).collect();
    let gain = median(patterned.iter().map(|square| (square.variance[1] / square.variance[0]).sqrt()))?;
    let offset = |square: &Square| (square.mean[1] - gain * square.mean[0]) / gain.sqrt();
    let usual = median(patterned.iter().map(|square| offset(square)))?;
    let alike = patterned.iter().filter(|square| (offset(square) - usual).abs() < MAX_SHIFT).count();
    let agreement = alike as f32 / squares.len() as f32;
    (alike >= MIN_ALIKE && agreement >= MIN_AGREEMENT).then_some(agreement)
}

fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Each pixel of `coarse` that falls on `fine`: its index, its grey, and the mean of `samples`² greys there.
fn overlaid(coarse: &Thumbnail, fine: &Thumbnail, affine: &Affine, samples: usize) -> Vec<(usize, [f32; 2])> {
    let width = coarse.width as usize;
    let place = |pixel: usize, sample: usize| {
        (pixel as f32 + (sample as f32 + 0.5) / samples as f32) * coarse.step as f32
    };
    let pixels = coarse.pixels.iter().enumerate().filter_map(|(index, &grey)| {
        let points = (0..samples * samples)
            .map(|i| [place(index % width, i % samples), place(index / width, i / samples)]);
        let sum = points.map(|point| fine.at(affine.apply(point))).sum::<Option<f32>>()?;
        Some((index, [f32::from(grey), sum / (samples * samples) as f32]))
    });
    pixels.collect()
}

/// The moments of a square's greys in the two pictures.
struct Square {
    mean: [f32; 2],
    variance: [f32; 2],
    covariance: f32,
}

impl Square {
    fn new(greys: &[[f32; 2]]) -> Self {
        let average =
            |term: &dyn Fn(&[f32; 2]) -> f32| greys.iter().map(term).sum::<f32>() / greys.len() as f32;
        let mean = [0, 1].map(|i| average(&|pair| pair[i]));
        let moment = |i: usize, j: usize| average(&|pair| (pair[i] - mean[i]) * (pair[j] - mean[j]));
        Self { mean, variance: [moment(0, 0), moment(1, 1)], covariance: moment(0, 1) }
    }

    fn contrast(&self) -> f32 {
        self.variance[0].max(self.variance[1])
    }

    fn has_one_pattern(&self) -> bool {
        self.covariance > MIN_CORRELATION * (self.variance[0] * self.variance[1]).sqrt()
    }
}
