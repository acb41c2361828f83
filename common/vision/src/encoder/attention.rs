//! One head of self-attention, in f32.

use tagmill_math::{F32Matrix, vectorised};

use super::kernels::exponentiate;

pub struct Head {
    /// The head's columns of a token.
    start: usize,
    len: usize,
    width: usize,
    /// For each query, the values summed by its weights, and the sum of those weights.
    mixed: Vec<f32>,
    totals: Vec<f32>,
}

impl Head {
    pub fn new(index: usize, heads: usize, width: usize) -> Self {
        let len = width / heads;
        Self { start: index * len, len, width, mixed: Vec::new(), totals: Vec::new() }
    }

    /// Attends from the tokens from `first` on to all tokens. A row of `projected`, with `bias`, is a token's
    /// query, key and value.
    pub fn attend(&mut self, projected: &[f32], bias: &[f32], first: usize) {
        let part = |part: usize, first: usize| {
            let start = part * self.width + self.start;
            let tokens = projected.chunks_exact(3 * self.width).skip(first);
            let mut rows = Vec::with_capacity(tokens.len() * self.len);
            for token in tokens {
                rows.extend(token[start..][..self.len].iter().zip(&bias[start..]).map(|(x, bias)| x + bias));
            }
            rows
        };
        let keys = F32Matrix::new(&part(1, 0), self.len);
        let mut weights = keys.product(&part(0, first));
        self.totals = weights.chunks_mut(keys.rows()).map(exponentiate).collect();
        self.mixed = F32Matrix::from_columns(&part(2, 0), self.len).product(&weights);
    }

    /// Fills the head's columns of `tokens` with the results of the queries from `first` on.
    pub fn write(&self, first: usize, tokens: &mut [f32]) {
        let results = self.mixed.chunks_exact(self.len).zip(&self.totals).skip(first);
        vectorised(
            #[inline(always)]
            || {
                for (token, (mixed, total)) in tokens.chunks_exact_mut(self.width).zip(results) {
                    let factor = total.recip();
                    for (out, mixed) in token[self.start..].iter_mut().zip(mixed) {
                        *out = mixed * factor;
                    }
                }
            },
        );
    }
}
