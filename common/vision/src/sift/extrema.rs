//! Blobs: extrema of the difference between neighbouring layers, placed to a fraction of a pixel.

use super::scale_space::{GREY_LEVEL, Octave, STEPS, sigma_at};

/// The least difference, in a plane's units. It is half of the usual threshold, so that a hazy photo still
/// has keypoints; in others the limit on their number drops the faint ones.
const MIN_CONTRAST: f32 = 1.7 * GREY_LEVEL as f32;
/// A blob more elongated than this lies on an edge, along which it would slide.
const MAX_CURVATURE_RATIO: f32 = 10.0;
const BORDER: usize = 5;

pub struct Blob {
    pub octave: usize,
    pub layer: usize,
    /// In the octave's pixels.
    pub x: f32,
    pub y: f32,
    exact_layer: f32,
    stability: f32,
}

impl Blob {
    pub fn sigma(&self) -> f32 {
        sigma_at(self.exact_layer)
    }

    pub fn octaves_up(&self) -> f32 {
        self.octave as f32 + self.exact_layer / STEPS as f32
    }

    pub fn in_image(&self) -> (f32, f32) {
        let place = |value: f32| (value * (1 << self.octave) as f32 + 0.5) / 2.0;
        (place(self.x), place(self.y))
    }
}

#[inline(always)]
pub fn most_stable_first(octaves: &[Octave]) -> Vec<Blob> {
    let mut blobs = Vec::new();
    for (index, octave) in octaves.iter().enumerate() {
        for place in peaks(octave) {
            blobs.extend(locate(octave, index, place));
        }
    }
    blobs.sort_by(|a, b| b.stability.total_cmp(&a.stability));
    // Two peaks can settle on one place.
    blobs.dedup_by_key(|blob| (blob.octave, blob.x, blob.y));
    blobs
}

/// The column, row and layer of each difference that is extreme in its own layer and in its own pixel.
#[inline(always)]
fn peaks(octave: &Octave) -> Vec<[usize; 3]> {
    let (width, height) = (octave[0].width, octave[0].height);
    let inner = width - 2 * BORDER;
    // The last three rows of each difference.
    let mut recent: [[Vec<i16>; 3]; STEPS + 2] = std::array::from_fn(|_| [(); 3].map(|()| vec![0; width]));
    let mut flags = vec![0u8; inner.next_multiple_of(16)];
    let mut found = Vec::new();
    for y in BORDER - 1..=height - BORDER {
        for (rows, pair) in recent.iter_mut().zip(octave.windows(2)) {
            rows.rotate_left(1);
            for ((difference, sharp), blurred) in rows[2].iter_mut().zip(pair[0].row(y)).zip(pair[1].row(y)) {
                *difference = blurred.wrapping_sub(*sharp) as i16;
            }
        }
        if y <= BORDER {
            continue;
        }
        for layer in 1..=STEPS {
            let [above, middle, below] = &recent[layer];
            flag_peaks(
                [above, middle, below, &recent[layer - 1][1], &recent[layer + 1][1]],
                &mut flags[..inner],
            );
            for (chunk, flags) in flags.as_chunks::<16>().0.iter().enumerate() {
                let mut bits = u128::from_le_bytes(*flags);
                while bits != 0 {
                    found.push([BORDER + 16 * chunk + bits.trailing_zeros() as usize / 8, y - 1, layer]);
                    bits &= bits - 1;
                }
            }
        }
    }
    found
}

#[inline(always)]
fn flag_peaks(rows: [&[i16]; 5], flags: &mut [u8]) {
    const FAINT: i16 = (0.8 * MIN_CONTRAST) as i16;
    let count = flags.len();
    let from = |row: usize, column: usize| &rows[row][BORDER - 1 + column..][..count];
    let centres = from(1, 1);
    let around = [
        from(0, 0),
        from(0, 1),
        from(0, 2),
        from(1, 0),
        from(1, 2),
        from(2, 0),
        from(2, 1),
        from(2, 2),
        from(3, 1),
        from(4, 1),
    ];
    for x in 0..count {
        let (mut high, mut low) = (FAINT, -FAINT);
        for neighbours in around {
            (high, low) = (high.max(neighbours[x]), low.min(neighbours[x]));
        }
        flags[x] = u8::from((centres[x] >= high) | (centres[x] <= low));
    }
}

