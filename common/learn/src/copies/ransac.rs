//! The affine map that most pairs of keypoints fit: adaptive RANSAC (Fischler and Bolles 1981), then least
//! squares over its inliers.

use super::verify::Pair;

/// In pixels of whichever image shows the scene larger.
const TOLERANCE: f32 = 3.0;
const CONFIDENCE: f64 = 0.999;
const MAX_TRIALS: usize = 1000;
/// The most that a copy is stretched one way against the other.
const MAX_STRETCH: f32 = 2.5;

/// The rows of a 2×3 matrix.
#[derive(Clone, Copy, Debug)]
pub struct Affine([[f32; 3]; 2]);

impl Affine {
    pub fn apply(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        self.0.map(|[a, b, shift]| a * x + b * y + shift)
    }

    /// How many times larger it makes an area.
    pub fn determinant(&self) -> f32 {
        let [[a, b, _], [c, d, _]] = self.0;
        a * d - b * c
    }

    pub fn inverse(&self) -> Self {
        let [[a, b, x], [c, d, y]] = self.0;
        Self([[d, -b, b * y - d * x], [-c, a, c * x - a * y]].map(|row| row.map(|v| v / self.determinant())))
    }

    pub fn fits(&self, pair: &Pair) -> bool {
        let [x, y] = self.apply([pair.from.x, pair.from.y]);
        let allowed = TOLERANCE.powi(2) * self.determinant().max(1.0);
        (x - pair.to.x).powi(2) + (y - pair.to.y).powi(2) <= allowed
    }

    /// The least-squares map, unless the points are in a line or it mirrors or flattens the image.
    fn through(pairs: &[Pair]) -> Option<Self> {
        let points =
            || pairs.iter().map(|pair| [pair.from.x, pair.from.y, pair.to.x, pair.to.y].map(f64::from));
        let mean = [0, 1, 2, 3].map(|i| points().map(|point| point[i]).sum::<f64>() / pairs.len() as f64);
        let moment = |i: usize, j: usize| points().map(|p| (p[i] - mean[i]) * (p[j] - mean[j])).sum::<f64>();
        let (xx, xy, yy) = (moment(0, 0), moment(0, 1), moment(1, 1));
        let spread = xx * yy - xy * xy;
        let affine = Self([2, 3].map(|to| {
            let (x, y) = (moment(0, to), moment(1, to));
            let (a, b) = ((x * yy - y * xy) / spread, (y * xx - x * xy) / spread);
            [a, b, mean[to] - a * mean[0] - b * mean[1]].map(|value| value as f32)
        }));
        // With singular values s and t, the sum of squares over the determinant is s/t + t/s.
        let squares: f32 = affine.0.iter().map(|[a, b, _]| a * a + b * b).sum();
        let plausible = squares < (MAX_STRETCH + 1.0 / MAX_STRETCH) * affine.determinant();
        (spread > 1.0 && plausible).then_some(affine)
    }
}

/// The map from each pair's first keypoint to its second, and how many pairs fit it.
pub fn align(pairs: &[Pair]) -> Option<(Affine, usize)> {
    if pairs.len() < 3 {
        return None;
    }
    let scored = |affine: Affine| (affine, pairs.iter().filter(|pair| affine.fits(pair)).count());
    let mut random = fastrand::Rng::with_seed(pairs.len() as u64);
    let (mut best, mut trials, mut needed) = (None::<(Affine, usize)>, 0, MAX_TRIALS.min(pairs.len().pow(3)));
    while trials < needed {
        trials += 1;
        let sample = [(); 3].map(|()| pairs[random.u32(..pairs.len() as u32) as usize]);
        if let Some((affine, inliers)) = Affine::through(&sample).map(scored)
            && best.is_none_or(|(_, most)| inliers > most)
        {
            best = Some((affine, inliers));
            let clean_sample = (inliers as f64 / pairs.len() as f64).powi(3);
            needed = needed.min(((1.0 - CONFIDENCE).ln() / (-clean_sample).ln_1p()).ceil() as usize);
        }
    }
    // The first refit can take in more pairs, which the second then uses.
    (0..2).try_fold(best?, |(affine, _), _| {
        let inliers: Vec<_> = pairs.iter().copied().filter(|pair| affine.fits(pair)).collect();
        Affine::through(&inliers).map(scored)
    })
}
