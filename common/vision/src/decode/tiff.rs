//! The first page of a TIFF. The `image` crate would refuse YCbCr and palettes, and ignore CMYK profiles.

use std::borrow::Cow;
use std::io::Cursor;

use image::metadata::Orientation;
use tiff::decoder::{BufferLayoutPreference, Decoder, Limits};
use tiff::tags::SampleFormat::{IEEEFP, Int, Uint};
use tiff::tags::{CompressionMethod, Tag};
use tiff::{ColorType, TiffError};

use super::budget::{self, Lease};
use super::colour::{self, Profile};
use super::raster::{self, Channels, Raster};
use super::{DecodeError, Result, ifd};

const PALETTE: u32 = 3;
const ASSOCIATED_ALPHA: u16 = 1;
const UNASSOCIATED_ALPHA: u16 = 2;
const YCBCR_COEFFICIENTS: u16 = 529;

type Tiff<'a> = Decoder<Cursor<&'a [u8]>>;

impl From<TiffError> for DecodeError {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            TiffError::UnsupportedError(feature) => Self::unsupported(format!("TIFF: {feature}")),
            other => Self::damaged(other),
        }
    }
}

pub(super) fn decode(bytes: &[u8], lease: &mut Lease) -> Result<Raster> {
    let bytes = with_palette_as_grey(bytes);
    let mut limits = Limits::default();
    // A whole page may be one strip.
    limits.intermediate_buffer_size = usize::MAX;
    let mut tiff = Decoder::new(Cursor::new(&bytes[..]))?.with_limits(limits);
    let size = tiff.dimensions()?;
    let pixels = budget::check_size(size.0, size.1)?;
    if tiff.find_tag_unsigned(Tag::FillOrder)? == Some(2_u16) {
        return Err(DecodeError::unsupported("TIFF with the reversed bit order of fax machines"));
    }
    let colour = tiff.colortype()?;
    let extra =
        tiff.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?.and_then(|extra| extra.first().copied());
    let (channels, has_alpha) = match colour {
        ColorType::Gray(_) => (Channels::Grey, false),
        ColorType::Multiband { .. } => {
            (Channels::Grey, matches!(extra, Some(ASSOCIATED_ALPHA | UNASSOCIATED_ALPHA)))
        }
        ColorType::RGB(_) | ColorType::YCbCr(_) => (Channels::Rgb, false),
        ColorType::RGBA(_) => (Channels::Rgb, true),
        ColorType::CMYK(_) => (Channels::Cmyk, false),
        ColorType::CMYKA(_) => (Channels::Cmyk, true),
        other => return Err(DecodeError::unsupported(format!("TIFF in {other:?} colour"))),
    };
    let (kept, is_indexed) = (channels as usize + usize::from(has_alpha), matches!(bytes, Cow::Owned(_)));
    let stored = tiff.image_buffer_layout()?.complete_len as u64;
    let (chunk_width, chunk_height) = tiff.chunk_dimensions();
    let chunk_pixels = budget::check_size(chunk_width, chunk_height.min(size.1))?;
    let is_jpeg = tiff.find_tag_unsigned(Tag::Compression)? == Some(CompressionMethod::ModernJPEG.to_u16());
    let scratch = [
        (is_jpeg, 4 * chunk_pixels),
        (!is_plain(&tiff.image_buffer_layout()?, colour, kept), pixels * kept as u64),
        (is_indexed, 3 * pixels + bytes.len() as u64),
    ];
    let scratch = scratch.into_iter().filter_map(|(needed, bytes)| needed.then_some(bytes)).sum();
    lease.reserve(size, 1, stored.saturating_add(scratch))?;

    let mut raster = Raster::new(size, channels, read_samples(&mut tiff, colour, kept)?);
    if let ColorType::YCbCr(_) = colour {
        let weights = luma_weights(&mut tiff).unwrap_or(colour::BT601);
        raster
            .samples
            .as_chunks_mut()
            .0
            .iter_mut()
            .for_each(|pixel| *pixel = colour::from_ycbcr(*pixel, weights));
    }
    if is_indexed {
        look_up_palette(&mut raster, &tiff.get_tag_u16_vec(Tag::ColorMap)?, colour)?;
    } else if has_alpha {
        raster.flatten(extra == Some(ASSOCIATED_ALPHA));
    }
    raster.profile = tiff.get_tag_u8_vec(Tag::IccProfile).ok().map(Profile::Icc);
    raster.turns.extend(tiff.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif));
    Ok(raster)
}

