//! PNG, WebP, GIF and BMP, through the `image` crate.

use std::io::Cursor;

use image::{ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::budget::{self, Lease};
use super::colour::Profile;
use super::raster::{self, Channels, Raster};
use super::{DecodeError, Result, ifd};

/// For what a PNG holds before its pixels.
const METADATA_BYTES: u64 = 64 << 20;

impl From<ImageError> for DecodeError {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::IoError(error) => error.into(),
            ImageError::Unsupported(error) => Self::unsupported(error),
            ImageError::Decoding(error) => match std::error::Error::source(&error) {
                Some(cause) => Self::damaged(cause),
                None => Self::damaged(error),
            },
            other => Self::damaged(other),
        }
    }
}

pub(super) fn decode(bytes: &[u8], format: ImageFormat, lease: &mut Lease) -> Result<Raster> {
    // These two decoders call a cut file corrupt.
    let lacks_its_end = match format {
        ImageFormat::WebP => (bytes.len() as u64) < 8 + u64::from(u32::from_le_bytes(bytes.as_chunks().0[1])),
        ImageFormat::Gif => !bytes.ends_with(b"\0;"),
        _ => false,
    };
    read(bytes, format, lease).map_err(|error| match error {
        DecodeError::Damaged(_) if lacks_its_end => DecodeError::CutShort,
        other => other,
    })
}

fn read(bytes: &[u8], format: ImageFormat, lease: &mut Lease) -> Result<Raster> {
    let limits = |bytes| {
        let mut limits = Limits::no_limits();
        limits.max_alloc = Some(bytes);
        limits
    };
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits(METADATA_BYTES));
    let mut decoder = reader.into_decoder()?;
    let (size, colour) = (decoder.dimensions(), decoder.color_type());
    let pixels = budget::check_size(size.0, size.1)?;
    // Lossless WebP decodes through a copy, an animation through a canvas and a frame.
    let scratch = match format {
        ImageFormat::WebP => 8 * pixels,
        ImageFormat::Gif => 5 * pixels,
        _ => 0,
    };
    lease.reserve(size, 1, decoder.total_bytes() + scratch)?;
    decoder.set_limits(limits(scratch + METADATA_BYTES))?;
    let profile = decoder.icc_profile().ok().flatten().map(Profile::Icc);
    let turn = decoder.exif_metadata().ok().flatten().and_then(|exif| ifd::orientation(&exif));

    let mut samples = vec![0; decoder.total_bytes() as usize];
    decoder.read_image(&mut samples)?;
    if colour.bytes_per_pixel() > colour.channel_count() {
        for index in 0..samples.len() / 2 {
            samples[index] = raster::narrow(u16::from_ne_bytes([samples[2 * index], samples[2 * index + 1]]));
        }
        samples.truncate(samples.len() / 2);
    }
    let channels = if colour.has_color() { Channels::Rgb } else { Channels::Grey };
    let mut raster = Raster { profile, turns: Vec::from_iter(turn), ..Raster::new(size, channels, samples) };
    if colour.has_alpha() {
        raster.flatten(false);
    }
    Ok(raster)
}
