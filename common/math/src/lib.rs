//! Matrix products and vector kernels for tagmill.
//!
//! Matrices are row-major slices. A product scores every input row against every row of a matrix that was
//! packed beforehand. A score depends on those two rows alone: not on the number of threads, nor on the other
//! rows of either side.

mod buffer;
mod dispatch;
mod float;
mod int8;
mod select;
mod vector;

pub use buffer::Buffer;
pub use dispatch::vectorised;
pub use float::F32Matrix;
pub use int8::{Int8Matrix, QuantisedRows};
pub use select::top_k;
pub use vector::{axpy, dot, normalise};

#[cfg(test)]
mod testing {
    pub fn random(len: usize, seed: u64) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..len).map(|_| rng.f32() + rng.f32() - 1.0).collect()
    }

    pub fn plain_product(inputs: &[f32], rows: &[f32], cols: usize) -> Vec<f32> {
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>() as f32;
        inputs.chunks(cols).flat_map(|input| rows.chunks(cols).map(move |row| dot(input, row))).collect()
    }

    pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
    }
}
