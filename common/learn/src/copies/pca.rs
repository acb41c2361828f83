//! Principal components of SIFT descriptors, found by subspace iteration on their covariance.

use serde::{Deserialize, Serialize};
use tagmill_math::{axpy, dot, normalise, vectorised};
use tagmill_vision::sift::Descriptor;

pub const DIMENSIONS: usize = 40;
const SAMPLE: usize = 20_000;
const ITERATIONS: usize = 40;
/// Descriptors are at most about √2 apart, so at this scale squared distances fit 16 bits.
const SCALE: f32 = 160.0;

/// A descriptor's principal components, each offset by 128.
pub type Point = [u8; DIMENSIONS];

#[derive(Serialize, Deserialize)]
pub struct Pca {
    mean: Vec<f32>,
    /// For each of a descriptor's values, its part in every component.
    loadings: Vec<f32>,
}

impl Pca {
    pub fn fit(descriptors: &[&Descriptor]) -> Self {
        const LEN: usize = Descriptor::LEN;
        let sample = descriptors.iter().step_by(descriptors.len().div_ceil(SAMPLE).max(1));
        let mut sample: Vec<_> = sample.map(|descriptor| descriptor.values()).collect();
        let share = 1.0 / sample.len() as f32;
        let mut mean = vec![0.0; LEN];
        sample.iter().for_each(|values| axpy(share, values, &mut mean));

        // The ridge completes the basis when a shard has fewer keypoints than dimensions.
        let mut covariance: Vec<[f32; LEN]> =
            (0..LEN).map(|i| std::array::from_fn(|j| if i == j { 1e-4 } else { 0.0 })).collect();
        for values in &mut sample {
            axpy(-1.0, &mean, values);
            for (row, value) in covariance.iter_mut().zip(&*values) {
                axpy(share * value, values, row);
            }
        }

        let mut random = fastrand::Rng::with_seed(0);
        let mut axes = [[0.0; LEN]; DIMENSIONS].map(|axis| axis.map(|_: f32| random.f32() - 0.5));
        for index in (0..ITERATIONS).flat_map(|_| 0..DIMENSIONS) {
            let mut axis: [f32; LEN] = std::array::from_fn(|row| dot(&covariance[row], &axes[index]));
            for earlier in &axes[..index] {
                axpy(-dot(earlier, &axis), earlier, &mut axis);
            }
            normalise(&mut axis);
            axes[index] = axis;
        }
        let loadings = (0..LEN).flat_map(|value| axes.iter().map(move |axis| axis[value] * SCALE)).collect();
        Self { mean, loadings }
    }

    pub fn project(&self, descriptors: &[Descriptor]) -> Vec<Point> {
        let mut points = Vec::with_capacity(descriptors.len());
        vectorised(
            #[inline(always)]
            || {
                for descriptor in descriptors {
                    let mut sums = [128.5; DIMENSIONS];
                    let loadings = self.loadings.as_chunks::<DIMENSIONS>().0;
                    for ((value, mean), loadings) in descriptor.values().iter().zip(&self.mean).zip(loadings)
                    {
                        for (sum, loading) in sums.iter_mut().zip(loadings) {
                            *sum += (value - mean) * loading;
                        }
                    }
                    points.push(sums.map(|sum: f32| sum as u8));
                }
            },
        );
        points
    }
}
