//! The first directory of a TIFF structure, which is also how EXIF and most camera RAW files begin.

use image::metadata::Orientation;

const ORIENTATION: u16 = 274;

pub(super) struct Field {
    pub tag: u16,
    /// The first value, if it is a SHORT or a LONG held in the entry itself.
    pub value: u32,
    /// Where that value is.
    pub offset: usize,
}

/// As many fields as can be read; none for a BigTIFF.
pub(super) fn fields(tiff: &[u8]) -> impl Iterator<Item = Field> {
    let number = move |at: usize, length: usize| {
        let bytes = tiff.get(at..)?.get(..length)?.iter();
        let push = |number: u32, byte: &u8| number << 8 | u32::from(*byte);
        Some(if tiff.starts_with(b"II") { bytes.rfold(0, push) } else { bytes.fold(0, push) })
    };
    let start = number(4, 4).filter(|_| number(2, 2) == Some(42)).map_or(usize::MAX, |start| start as usize);
    (0..number(start, 2).unwrap_or(0) as usize).map_while(move |index| {
        let entry = start + 2 + 12 * index;
        let length = if number(entry + 2, 2)? == 3 { 2 } else { 4 };
        Some(Field { tag: number(entry, 2)? as u16, value: number(entry + 8, length)?, offset: entry + 8 })
    })
}

/// The orientation that an EXIF block states, unless it is too damaged to tell.
pub(super) fn orientation(exif: &[u8]) -> Option<Orientation> {
    let tiff = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
    Orientation::from_exif(fields(tiff).find(|field| field.tag == ORIENTATION)?.value.try_into().ok()?)
}
