//! A whole image as one dense vector made of classic features, for kernel ridge to work on.
//!
//! Its values are statistics of the regions, and histograms. Most of them move together, so they are whitened:
//! with `LLᵀ` their covariance over the reference, an image becomes `L⁻¹(x − mean)`.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};
use tagmill_math::{F32Matrix, normalise};

use crate::vectors::flat;
use crate::{Vectors, linear};

/// The regions are also pooled in this many bands from top to bottom.
const BANDS: usize = 3;
/// The spread of each histogram, against that of all the statistics.
const HISTOGRAM_WEIGHT: f32 = 0.6;
/// Directions with less than this share of the variance are mostly noise, and are not blown up.
const LEAST_VARIANCE: f64 = 0.001;

pub struct Overview<'a> {
    /// Rows of `cols` values, from the top of the image down.
    pub regions: &'a [f32],
    pub cols: usize,
    pub histograms: Vec<&'a [f32]>,
}

impl Overview<'_> {
    fn values(&self) -> Vec<f32> {
        let regions = ArrayView2::from_shape((self.regions.len() / self.cols, self.cols), self.regions)
            .expect("whole regions");
        let bands = regions.axis_chunks_iter(Axis(0), regions.nrows().div_ceil(BANDS));
        let means =
            bands.chain([regions]).flat_map(|band| band.mean_axis(Axis(0)).expect("a band has regions"));
        means.chain(regions.std_axis(Axis(0), 0.0)).chain(self.histograms.concat()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Whitening {
    mean: Vec<f32>,
    #[serde(with = "crate::floats::matrix")]
    transform: Array2<f32>,
}

impl Whitening {
    /// Fits to one or more images.
    pub fn fit(images: &[Overview<'_>]) -> Self {
        let rows: Vec<f32> = images.iter().flat_map(Overview::values).collect();
        let rows =
            Array2::from_shape_vec((images.len(), rows.len() / images.len()), rows).expect("equal lengths");
        let mean = rows.mean_axis(Axis(0)).expect("there are images");
        let scales = scales(rows.var_axis(Axis(0), 0.0), &images[0].histograms);
        let columns = ((rows - &mean) * &scales).t().as_standard_layout().into_owned();

        let products = F32Matrix::new(flat(&columns), images.len()).product(flat(&columns));
        let covariance = |(i, j)| f64::from(products[i * mean.len() + j]) / images.len() as f64;
        let mut covariance = Array2::from_shape_fn((mean.len(), mean.len()), covariance);
        // A few images say little about any direction.
        let floor = covariance.diag().sum().max(1.0) * (LEAST_VARIANCE + 1.0 / images.len() as f64);
        covariance.diag_mut().mapv_inplace(|variance| variance + floor);
        Self {
            mean: mean.to_vec(),
            transform: linear::inverse_root(covariance).mapv(|value| value as f32) * &scales,
        }
    }

    pub fn cols(&self) -> usize {
        self.mean.len()
    }

    pub fn apply(&self, images: &[Overview<'_>]) -> Vectors {
        let centred = images
            .iter()
            .flat_map(|image| image.values().into_iter().zip(&self.mean).map(|(value, mean)| value - mean));
        let mut whitened =
            F32Matrix::new(flat(&self.transform), self.cols()).product(&centred.collect::<Vec<_>>());
        whitened.chunks_mut(self.cols()).for_each(normalise);
        Vectors::Dense(Array2::from_shape_vec((images.len(), self.cols()), whitened).expect("equal lengths"))
    }
}

/// The statistics have different units, so each is scaled on its own. A histogram's bins share one scale.
fn scales(mut variances: Array1<f32>, histograms: &[&[f32]]) -> Array1<f32> {
    let mut start = variances.len() - histograms.iter().map(|bins| bins.len()).sum::<usize>();
    variances.slice_mut(s![..start]).mapv_inplace(|variance| variance * start as f32);
    for histogram in histograms {
        let mut bins = variances.slice_mut(s![start..start + histogram.len()]);
        let total = bins.sum();
        bins.fill(total / HISTOGRAM_WEIGHT.powi(2));
        start += histogram.len();
    }
    variances.mapv(|variance| variance.max(1e-6).sqrt().recip())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::unit_rows;

    #[test]
    fn values_that_move_together_come_out_uncorrelated() {
        let mut values = unit_rows(2000, 14, 1);
        let shared = unit_rows(2000, 5, 2).column(0).insert_axis(Axis(1)).to_owned();
        values += &shared;
        let rows: Vec<_> = flat(&values).chunks(14).collect();
        let images: Vec<_> = rows
            .iter()
            .map(|row| Overview { regions: &row[..12], cols: 2, histograms: vec![&row[12..]] })
            .collect();
        let Vectors::Dense(whitened) = Whitening::fit(&images).apply(&images) else { unreachable!() };
        // The last two columns are the histogram's, whose correlation was 0.7.
        let (a, b) = (whitened.column(10), whitened.column(11));
        assert!((a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()).abs() < 0.1);
        assert!((a.dot(&a) / whitened.column(0).dot(&whitened.column(0)) - 1.0).abs() < 0.25);
    }
}