/// Fits a quadratic round a peak and follows it to its summit (Brown and Lowe 2002).
fn locate(octave: &Octave, index: usize, mut place: [usize; 3]) -> Option<Blob> {
    let allowed = [BORDER..octave[0].width - BORDER, BORDER..octave[0].height - BORDER, 1..STEPS + 1];
    for _ in 0..5 {
        let [x, y, layer] = place;
        let centre = y * octave[0].stride + x;
        let at = |dx: isize, dy: isize, dl: isize| {
            let pixel = centre.wrapping_add_signed(dy * octave[0].stride as isize + dx);
            let layer = layer.wrapping_add_signed(dl);
            f32::from(octave[layer + 1].pixels[pixel]) - f32::from(octave[layer].pixels[pixel])
        };
        let value = at(0, 0, 0);
        let (xx, yy) = (at(1, 0, 0) + at(-1, 0, 0) - 2.0 * value, at(0, 1, 0) + at(0, -1, 0) - 2.0 * value);
        let xy = (at(1, 1, 0) - at(-1, 1, 0) - at(1, -1, 0) + at(-1, -1, 0)) / 4.0;
        let flat = xx * yy - xy * xy;
        if (xx + yy).powi(2) * MAX_CURVATURE_RATIO >= (MAX_CURVATURE_RATIO + 1.0).powi(2) * flat {
            return None;
        }
        let ll = at(0, 0, 1) + at(0, 0, -1) - 2.0 * value;
        let xl = (at(1, 0, 1) - at(-1, 0, 1) - at(1, 0, -1) + at(-1, 0, -1)) / 4.0;
        let yl = (at(0, 1, 1) - at(0, -1, 1) - at(0, 1, -1) + at(0, -1, -1)) / 4.0;
        let slope = [at(1, 0, 0) - at(-1, 0, 0), at(0, 1, 0) - at(0, -1, 0), at(0, 0, 1) - at(0, 0, -1)];
        let along_slope = |v: [f32; 3]| (v[0] * slope[0] + v[1] * slope[1] + v[2] * slope[2]) / 2.0;

        // The Hessian's inverse is these cofactors over its determinant.
        let (c_xy, c_xl, c_yl) = (xl * yl - xy * ll, xy * yl - xl * yy, xy * xl - xx * yl);
        let cofactors =
            [[yy * ll - yl * yl, c_xy, c_xl], [c_xy, xx * ll - xl * xl, c_yl], [c_xl, c_yl, flat]];
        let determinant = xl * c_xl + yl * c_yl + ll * flat;
        let shift = cofactors.map(|row| -along_slope(row) / determinant);

        if shift.iter().all(|shift| shift.abs() < 0.6) {
            let contrast = (value + along_slope(shift) / 2.0).abs();
            let (x, y, exact_layer) = (x as f32 + shift[0], y as f32 + shift[1], layer as f32 + shift[2]);
            let blob = Blob { octave: index, layer, x, y, exact_layer, stability: 0.0 };
            // Large blobs outlast shrinking and compression, and lettering has few of them.
            let stability = contrast * (blob.octaves_up() / 2.0).exp2();
            return (contrast >= MIN_CONTRAST).then_some(Blob { stability, ..blob });
        }
        for axis in 0..3 {
            let moved = place[axis].checked_add_signed(shift[axis].round() as isize)?;
            place[axis] = allowed[axis].contains(&moved).then_some(moved)?;
        }
    }
    None
}
