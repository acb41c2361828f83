//! What a file is, by its first bytes.

use image::ImageFormat;

use super::ifd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Image,
    Raw,
    Video,
    Other,
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    Jpeg,
    /// One that the `image` crate decodes as it is.
    Plain(ImageFormat),
    Tiff,
    Heif,
    /// An image format that has no decoder here.
    Lacking(&'static str),
    Raw,
    Video,
    Other,
}

/// An offset, the bytes there, and what they mean. The first match decides.
const SIGNATURES: &[(usize, &[u8], Format)] = &[
    (0, b"\xff\xd8\xff", Format::Jpeg),
    (0, b"\x89PNG\r\n\x1a\n", Format::Plain(ImageFormat::Png)),
    (0, b"GIF87a", Format::Plain(ImageFormat::Gif)),
    (0, b"GIF89a", Format::Plain(ImageFormat::Gif)),
    (8, b"WEBPVP8", Format::Plain(ImageFormat::WebP)),
    (0, b"II*\0\x10\0\0\0CR", Format::Raw),
    (0, b"IIRO", Format::Raw),
    (0, b"IIRS", Format::Raw),
    (0, b"MMOR", Format::Raw),
    (0, b"IIU\0", Format::Raw),
    (0, b"FUJIFILMCCD", Format::Raw),
    (0, b"\0MRM", Format::Raw),
    (0, b"FOVb", Format::Raw),
    (6, b"HEAPCCDR", Format::Raw),
    (4, b"ftypcrx ", Format::Raw),
    (0, b"II*\0", Format::Tiff),
    (0, b"MM\0*", Format::Tiff),
    (0, b"II+\0", Format::Tiff),
    (0, b"MM\0+", Format::Tiff),
    (0, b"\xff\x0a", Format::Lacking("JPEG XL")),
    (0, b"\0\0\0\x0cJXL ", Format::Lacking("JPEG XL")),
    (0, b"\0\0\0\x0cjP  ", Format::Lacking("JPEG 2000")),
    (0, b"\xff\x4f\xff\x51", Format::Lacking("JPEG 2000")),
    (4, b"ftypM4A ", Format::Other),
    (4, b"ftyp", Format::Video),
    (4, b"moov", Format::Video),
    (4, b"mdat", Format::Video),
    (8, b"AVI LIST", Format::Video),
    (0, b"\x1a\x45\xdf\xa3", Format::Video),
    (0, b"\0\0\x01\xba", Format::Video),
    (0, b"\x30\x26\xb2\x75", Format::Video),
    (0, b"FLV\x01", Format::Video),
];
const HEIF_BRANDS: &[&[u8; 4]] =
    &[b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1", b"avif", b"avis"];

/// Judges a file by its head. A few KiB are enough.
pub fn sniff(head: &[u8]) -> Content {
    match format(head) {
        Format::Raw => Content::Raw,
        Format::Video => Content::Video,
        Format::Other => Content::Other,
        _ => Content::Image,
    }
}

pub(super) fn format(head: &[u8]) -> Format {
    let has = |offset: usize, magic: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    match SIGNATURES.iter().find(|(offset, magic, _)| has(*offset, magic)).map(|signature| signature.2) {
        Some(Format::Video) if has(4, b"ftyp") && has_heif_brand(head) => Format::Heif,
        Some(Format::Tiff) if is_raw_in_tiff(head) => Format::Raw,
        Some(format) => format,
        // Two letters say little, so the size of the header after them must be a real one too.
        None if has(0, b"BM")
            && [12, 40, 52, 56, 64, 108, 124].iter().any(|&size| has(14, &[size, 0, 0, 0])) =>
        {
            Format::Plain(ImageFormat::Bmp)
        }
        None => Format::Other,
    }
}

fn has_heif_brand(head: &[u8]) -> bool {
    let (words, _) = head.as_chunks::<4>();
    words
        .iter()
        .take(u32::from_be_bytes(words[0]).min(256) as usize / 4)
        .any(|word| HEIF_BRANDS.contains(&word))
}

/// A DNG says so. NEF, ARW and their kin put a preview first and the sensor's data in a subdirectory.
fn is_raw_in_tiff(head: &[u8]) -> bool {
    let value = |tag| ifd::fields(head).find(|field| field.tag == tag).map(|field| field.value);
    let (subfile_type, photometric, subdirectories, dng_version) =
        (value(254), value(262), value(330), value(50706));
    dng_version.is_some()
        || photometric == Some(32803)
        || (subfile_type == Some(1) && subdirectories.is_some())
}
