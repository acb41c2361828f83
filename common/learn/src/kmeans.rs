//! Codebooks by Lloyd's k-means.
//!
//! The nearest centre to `x` is the one with the highest `x·c − |c|²/2`, so assignment is one matrix product.

use ndarray::{Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tagmill_math::{F32Matrix, axpy, dot};

use crate::vectors::{flat, row, row_mut};

/// Points assigned at once: their scores stay in the cache.
const BATCH: usize = 96;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Codebook {
    /// A row for each centre.
    #[serde(with = "crate::floats::matrix")]
    pub centres: Array2<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KMeans {
    pub centres: usize,
    pub iterations: usize,
    pub seed: u64,
}

impl KMeans {
    /// Clusters one or more points of `cols` values each, into no more centres than there are points.
    pub fn fit(self, points: &[f32], cols: usize) -> Codebook {
        let view =
            ndarray::ArrayView2::from_shape((points.len() / cols, cols), points).expect("whole points");
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let chosen = rng.choose_multiple(0..view.nrows(), self.centres.min(view.nrows()));
        let mut codebook =
            Codebook { centres: view.select(Axis(0), &chosen).as_standard_layout().into_owned() };
        let mut previous = Vec::new();
        for _ in 0..self.iterations {
            let nearest = codebook.quantiser().nearest(points);
            if nearest == previous {
                break;
            }
            codebook.move_centres(points, &nearest);
            previous = nearest;
        }
        codebook
    }
}

impl Codebook {
    pub fn quantiser(&self) -> Quantiser {
        let offsets =
            flat(&self.centres).chunks(self.centres.ncols()).map(|centre| dot(centre, centre) / 2.0);
        Quantiser {
            centres: F32Matrix::new(flat(&self.centres), self.centres.ncols()),
            offsets: offsets.collect(),
        }
    }

    /// Moves each centre to the mean of its points. One that has none takes a point that is badly served.
    fn move_centres(&mut self, points: &[f32], nearest: &[u32]) {
        let points: Vec<&[f32]> = points.chunks(self.centres.ncols()).collect();
        let mut sizes = vec![0u32; self.centres.nrows()];
        nearest.iter().for_each(|&centre| sizes[centre as usize] += 1);
        self.centres.fill(0.0);
        for (point, centre) in points.iter().zip(nearest.iter().map(|&centre| centre as usize)) {
            axpy(1.0 / sizes[centre] as f32, point, row_mut(&mut self.centres, centre));
        }
        let empty: Vec<usize> = (0..sizes.len()).filter(|&centre| sizes[centre] == 0).collect();
        if !empty.is_empty() {
            let error = |(point, &centre): (&&[f32], &u32)| {
                squared_distance(point, row(&self.centres, centre as usize))
            };
            let errors: Vec<f32> = points.iter().zip(nearest).map(error).collect();
            for (&centre, (point, _)) in empty.iter().zip(tagmill_math::top_k(&errors, empty.len())) {
                row_mut(&mut self.centres, centre).copy_from_slice(points[point]);
            }
        }
    }
}

fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    dot(a, a) - 2.0 * dot(a, b) + dot(b, b)
}

/// A codebook, packed for this CPU.
pub struct Quantiser {
    centres: F32Matrix,
    offsets: Vec<f32>,
}

impl Quantiser {
    /// The nearest centre to each point; of equally near ones, the first.
    pub fn nearest(&self, points: &[f32]) -> Vec<u32> {
        let batch = |points: &[f32]| -> Vec<u32> {
            let mut scores = self.centres.product(points);
            scores.chunks_mut(self.offsets.len()).map(|scores| self.highest(scores)).collect()
        };
        points.par_chunks(BATCH * self.centres.cols()).flat_map_iter(batch).collect()
    }

    fn highest(&self, scores: &mut [f32]) -> u32 {
        axpy(-1.0, &self.offsets, scores);
        tagmill_math::vectorised(
            #[inline(always)]
            || {
                // As integers in the same order, since their maximum vectorises and that of floats does not.
                let key = |score: &f32| {
                    let bits = score.to_bits() as i32;
                    bits ^ ((bits >> 31) & i32::MAX)
                };
                let most = scores.iter().map(key).fold(i32::MIN, i32::max);
                let place =
                    |(index, score): (usize, &f32)| if key(score) == most { index as u32 } else { u32::MAX };
                scores.iter().enumerate().map(place).fold(u32::MAX, u32::min)
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::unit_rows;

    #[test]
    fn ends_with_each_centre_the_mean_of_the_points_nearest_to_it() {
        let points = unit_rows(300, 5, 1);
        let codebook = KMeans { centres: 12, iterations: 200, seed: 2 }.fit(flat(&points), 5);
        let nearest = codebook.quantiser().nearest(flat(&points));
        for (point, &found) in points.rows().into_iter().zip(&nearest) {
            let distances = codebook.centres.map_axis(Axis(1), |centre| (&centre - &point).pow2().sum());
            assert!(distances.iter().all(|&distance| distance > distances[found as usize] - 1e-5));
        }
        for (centre, values) in (0..).zip(codebook.centres.rows()) {
            let members: Vec<_> = (0..300).filter(|&point| nearest[point] == centre).collect();
            assert!(
                (points.select(Axis(0), &members).mean_axis(Axis(0)).unwrap() - values).abs().sum() < 1e-4
            );
        }
    }

    #[test]
    fn repeated_points_do_not_take_every_centre() {
        let points = [vec![1.0; 500], vec![5.0, 9.0]].concat();
        let nearest = KMeans { centres: 3, iterations: 10, seed: 1 }
            .fit(&points, 1)
            .quantiser()
            .nearest(&[1.0, 5.0, 9.0]);
        assert!(nearest[0] != nearest[1] && nearest[1] != nearest[2] && nearest[0] != nearest[2]);
        assert_eq!(KMeans { centres: 50, iterations: 3, seed: 1 }.fit(&[1.0, 2.0], 1).centres.nrows(), 2);
    }
}
