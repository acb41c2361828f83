//! Local binary patterns, LBP(8,2) (Ojala and others 2002).
//!
//! A pixel's code has a bit for each of eight points on a circle of radius 2, anticlockwise from the right,
//! which is set if the point is at least as bright. The diagonal points are interpolated.

use super::padded;

/// The 58 codes with at most two changes around the circle, and one bin for all others.
pub const BINS: usize = 59;

/// The bin of each code.
pub const UNIFORM: [u8; 256] = {
    let (mut bins, mut next, mut code) = ([BINS as u8 - 1; 256], 0, 0);
    while code < 256 {
        if (code as u8 ^ (code as u8).rotate_left(1)).count_ones() <= 2 {
            bins[code] = next;
            next += 1;
        }
        code += 1;
    }
    bins
};

/// The code of every pixel of a grey image. Past the edge, the edge repeats.
pub fn codes(grey: &[u8], width: usize) -> Vec<u8> {
    let (padded, stride) = (padded(grey, width, 2), width + 4);
    let mut codes = vec![0; grey.len()];
    tagmill_math::vectorised(
        #[inline(always)]
        || {
            for (y, codes) in codes.chunks_exact_mut(width).enumerate() {
                let at = |dx: isize, dy: isize| {
                    &padded[(y + 2).wrapping_add_signed(dy) * stride + 2usize.wrapping_add_signed(dx)..]
                        [..width]
                };
                let centre = at(0, 0);
                for (bit, (dx, dy)) in [(0, (2, 0)), (2, (0, -2)), (4, (-2, 0)), (6, (0, 2))] {
                    for ((code, point), centre) in codes.iter_mut().zip(at(dx, dy)).zip(centre) {
                        *code |= u8::from(point >= centre) << bit;
                    }
                }
                for (bit, (dx, dy)) in [(1, (1, -1)), (3, (-1, -1)), (5, (-1, 1)), (7, (1, 1))] {
                    let (near, far) = (at(dx, dy), at(2 * dx, 2 * dy));
                    let (across, down) = (at(2 * dx, dy), at(dx, 2 * dy));
                    for x in 0..width {
                        // The bilinear weights at √2, in 128ths.
                        let sides = u16::from(across[x]) + u16::from(down[x]);
                        let point = 44 * u16::from(near[x]) + 31 * sides + 22 * u16::from(far[x]);
                        codes[x] |= u8::from(point >= 128 * u16::from(centre[x])) << bit;
                    }
                }
            }
        },
    );
    codes
}
