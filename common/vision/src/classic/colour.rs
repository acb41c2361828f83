//! A pixel in the three colour spaces that regions are described in.

use std::sync::LazyLock;

const STEPS: usize = 8192;

struct Curves {
    /// From an sRGB byte to linear light.
    linear: [f32; 256],
    /// CIE's compression of linear light, from 0 to 1 in [`STEPS`].
    compressed: Vec<f32>,
}

static CURVES: LazyLock<Curves> = LazyLock::new(|| {
    let linear = |v: f32| if v <= 0.04045 { v / 12.92 } else { ((v + 0.055) / 1.055).powf(2.4) };
    let compress = |t: f32| if t > 0.008856 { t.cbrt() } else { 7.787 * t + 16.0 / 116.0 };
    Curves {
        linear: std::array::from_fn(|byte| linear(byte as f32 / 255.0)),
        compressed: (0..=STEPS).map(|step| compress(step as f32 / STEPS as f32)).collect(),
    }
});

/// R, G, B from 0 to 1; L*, a*, b* over 100; and H, S, V from 0 to 1.
pub fn channels(pixel: [u8; 3]) -> [f32; 9] {
    let [r, g, b] = pixel.map(|byte| f32::from(byte) / 255.0);
    let curves = &*CURVES;
    let light = pixel.map(|byte| curves.linear[usize::from(byte)]);
    // X, Y and Z, each relative to the D65 white.
    let [x, y, z] =
        [[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]].map(|mix| {
            let value = mix[0] * light[0] + mix[1] * light[1] + mix[2] * light[2];
            curves.compressed[((value * STEPS as f32 + 0.5) as usize).min(STEPS)]
        });

    let value = r.max(g).max(b);
    let chroma = value - r.min(g).min(b);
    let (sector, lean) = match value {
        _ if value == r => (if g < b { 6.0 } else { 0.0 }, g - b),
        _ if value == g => (2.0, b - r),
        _ => (4.0, r - g),
    };
    let hue = (sector + lean / chroma.max(f32::EPSILON)) / 6.0;
    [r, g, b, 1.16 * y - 0.16, 5.0 * (x - y), 2.0 * (y - z), hue, chroma / value.max(f32::EPSILON), value]
}
