//! Oriented energy, by steering first and second derivatives (Freeman and Adelson 1991).
//!
//! The two derivatives along a direction answer to edges and to lines, as the odd and even halves of a Gabor
//! filter do, and five small filters serve every direction.

use super::padded;

/// Every 30°.
pub const ORIENTATIONS: usize = 6;

pub struct Plane {
    pub width: usize,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn new(grey: &[u8], width: usize) -> Self {
        Self { width, values: grey.iter().copied().map(f32::from).collect() }
    }

    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    /// Half the size, each value the mean of four.
    pub fn halved(&self) -> Self {
        let rows = self.values.chunks_exact(2 * self.width).map(|rows| rows.split_at(self.width));
        let values = rows.flat_map(|(upper, lower)| {
            upper.chunks_exact(2).zip(lower.chunks_exact(2)).map(|(a, b)| (a[0] + a[1] + b[0] + b[1]) / 4.0)
        });
        Self { width: self.width / 2, values: values.collect() }
    }

    /// The strength of edges and lines across each orientation, the first being across the x axis.
    pub fn energies(&self) -> [Self; ORIENTATIONS] {
        let (width, padded) = (self.width, padded(&self.values, self.width, 1));
        std::array::from_fn(|orientation| {
            let (sin, cos) = (std::f32::consts::PI * orientation as f32 / ORIENTATIONS as f32).sin_cos();
            let mut values = vec![0.0; self.values.len()];
            tagmill_math::vectorised(
                #[inline(always)]
                || {
                    for (y, energies) in values.chunks_exact_mut(width).enumerate() {
                        let at = |dx: usize, dy: usize| &padded[(y + dy) * (width + 2) + dx..][..width];
                        let (nw, n, ne, w, centre) = (at(0, 0), at(1, 0), at(2, 0), at(0, 1), at(1, 1));
                        let (e, sw, s, se) = (at(2, 1), at(0, 2), at(1, 2), at(2, 2));
                        for x in 0..width {
                            let odd = cos * (e[x] - w[x]) + sin * (s[x] - n[x]);
                            let (xx, yy) = (e[x] + w[x] - 2.0 * centre[x], s[x] + n[x] - 2.0 * centre[x]);
                            let xy = (se[x] + nw[x] - ne[x] - sw[x]) / 4.0;
                            let even = cos * cos * xx + 2.0 * cos * sin * xy + sin * sin * yy;
                            energies[x] = (odd * odd + even * even).sqrt();
                        }
                    }
                },
            );
            Self { width, values }
        })
    }
}
