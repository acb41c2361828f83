//! From a file's colour space to sRGB.

use std::sync::{Arc, Mutex, PoisonError};

use moxcms::{
    CicpColorPrimaries, CicpProfile, ColorProfile, DataColorSpace, Layout, MatrixCoefficients, ToneReprCurve,
    TransferCharacteristics, Transform8BitExecutor, TransformOptions,
};

use super::raster::{Channels, blend};

/// A collection has few profiles, and a transform costs more to build than to apply.
const CACHED_TRANSFORMS: usize = 8;
/// Kr and Kb of JPEG's YCbCr.
pub(super) const BT601: (f32, f32) = (0.299, 0.114);

#[derive(Clone, PartialEq)]
pub(super) enum Profile {
    Icc(Vec<u8>),
    /// Code points of ITU-T H.273, as HEIC and AVIF give them.
    Cicp {
        primaries: u16,
        transfer: u16,
    },
}

/// `None` where the profile changes nothing, or is unusable and so is ignored, as viewers ignore it.
type Transform = Option<Arc<Transform8BitExecutor>>;

pub(super) fn to_srgb(samples: Vec<u8>, channels: Channels, profile: Option<Profile>) -> Vec<u8> {
    if let Some(transform) = profile.and_then(|profile| cached_transform(profile, channels)) {
        let mut rgb = vec![0; samples.len() / channels as usize * 3];
        if transform.transform(&samples, &mut rgb).is_ok() {
            return rgb;
        }
    }
    let pixels: Vec<[u8; 3]> = match channels {
        Channels::Rgb => return samples,
        Channels::Grey => samples.iter().map(|&grey| [grey; 3]).collect(),
        Channels::Cmyk => {
            samples.as_chunks().0.iter().map(|&[c, m, y, k]| [c, m, y].map(|ink| blend(0, k, !ink))).collect()
        }
    };
    pixels.into_flattened()
}

fn cached_transform(profile: Profile, channels: Channels) -> Transform {
    static CACHE: Mutex<Vec<((Profile, Channels), Transform)>> = Mutex::new(Vec::new());
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (profile, channels);
    if let Some((_, transform)) = cache().iter().find(|(cached, _)| *cached == key) {
        return transform.clone();
    }
    let transform = build_transform(&key.0, channels);
    let mut cache = cache();
    cache.truncate(CACHED_TRANSFORMS - 1);
    cache.insert(0, (key, transform.clone()));
    transform
}

fn build_transform(profile: &Profile, channels: Channels) -> Transform {
    let source = match profile {
        Profile::Icc(bytes) => ColorProfile::new_from_slice(bytes).ok()?,
        Profile::Cicp { primaries, transfer } => from_code_points(*primaries, *transfer),
    };
    let layout = match (channels, source.color_space) {
        (Channels::Grey, DataColorSpace::Gray) => Layout::Gray,
        (Channels::Rgb, DataColorSpace::Rgb) => Layout::Rgb,
        (Channels::Cmyk, DataColorSpace::Cmyk) => Layout::Rgba,
        _ => return None,
    };
    let options = TransformOptions { allow_use_cicp_transfer: false, ..Default::default() };
    let transform =
        source.create_transform_8bit(layout, &ColorProfile::new_srgb(), Layout::Rgb, options).ok()?;
    (channels != Channels::Rgb || changes_colours(transform.as_ref())).then_some(transform)
}

/// sRGB profiles come under many names, so they are known by what they do.
fn changes_colours(transform: &Transform8BitExecutor) -> bool {
    let levels = [16, 64, 128, 192, 255];
    let probes: Vec<u8> = (0..125).flat_map(|i| [levels[i % 5], levels[i / 5 % 5], levels[i / 25]]).collect();
    let mut converted = probes.clone();
    transform.transform(&probes, &mut converted).is_ok()
        && probes.iter().zip(converted).any(|(before, after)| before.abs_diff(after) > 2)
}

/// Viewers show the video curves, HLG among them, as if they were sRGB's.
fn from_code_points(primaries: u16, transfer: u16) -> ColorProfile {
    let mut profile = ColorProfile::new_srgb();
    if let Some(color_primaries) =
        u8::try_from(primaries).ok().and_then(|code| CicpColorPrimaries::try_from(code).ok())
    {
        profile.update_rgb_colorimetry_from_cicp(CicpProfile {
            color_primaries,
            transfer_characteristics: TransferCharacteristics::Srgb,
            matrix_coefficients: MatrixCoefficients::Identity,
            full_range: true,
        });
    }
    let to_linear: fn(f64) -> f64 = match transfer {
        8 => |linear| linear,
        16 => tone_map_pq,
        _ => return profile,
    };
    let table = (0..=255).map(|code| (to_linear(f64::from(code) / 255.0) * 65535.0).round() as u16).collect();
    let curve = Some(ToneReprCurve::Lut(table));
    (profile.red_trc, profile.green_trc, profile.blue_trc) = (curve.clone(), curve.clone(), curve);
    profile
}

/// SMPTE ST 2084 to light, with HDR's reference white (203 nits) near 1 and the highlights rolled off.
fn tone_map_pq(code: f64) -> f64 {
    let power = code.powf(1.0 / 78.84375);
    let nits =
        10_000.0 * ((power - 0.8359375).max(0.0) / (18.8515625 - 18.6875 * power)).powf(16384.0 / 2610.0);
    (nits / 203.0).tanh()
}

/// Converts full-range YCbCr with the luma weights of red and blue.
pub(super) fn from_ycbcr([y, cb, cr]: [u8; 3], (kr, kb): (f32, f32)) -> [u8; 3] {
    let red = 2.0 * (1.0 - kr) * (f32::from(cr) - 128.0);
    let blue = 2.0 * (1.0 - kb) * (f32::from(cb) - 128.0);
    let green = (kr * red + kb * blue) * (-1.0 / (1.0 - kr - kb));
    [red, green, blue].map(|difference| (f32::from(y) + difference + 0.5) as u8)
}
