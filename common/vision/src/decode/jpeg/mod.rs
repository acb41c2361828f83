//! JPEG. zune-jpeg does the general work; this module adds two things.
//!
//! Decoders paint what is missing from a file grey, so [`scans`] tells a file that is cut short from one that
//! only lacks its end marker. And at one eighth of its size an image is just its blocks' DC coefficients, which
//! that same walk collects with no IDCT and no buffer of coefficients: the fast path for camera photos.

mod entropy;
mod scans;
mod segments;

use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::budget::{self, Lease, MEMORY_BUDGET};
use super::colour::Profile;
use super::raster::{Channels, Raster};
use super::{DecodeError, Result};
use scans::Scans;
use segments::{Coding, Jpeg};

pub(super) fn decode(bytes: &[u8], lease: &mut Lease) -> Result<Raster> {
    let jpeg = Jpeg::parse(bytes)?;
    let shorter = jpeg.size.0.min(jpeg.size.1);
    // Half size takes longer than full size, whose IDCT is vectorised.
    let scale = [8, 4].into_iter().find(|scale| shorter / scale >= lease.min_side);
    let scale = scale.filter(|_| jpeg.coding != Coding::Lossless).unwrap_or(1);
    let general_bytes = general_bytes(&jpeg, scale)? + bytes.len() as u64;
    // Subsampled chroma is coarser still, and must keep two thirds of the size that is wanted.
    let chroma_suffices = shorter / 8 / jpeg.subsampling() * 3 / 2 >= lease.min_side;
    let is_huge = general_bytes > MEMORY_BUDGET / 2;
    let mut raster =
        if scale == 8 && (chroma_suffices || is_huge) && jpeg.can_walk() && jpeg.is_grey_or_ycbcr() {
            lease.reserve(jpeg.size, scale, Scans::bytes(&jpeg) + bytes.len() as u64)?;
            Scans::walk(&jpeg)?.into_eighth()
        } else {
            lease.reserve(jpeg.size, scale, general_bytes)?;
            decode_checked(&jpeg, scale)?
        };
    raster.turns.extend(jpeg.orientation);
    raster.profile = (!jpeg.icc.is_empty()).then_some(Profile::Icc(jpeg.icc));
    Ok(raster)
}

fn general_bytes(jpeg: &Jpeg, scale: u32) -> Result<u64> {
    let pixels = budget::check_size(jpeg.size.0, jpeg.size.1)?;
    // A scaled image passes through 16-bit planes.
    let per_sample = if scale == 1 { 1 } else { 3 };
    let output = pixels / u64::from(scale * scale) * jpeg.components.len() as u64 * per_sample;
    let coefficients = if jpeg.is_single_scan() { 0 } else { 128 * jpeg.blocks() };
    Ok(output + coefficients + Scans::bytes(jpeg))
}

fn decode_checked(jpeg: &Jpeg, scale: u32) -> Result<Raster> {
    if !jpeg.can_walk() {
        // Only the end marker can vouch for these.
        return if jpeg.ended { decode_general(jpeg, scale, false) } else { Err(DecodeError::CutShort) };
    }
    // Most files are whole, and one strict pass both proves that and decodes them.
    if jpeg.ended
        && jpeg.is_single_scan()
        && let Ok(raster) = decode_general(jpeg, scale, true)
    {
        return Ok(raster);
    }
    Scans::walk(jpeg)?;
    decode_general(jpeg, scale, false)
}

fn decode_general(jpeg: &Jpeg, scale: u32, strict: bool) -> Result<Raster> {
    let stream = jpeg.clean_stream(strict);
    let (channels, colour_space) = match jpeg.components.len() {
        1 => (Channels::Grey, ColorSpace::Luma),
        3 => (Channels::Rgb, ColorSpace::RGB),
        _ => (Channels::Cmyk, ColorSpace::CMYK),
    };
    let scales = [(4, JpegScale::Quarter), (8, JpegScale::Eighth)];
    let options = DecoderOptions::default()
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .set_strict_mode(strict)
        .jpeg_set_out_colorspace(colour_space)
        .jpeg_set_scale(scales.into_iter().find_map(|(times, ratio)| (times == scale).then_some(ratio)));
    let decoded = JpegDecoder::new_with_options(ZCursor::new(&stream), options).decode();
    let mut samples = decoded.map_err(|error| match error {
        zune_jpeg::errors::DecodeErrors::Unsupported(feature) => {
            DecodeError::unsupported(format!("{feature:?}"))
        }
        other => DecodeError::damaged(other.to_string().trim_matches('"')),
    })?;
    if channels == Channels::Cmyk {
        // Photoshop stores inks inverted, and every other writer has followed it.
        samples.iter_mut().for_each(|sample| *sample = !*sample);
    }
    Ok(Raster::new((jpeg.size.0.div_ceil(scale), jpeg.size.1.div_ceil(scale)), channels, samples))
}
