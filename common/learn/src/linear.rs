//! Small linear systems.

use ndarray::Array2;

/// Solves `matrix · x = target` by Cholesky, reading only the lower triangle of a positive definite matrix.
pub fn solve(mut matrix: Array2<f64>, mut target: Vec<f64>) -> Vec<f64> {
    let size = target.len();
    let lower = matrix.as_slice_mut().expect("matrices are row-major");
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for i in 0..size {
        let (above, rest) = lower.split_at_mut(i * size);
        for (j, other) in above.chunks_exact(size).enumerate() {
            rest[j] = (rest[j] - dot(&rest[..j], other)) / other[j];
        }
        rest[i] = (rest[i] - dot(&rest[..i], rest)).max(f64::EPSILON).sqrt();
        target[i] = (target[i] - dot(&rest[..i], &target)) / rest[i];
    }
    for (i, row) in lower.chunks_exact(size.max(1)).enumerate().rev() {
        target[i] /= row[i];
        (0..i).for_each(|j| target[j] -= row[j] * target[i]);
    }
    target
}
