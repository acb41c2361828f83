//! Products in f32, on `rten-gemm`.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::{Layout, NdTensorView};

/// An f32 matrix, packed for this CPU.
pub struct F32Matrix {
    cols: usize,
    /// `rten-gemm` cannot pack a matrix with no rows.
    packed: Option<PackedBMatrix<f32>>,
}

impl F32Matrix {
    /// Packs rows of `cols` values each.
    pub fn new(values: &[f32], cols: usize) -> Self {
        Self::pack(view(values, cols).transposed())
    }

    /// Packs columns of `rows` values each.
    pub fn from_columns(values: &[f32], rows: usize) -> Self {
        Self::pack(view(values, rows))
    }

    fn pack(columns: NdTensorView<f32, 2>) -> Self {
        let packed = (!columns.is_empty()).then(|| GemmExecutor::<f32>::new().prepack_b(columns));
        Self { cols: columns.size(0), packed }
    }

    pub fn rows(&self) -> usize {
        self.packed.as_ref().map_or(0, PackedBMatrix::cols)
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    /// For each row of `inputs`, its inner product with every row of the matrix.
    pub fn product(&self, inputs: &[f32]) -> Vec<f32> {
        let mut scores = vec![0.0; inputs.len() / self.cols() * self.rows()];
        self.product_into(inputs, &mut scores);
        scores
    }

    /// [`Self::product`], overwriting `scores`.
    pub fn product_into(&self, inputs: &[f32], scores: &mut [f32]) {
        let Some(packed) = &self.packed else { return };
        let inputs = GemmInputA::Unpacked(view(inputs, self.cols()));
        GemmExecutor::<f32>::new()
            .gemm(scores, inputs, GemmInputB::Packed(packed), GemmOptions::default())
            .expect("one score for each pair of rows");
    }
}

/// Panics unless `values` is whole rows.
pub(crate) fn view<T>(values: &[T], cols: usize) -> NdTensorView<'_, T, 2> {
    NdTensorView::from_data([values.len() / cols, cols], values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{on_threads, plain_product, random};

    #[test]
    fn matches_plain_loops() {
        for (inputs, rows, cols) in [(0, 3, 4), (3, 0, 4), (1, 1, 1), (7, 19, 33), (70, 150, 300)] {
            let (inputs, rows) = (random(inputs * cols, 1), random(rows * cols, 2));
            let scores = F32Matrix::new(&rows, cols).product(&inputs);
            let expected = plain_product(&inputs, &rows, cols);
            assert_eq!(scores.len(), expected.len());
            assert!(scores.iter().zip(expected).all(|(score, expected)| (score - expected).abs() < 1e-4));
        }
    }

    #[test]
    fn a_score_depends_on_its_two_rows_alone() {
        let cols = 600;
        let (inputs, rows) = (random(70 * cols, 1), random(300 * cols, 2));
        let all = on_threads(3, || F32Matrix::new(&rows, cols).product(&inputs));
        let part = F32Matrix::new(&rows[5 * cols..26 * cols], cols);
        for (input, all) in inputs.chunks(cols).zip(all.chunks(300)) {
            assert_eq!(on_threads(1, || part.product(input)), all[5..26]);
        }
    }
}
