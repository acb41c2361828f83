//! An image file's bytes to upright sRGB pixels.
//!
//! Each format's module reads the header, reserves its memory from the process's [`budget`], and returns a
//! [`raster::Raster`]. Shrinking, colour management and orientation follow in that order, once for all formats.

mod budget;
mod colour;
mod heif;
mod ifd;
mod jpeg;
mod plain;
mod raster;
mod sniff;
#[cfg(test)]
mod tests;
mod tiff;

use std::panic::catch_unwind;

use image::RgbImage;

use budget::Lease;
pub use budget::{MAX_PIXELS, MAX_SIDE, MEMORY_BUDGET};
use sniff::Format;
pub use sniff::{Content, sniff};

/// Why a file is not a usable image, in the words that a user reads.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the file is empty")]
    Empty,
    #[error("not an image in any known format")]
    NotAnImage,
    #[error("the file is cut short")]
    CutShort,
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("not supported: {0}")]
    Unsupported(String),
    #[error(
        "{width} x {height} pixels is past the limit of {} megapixels and {MAX_SIDE} pixels a side",
        MAX_PIXELS / 1_000_000
    )]
    TooManyPixels { width: u32, height: u32 },
    #[error(
        "{width} x {height} pixels in this encoding need {} MiB to decode, past the limit of {} MiB",
        .bytes.div_ceil(1 << 20),
        MEMORY_BUDGET >> 20
    )]
    TooMuchMemory { width: u32, height: u32, bytes: u64 },
}

impl DecodeError {
    fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }

    fn unsupported(feature: impl ToString) -> Self {
        Self::Unsupported(feature.to_string())
    }
}

impl From<std::io::Error> for DecodeError {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::UnexpectedEof { Self::CutShort } else { Self::damaged(error) }
    }
}

type Result<T, E = DecodeError> = std::result::Result<T, E>;

/// Decodes an image, or the first frame or page of one, to upright sRGB with transparency flattened on white.
///
/// A large image comes back shrunk by a whole factor, but with neither side under `min_side`. The call waits
/// while other threads hold the [`MEMORY_BUDGET`]; it uses no thread pool, so rayon's workers may make it.
pub fn decode(bytes: &[u8], min_side: u32) -> Result<RgbImage, DecodeError> {
    if bytes.is_empty() {
        return Err(DecodeError::Empty);
    }
    catch_unwind(|| decode_format(bytes, min_side.max(1)))
        .unwrap_or_else(|_| Err(DecodeError::damaged("its decoder failed on it")))
}

fn decode_format(bytes: &[u8], min_side: u32) -> Result<RgbImage> {
    let mut lease = Lease::new(min_side);
    let raster = match sniff::format(bytes) {
        Format::Jpeg => jpeg::decode(bytes, &mut lease),
        Format::Plain(format) => plain::decode(bytes, format, &mut lease),
        Format::Tiff => tiff::decode(bytes, &mut lease),
        Format::Heif => heif::decode(bytes, &mut lease),
        Format::Lacking(name) => Err(DecodeError::unsupported(name)),
        Format::Raw => Err(DecodeError::unsupported("camera RAW")),
        Format::Video => Err(DecodeError::unsupported("video")),
        Format::Other => Err(DecodeError::NotAnImage),
    };
    raster?.finish(min_side)
}