/// The decoder refuses a palette, but reads the same indices when the header calls them grey.
fn with_palette_as_grey(bytes: &[u8]) -> Cow<'_, [u8]> {
    let tag = Tag::PhotometricInterpretation.to_u16();
    let mut bytes = Cow::Borrowed(bytes);
    let palette = ifd::fields(&bytes).find(|field| field.tag == tag && field.value == PALETTE);
    if let Some(field) = palette {
        let value = bytes.to_mut()[field.offset..].iter_mut().find(|byte| **byte != 0);
        value.into_iter().for_each(|byte| *byte = 1);
    }
    bytes
}

fn look_up_palette(raster: &mut Raster, map: &[u16], colour: ColorType) -> Result<()> {
    let colours = match colour {
        ColorType::Gray(depth @ ..=8) if map.len() == 3 << depth => 1 << depth,
        _ => return Err(DecodeError::unsupported("TIFF with a palette of more than 8 bits or with alpha")),
    };
    // Indices of fewer than 8 bits were stretched like greys.
    let table: [[u8; 3]; 256] = std::array::from_fn(|grey| {
        [0, 1, 2].map(|channel| (map[channel * colours + grey * (colours - 1) / 255] >> 8) as u8)
    });
    let pixels: Vec<_> = raster.samples.iter().map(|&index| table[usize::from(index)]).collect();
    (raster.samples, raster.channels) = (pixels.into_flattened(), Channels::Rgb);
    Ok(())
}

fn luma_weights(tiff: &mut Tiff) -> Option<(f32, f32)> {
    let ratios = tiff.get_tag(Tag::from_u16_exhaustive(YCBCR_COEFFICIENTS)).ok()?.into_u32_vec().ok()?;
    let [red, red_unit, _, _, blue, blue_unit] = ratios[..] else { return None };
    Some((red as f32 / red_unit as f32, blue as f32 / blue_unit as f32))
}

/// Whether the samples are stored just as a raster holds them.
fn is_plain(layout: &BufferLayoutPreference, colour: ColorType, kept: usize) -> bool {
    (colour.bit_depth(), layout.sample_format, colour.num_samples().into(), layout.planes)
        == (8, Uint, kept, 1)
}

/// The first `kept` samples of each pixel, interleaved and in 8 bits, whatever their depth and planes.
fn read_samples(tiff: &mut Tiff, colour: ColorType, kept: usize) -> Result<Vec<u8>> {
    let (width, height) = tiff.dimensions()?;
    let layout = tiff.image_buffer_layout()?;
    let mut stored = vec![0; layout.complete_len];
    tiff.read_image_bytes(&mut stored)?;
    let (depth, per_pixel) = (usize::from(colour.bit_depth()), usize::from(colour.num_samples()));
    let planar = layout.planes > 1;
    if is_plain(&layout, colour, kept) {
        return Ok(stored);
    }
    let read: fn(&[u8], usize) -> u8 = match (depth, layout.sample_format) {
        (1, Uint) => packed::<1>,
        (2, Uint) => packed::<2>,
        (4, Uint) => packed::<4>,
        (8, Uint) => |row, at| row[at],
        (16, Uint) => |row, at| raster::narrow(u16::from_ne_bytes(row.as_chunks().0[at])),
        (16, Int) => |row, at| (i16::from_ne_bytes(row.as_chunks().0[at]).max(0) >> 7) as u8,
        (32, Uint) => |row, at| (u32::from_ne_bytes(row.as_chunks().0[at]) >> 24) as u8,
        (32, IEEEFP) => |row, at| (f32::from_ne_bytes(row.as_chunks().0[at]) * 255.0 + 0.5) as u8,
        (64, IEEEFP) => |row, at| (f64::from_ne_bytes(row.as_chunks().0[at]) * 255.0 + 0.5) as u8,
        (_, format) => {
            return Err(DecodeError::unsupported(format!("TIFF with {depth}-bit {format:?} samples")));
        }
    };
    let [row_stride, plane_stride] =
        [layout.row_stride, layout.plane_stride].map(|at| at.map_or(0, usize::from));
    let mut samples = vec![0; width as usize * height as usize * kept];
    for (y, pixels) in samples.chunks_exact_mut(width as usize * kept).enumerate() {
        for channel in 0..kept {
            let (plane, first, step) = if planar { (channel, 0, 1) } else { (0, channel, per_pixel) };
            let row = &stored[plane * plane_stride + y * row_stride..];
            for (x, pixel) in pixels.chunks_exact_mut(kept).enumerate() {
                pixel[channel] = read(row, first + x * step);
            }
        }
    }
    Ok(samples)
}

fn packed<const BITS: usize>(row: &[u8], at: usize) -> u8 {
    let most = (1 << BITS) - 1;
    (row[at * BITS / 8] >> (8 - BITS - at * BITS % 8) & most) * (255 / most)
}
