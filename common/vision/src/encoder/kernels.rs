//! The steps between matrix products, written as loops that vectorise and give the same bits on every CPU.

use serde::{Deserialize, Serialize};
use tagmill_math::vectorised;

const LANES: usize = 16;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Gelu {
    Erf,
    Tanh,
}

impl Gelu {
    /// Adds `bias` to each row and applies the activation, to within 5e-5.
    pub fn apply_biased(self, rows: &mut [f32], bias: &[f32]) {
        // Both are x·sigmoid(a·x + b·x³ + c·x⁵): the tanh form by definition, the other as a fit.
        let [a, b, c] = match self {
            Self::Erf => [1.595_015_8, 0.074_011_29, -0.000_703_033_6],
            Self::Tanh => [1.595_769_2, 0.071_354_814, 0.0],
        };
        vectorised(
            #[inline(always)]
            move || {
                for row in rows.chunks_exact_mut(bias.len()) {
                    for (value, bias) in row.iter_mut().zip(bias) {
                        let x = *value + bias;
                        // The sigmoid is flat beyond this, where the fit would turn back.
                        let near = at_least(at_most(x, 7.0), -7.0);
                        let square = near * near;
                        *value = x / (1.0 + exp(near * (-a - square * (b + square * c))));
                    }
                }
            },
        );
    }
}

/// Softmax without its division: turns scores into weights, and returns their sum.
pub fn exponentiate(scores: &mut [f32]) -> f32 {
    vectorised(
        #[inline(always)]
        move || {
            let peak = reduce(scores, f32::MIN, |x| x, at_least);
            for score in scores.iter_mut() {
                // Smaller weights count for nothing, and would lead to slow subnormal products.
                *score = exp(at_least(*score - peak, -40.0));
            }
            sum(scores, |x| x)
        },
    )
}

pub fn layer_norm(rows: &[f32], gain: &[f32], shift: &[f32], epsilon: f32, normed: &mut [f32]) {
    let width = gain.len();
    vectorised(
        #[inline(always)]
        move || {
            for (row, normed) in rows.chunks_exact(width).zip(normed.chunks_exact_mut(width)) {
                let mean = sum(row, |x| x) / width as f32;
                let variance = sum(row, |x| (x - mean) * (x - mean)) / width as f32;
                let factor = (variance + epsilon).sqrt().recip();
                for ((normed, x), (gain, shift)) in normed.iter_mut().zip(row).zip(gain.iter().zip(shift)) {
                    *normed = (x - mean) * factor * gain + shift;
                }
            }
        },
    );
}

/// Adds a row of `updates`, and `bias`, to each row.
pub fn add_biased(updates: &[f32], bias: &[f32], rows: &mut [f32]) {
    vectorised(
        #[inline(always)]
        move || {
            for (row, updates) in rows.chunks_exact_mut(bias.len()).zip(updates.chunks_exact(bias.len())) {
                for ((value, update), bias) in row.iter_mut().zip(updates).zip(bias) {
                    *value += update + bias;
                }
            }
        },
    );
}

/// eˣ for x within ±80, with a relative error below 2e-5.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2²³ rounds to a whole number, which lands in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let power = x * std::f32::consts::LOG2_E;
    let whole = power + ROUNDER;
    let rest = power - (whole - ROUNDER);
    let fraction =
        1.0 + rest * (0.693_124_2 + rest * (0.240_240_99 + rest * (0.055_906_42 + rest * 0.009_582_85)));
    f32::from_bits(fraction.to_bits().wrapping_add(whole.to_bits() << 23))
}

// Unlike `f32::max` and `f32::min`, these are one instruction each.
#[inline(always)]
fn at_least(x: f32, floor: f32) -> f32 {
    if x > floor { x } else { floor }
}

#[inline(always)]
fn at_most(x: f32, ceiling: f32) -> f32 {
    if x < ceiling { x } else { ceiling }
}

#[inline(always)]
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, term, |a, b| a + b)
}

#[inline(always)]
fn reduce(values: &[f32], identity: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, tail) = values.as_chunks::<LANES>();
    let mut lanes = [identity; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = join(lanes[lane], term(chunk[lane]));
        }
    }
    let tail = tail.iter().fold(identity, |total, &value| join(total, term(value)));
    lanes.into_iter().fold(tail, join)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_within_its_bound() {
        for x in (-8000..8000).map(|step| step as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 2e-5, "{x}");
        }
    }

    #[test]
    fn gelu_is_within_its_bound() {
        let inputs: Vec<f32> = (-3000..3000).map(|step| step as f32 / 100.0).collect();
        for gelu in [Gelu::Erf, Gelu::Tanh] {
            let mut outputs = inputs.clone();
            gelu.apply_biased(&mut outputs, &[0.25; 100]);
            for (x, output) in inputs.iter().zip(outputs) {
                let expected = crate::encoder::tests::plain::gelu(gelu, f64::from(x + 0.25));
                assert!((f64::from(output) - expected).abs() < 5e-5, "{x}");
            }
        }
    }
}
