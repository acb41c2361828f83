//! From f32 rows to codes. Stored rows depend on every constant and step here.
//!
//! A row is first rotated by a randomised Hadamard transform, as in QuaRot (Ashkboos and others, 2024). That
//! keeps inner products and spreads an outlier over many columns, so that it no longer sets the scale for
//! all the rest. The scale is then the finest that keeps two promises to CPUs that add products in 16 bits:
//!
//! - In a matrix row, two adjacent codes sum to at most 128 in size, so `vpmaddubsw` cannot saturate.
//! - Alternate pairs of a block of 64 columns form two groups, and a group's codes have a Euclidean length of
//!   at most 181. By Cauchy-Schwarz, the inner product of two groups is at most 181², which fits an `i16`.

use super::QuantisedRows;
use crate::{Buffer, vectorised};

pub const BLOCK: usize = 64;
/// The code of 0.0.
pub const ZERO: u8 = 128;

const MAX_CODE: f32 = 127.0;
/// 181, less the `sqrt(32) / 2` that rounding can add.
const MAX_GROUP_LENGTH: f32 = 178.0;
/// The rotation mixes whole runs of this many columns, so it needs no shuffles.
const RUN: usize = 8;
type Run = [f32; RUN];

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Matrix,
    Input,
}

pub fn rows(values: &[f32], cols: usize, side: Side) -> QuantisedRows {
    assert!(cols > 0 && values.len().is_multiple_of(cols), "whole rows of {cols} values");
    let depth = cols.next_multiple_of(BLOCK);
    let mut scales = vec![0.0; values.len() / cols];
    let mut codes = vec![0; scales.len() * depth];
    let mut buffer = Buffer::default();
    let rotated = buffer.sized(depth);
    vectorised(
        #[inline(always)]
        || {
            let signs = signs(cols, depth);
            let outputs = codes.chunks_exact_mut(depth).zip(&mut scales);
            for (row, (codes, scale)) in values.chunks_exact(cols).zip(outputs) {
                for ((rotated, value), sign) in rotated.iter_mut().zip(row).zip(&signs) {
                    *rotated = value * sign;
                }
                rotated[cols..].fill(0.0);
                hadamard(rotated);
                *scale = finest_scale(rotated, side);
                round(rotated, *scale, codes);
            }
        },
    );
    QuantisedRows { cols, scales, codes }
}

/// Fixed pseudo-random signs, sized so that [`hadamard`] after them keeps a row's length.
#[inline(always)]
fn signs(cols: usize, depth: usize) -> Vec<f32> {
    let mixed = 1 << (depth / RUN).trailing_zeros();
    let mut signs = vec![(mixed as f32).sqrt().recip(); cols];
    for (col, sign) in signs.iter_mut().enumerate() {
        let hash = (col as u32).wrapping_mul(0x9e37_79b1);
        let hash = (hash ^ (hash >> 15)).wrapping_mul(0x85eb_ca6b);
        *sign = f32::from_bits(sign.to_bits() | (hash & (1 << 31)));
    }
    signs
}

/// Sums and differences of the row's halves, then of their halves, while those are whole runs.
#[inline(always)]
fn hadamard(row: &mut [f32]) {
    let runs = row.as_chunks_mut::<RUN>().0;
    let mut span = runs.len();
    // Two steps at once halve the trips through memory.
    while span.is_multiple_of(4) {
        for part in runs.chunks_exact_mut(span) {
            let (low, high) = part.split_at_mut(span / 2);
            let ((a, b), (c, d)) = (low.split_at_mut(span / 4), high.split_at_mut(span / 4));
            for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
                mix_four(a, b, c, d);
            }
        }
        span /= 4;
    }
    if span.is_multiple_of(2) {
        for part in runs.chunks_exact_mut(span) {
            let (low, high) = part.split_at_mut(span / 2);
            for (a, b) in low.iter_mut().zip(high) {
                mix_two(a, b);
            }
        }
    }
}

#[inline(always)]
fn mix_four(a: &mut Run, b: &mut Run, c: &mut Run, d: &mut Run) {
    for lane in 0..RUN {
        let (p, q, r, s) = (a[lane] + c[lane], b[lane] + d[lane], a[lane] - c[lane], b[lane] - d[lane]);
        (a[lane], b[lane], c[lane], d[lane]) = (p + q, p - q, r + s, r - s);
    }
}

#[inline(always)]
fn mix_two(a: &mut Run, b: &mut Run) {
    for lane in 0..RUN {
        (a[lane], b[lane]) = (a[lane] + b[lane], a[lane] - b[lane]);
    }
}

#[inline(always)]
fn finest_scale(row: &[f32], side: Side) -> f32 {
    // Sizes order as their bits do, and a maximum of integers vectorises.
    let mut peak = 0;
    for value in row {
        peak = peak.max(value.abs().to_bits());
    }
    if side == Side::Matrix {
        for [a, b] in row.as_chunks().0 {
            peak = peak.max((a + b).abs().to_bits());
        }
    }
    let scale = (f32::from_bits(peak) / MAX_CODE).max(f32::MIN_POSITIVE);
    // Squares are taken of codes, since those of the values might underflow.
    let gain = scale.recip();
    let mut longest = 0;
    for block in row.as_chunks::<BLOCK>().0 {
        let mut squares = [0.0; RUN];
        for run in block.as_chunks::<RUN>().0 {
            for lane in 0..RUN {
                squares[lane] += (run[lane] * gain) * (run[lane] * gain);
            }
        }
        let [a, b, c, d, e, f, g, h] = squares;
        longest = longest.max(((a + e) + (b + f)).to_bits()).max(((c + g) + (d + h)).to_bits());
    }
    scale * (f32::from_bits(longest).sqrt() / MAX_GROUP_LENGTH).max(1.0)
}

#[inline(always)]
fn round(row: &[f32], scale: f32, codes: &mut [u8]) {
    // Floats near 1.5 * 2²³ are whole numbers, so adding this rounds a value into the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let gain = scale.recip();
    for (code, value) in codes.iter_mut().zip(row) {
        let whole = (value * gain + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
        // Never out of range, but narrowing with saturation is the faster instruction.
        *code = whole.clamp(-128, 127) as u8 ^ ZERO;
    }
}
