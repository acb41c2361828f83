//! Small positive definite systems, by Cholesky. Only the lower triangle of a matrix is read.

use ndarray::Array2;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The rows of `L`, where `LLᵀ = matrix`, each ending at the diagonal.
fn factor(matrix: &Array2<f64>) -> Vec<Vec<f64>> {
    let mut lower: Vec<Vec<f64>> = Vec::with_capacity(matrix.nrows());
    for (i, given) in matrix.rows().into_iter().enumerate() {
        let mut row = forward(&lower, given);
        row.push((matrix[[i, i]] - dot(&row, &row)).max(f64::EPSILON).sqrt());
        lower.push(row);
    }
    lower
}

/// Solves `L · x = target`.
fn forward<'a>(lower: &[Vec<f64>], target: impl IntoIterator<Item = &'a f64>) -> Vec<f64> {
    let mut solution = Vec::with_capacity(lower.len() + 1);
    for (row, target) in lower.iter().zip(target) {
        solution.push((target - dot(&solution, row)) / row[solution.len()]);
    }
    solution
}

/// Solves `matrix · x = target`.
pub fn solve(matrix: Array2<f64>, target: Vec<f64>) -> Vec<f64> {
    let lower = factor(&matrix);
    let mut solution = forward(&lower, &target);
    for (i, row) in lower.iter().enumerate().rev() {
        solution[i] /= row[i];
        (0..i).for_each(|j| solution[j] -= row[j] * solution[i]);
    }
    solution
}

/// `L⁻¹`.
pub fn inverse_root(matrix: Array2<f64>) -> Array2<f64> {
    let lower = factor(&matrix);
    let columns: Vec<_> =
        Array2::eye(lower.len()).rows().into_iter().map(|unit| forward(&lower, unit)).collect();
    Array2::from_shape_fn(matrix.dim(), |(row, col)| columns[col][row])
}
