//! Kernels over one or two vectors.

use crate::vectorised;

/// Independent partial sums: enough to hide the latency of addition, and the same on every CPU.
const LANES: usize = 32;

/// The inner product of two vectors of equal length.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    let ((a_chunks, a_tail), (b_chunks, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let sums = vectorised(
        #[inline(always)]
        || {
            let mut sums = [0.0; LANES];
            for (a, b) in a_chunks.iter().zip(b_chunks) {
                for lane in 0..LANES {
                    sums[lane] += a[lane] * b[lane];
                }
            }
            sums
        },
    );
    sums.iter().sum::<f32>() + a_tail.iter().zip(b_tail).map(|(a, b)| a * b).sum::<f32>()
}

/// `y += alpha * x`.
pub fn axpy(alpha: f32, x: &[f32], y: &mut [f32]) {
    assert_eq!(x.len(), y.len());
    vectorised(
        #[inline(always)]
        move || {
            for (y, x) in y.iter_mut().zip(x) {
                *y += alpha * x;
            }
        },
    );
}

/// Scales `x` to unit length. A zero vector stays zero.
pub fn normalise(x: &mut [f32]) {
    let length = dot(x, x).sqrt();
    if length > 0.0 {
        x.iter_mut().for_each(|x| *x /= length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{plain_product, random};

    #[test]
    fn kernels_match_plain_loops() {
        for len in [1, 31, 32, 33, 777] {
            let (a, mut b) = (random(len, 1), random(len, 2));
            assert!((dot(&a, &b) - plain_product(&a, &b, len)[0]).abs() < 1e-4);

            let expected: Vec<f32> = a.iter().zip(&b).map(|(a, b)| b + 0.3 * a).collect();
            axpy(0.3, &a, &mut b);
            assert_eq!(b, expected);

            normalise(&mut b);
            assert!((dot(&b, &expected) - dot(&expected, &expected).sqrt()).abs() < 1e-4);
        }
    }

    #[test]
    fn zero_stays_zero() {
        let mut zero = [0.0; 5];
        normalise(&mut zero);
        assert_eq!(zero, [0.0; 5]);
    }
}
