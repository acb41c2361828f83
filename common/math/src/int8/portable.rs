//! The int8 product on `rten-gemm`, which has kernels for AVX-512 VNNI, for Arm and for any CPU.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix};

use super::QuantisedRows;
use super::quantise::ZERO;
use crate::float::view;
use crate::vectorised;

type Executor = GemmExecutor<u8, i8, i32>;

/// Whether this CPU adds byte products straight into 32 bits, which beats adding them in 16.
#[cfg(target_arch = "x86_64")]
pub fn has_dot_instruction() -> bool {
    !Executor::new().may_saturate()
}

pub struct Panels {
    /// `rten-gemm` cannot pack a matrix with no rows.
    codes: Option<PackedBMatrix<i8>>,
    /// What the offset in the inputs' codes adds to each row's sum.
    offsets: Vec<i32>,
}

impl Panels {
    pub fn new(rows: &QuantisedRows) -> Self {
        let signed: Vec<i8> = rows.codes.iter().map(|code| code.wrapping_sub(ZERO) as i8).collect();
        let offset = |row: &[i8]| i32::from(ZERO) * row.iter().map(|&code| i32::from(code)).sum::<i32>();
        let pack = || Executor::new().prepack_b(view(&signed, rows.depth()).transposed());
        Self {
            codes: (!signed.is_empty()).then(pack),
            offsets: signed.chunks(rows.depth()).map(offset).collect(),
        }
    }

    pub fn product(&self, inputs: &QuantisedRows, scales: &[f32], scores: &mut [f32]) {
        let Some(packed) = &self.codes else { return };
        let mut sums = Box::new_uninit_slice(scores.len());
        let codes = GemmInputA::Unpacked(view(&inputs.codes, inputs.depth()));
        let sums = Executor::new()
            .gemm_uninit(&mut sums, codes, GemmInputB::Packed(packed), GemmUninitOptions::default())
            .expect("one score for each pair of rows");
        let rows = scores.chunks_mut(scales.len()).zip(sums.chunks(scales.len()));
        vectorised(
            #[inline(always)]
            || {
                for ((scores, sums), &input_scale) in rows.zip(&inputs.scales) {
                    let terms = self.offsets.iter().zip(scales);
                    for ((score, sum), (offset, scale)) in scores.iter_mut().zip(sums).zip(terms) {
                        *score = (sum - offset) as f32 * (input_scale * scale);
                    }
                }
            },
        );
    }
}
