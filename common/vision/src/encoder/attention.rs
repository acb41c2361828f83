//! One head of self-attention, in f32.

use std::cell::Cell;

use tagmill_math::{Buffer, F32Matrix, vectorised};

use super::kernels::exponentiate;

thread_local! {
    /// Shared by the heads that a thread runs, so that it stays in the cache.
    static BUFFERS: Cell<[Buffer; 2]> = Cell::default();
}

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
        let [mut rows, mut scores] = BUFFERS.take();
        let keys = F32Matrix::new(self.gather(projected, bias, 1, &mut rows), self.len);
        let queries = self.gather(&projected[first * 3 * self.width..], bias, 0, &mut rows);
        self.mixed.resize(queries.len(), 0.0);
        let weights = scores.sized(queries.len() / self.len * keys.rows());
        keys.product_into(queries, weights);
        self.totals = weights.chunks_mut(keys.rows()).map(exponentiate).collect();
        let values = F32Matrix::from_columns(self.gather(projected, bias, 2, &mut rows), self.len);
        values.product_into(weights, &mut self.mixed);
        BUFFERS.set([rows, scores]);
    }

    /// The head's queries (part 0), keys or values.
    fn gather<'a>(&self, projected: &[f32], bias: &[f32], part: usize, buffer: &'a mut Buffer) -> &'a [f32] {
        let start = part * self.width + self.start;
        let tokens = projected.chunks_exact(3 * self.width);
        let rows = buffer.sized(tokens.len() * self.len);
        vectorised(
            #[inline(always)]
            || {
                for (row, token) in rows.chunks_exact_mut(self.len).zip(tokens) {
                    for ((out, value), bias) in row.iter_mut().zip(&token[start..]).zip(&bias[start..]) {
                        *out = value + bias;
                    }
                }
            },
        );
        rows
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
