//! A JPEG's markers and segments (ITU-T T.81, annex B), read as forgivingly as viewers read them.

use image::metadata::Orientation;
use memchr::{memchr_iter, memmem};

use crate::decode::{DecodeError, Result, budget, ifd};

pub(super) const DHT: u8 = 0xc4;
const DAC: u8 = 0xcc;
const SOI: u8 = 0xd8;
const EOI: u8 = 0xd9;
pub(super) const SOS: u8 = 0xda;
pub(super) const DQT: u8 = 0xdb;
pub(super) const DRI: u8 = 0xdd;
const APP0: u8 = 0xe0;
const APP1: u8 = 0xe1;
const APP2: u8 = 0xe2;
const APP14: u8 = 0xee;
/// Each scan is a pass over the image, and encoders write about ten.
const MAX_SCANS: usize = 100;
const MAX_SEGMENTS: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Coding {
    #[default]
    Sequential,
    Progressive,
    Arithmetic,
    Lossless,
}

#[derive(Clone, Copy)]
pub(super) struct Component {
    pub id: u8,
    /// Its blocks across and down one MCU.
    pub sampling: (usize, usize),
    pub quantiser: usize,
}

pub(super) struct Segment<'a> {
    pub marker: u8,
    pub body: &'a [u8],
    /// The entropy-coded data after a scan's header.
    pub data: &'a [u8],
}

#[derive(Default)]
pub(super) struct Jpeg<'a> {
    pub size: (u32, u32),
    pub coding: Coding,
    pub components: Vec<Component>,
    /// Only those that decoding needs.
    pub segments: Vec<Segment<'a>>,
    /// The end marker was found.
    pub ended: bool,
    pub orientation: Option<Orientation>,
    pub icc: Vec<u8>,
}

pub(super) fn is_restart(marker: u8) -> bool {
    (0xd0..=0xd7).contains(&marker)
}

/// Where the next marker starts, passing over stuffed bytes, fill and restart markers.
fn find_marker(bytes: &[u8]) -> Option<usize> {
    memchr_iter(0xff, bytes)
        .find(|&at| matches!(bytes.get(at + 1), Some(&code @ 0xc0..=0xfe) if !is_restart(code)))
}

impl<'a> Jpeg<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (mut jpeg, mut rest, mut icc_parts, mut scans) =
            (Self::default(), &bytes[2..], [&[][..]; 256], 0);
        while let Some(at) = find_marker(rest) {
            let marker = rest[at + 1];
            rest = &rest[at + 2..];
            jpeg.ended = marker == EOI;
            let is_frame = matches!(marker, 0xc0..=0xcf) && !matches!(marker, DHT | DAC);
            if scans > 0 && (jpeg.ended || marker == SOI || is_frame || jpeg.is_single_scan()) {
                break;
            }
            // A wrong length on the EXIF segment exposes its thumbnail, which is not the image.
            if marker == SOI {
                rest = &rest[memmem::find(rest, &[0xff, EOI]).unwrap_or(rest.len())..];
            }
            if marker == SOI || marker == EOI {
                continue;
            }
            let Some(length) = rest.first_chunk().map(|length| usize::from(u16::from_be_bytes(*length)))
            else {
                break;
            };
            let Some((body, after)) = rest.split_at_checked(length.max(2)) else { break };
            let body = &body[2..];
            let data = if marker == SOS { &after[..find_marker(after).unwrap_or(after.len())] } else { &[] };
            rest = &after[data.len()..];
            let is_needed = match (marker, body) {
                _ if is_frame => jpeg.read_frame(marker, body).map(|()| true)?,
                (APP1, [b'E', b'x', b'i', b'f', ..]) if jpeg.orientation.is_none() => {
                    jpeg.orientation = ifd::orientation(body);
                    false
                }
                (APP2, _) => {
                    if let Some([index, _, part @ ..]) = body.strip_prefix(b"ICC_PROFILE\0") {
                        icc_parts[usize::from(*index)] = part;
                    }
                    false
                }
                (APP0, _) => body.starts_with(b"JFIF\0") && body.len() >= 14 || body.starts_with(b"AVI1"),
                (APP14, _) => body.starts_with(b"Adobe") && body.len() >= 12,
                _ => matches!(marker, DHT | DAC | DQT | DRI | SOS),
            };
            jpeg.segments.extend(is_needed.then_some(Segment { marker, body, data }));
            scans += usize::from(marker == SOS);
            if scans > MAX_SCANS || jpeg.segments.len() > MAX_SEGMENTS {
                return Err(DecodeError::unsupported(format!(
                    "JPEG with over {MAX_SCANS} scans or their tables"
                )));
            }
        }
        jpeg.icc = icc_parts.concat();
        match (scans > 0 && !jpeg.components.is_empty(), jpeg.ended) {
            (true, _) => Ok(jpeg),
            (false, true) => Err(DecodeError::damaged("its frame or scan header is missing")),
            (false, false) => Err(DecodeError::CutShort),
        }
    }

    fn read_frame(&mut self, marker: u8, body: &[u8]) -> Result<()> {
        let invalid = || DecodeError::damaged("its frame header is invalid");
        let (&[precision, h0, h1, w0, w1, count], components) =
            body.split_first_chunk().ok_or_else(invalid)?;
        if components.len() != 3 * usize::from(count) || !self.components.is_empty() {
            return Err(invalid());
        }
        self.coding = match marker {
            0xc0 | 0xc1 => Coding::Sequential,
            0xc2 => Coding::Progressive,
            0xc9 | 0xca => Coding::Arithmetic,
            0xc3 | 0xcb => Coding::Lossless,
            _ => return Err(DecodeError::unsupported("hierarchical JPEG")),
        };
        if precision != 8 {
            return Err(DecodeError::unsupported(format!("{precision}-bit JPEG")));
        }
        if !matches!(count, 1 | 3 | 4) {
            return Err(DecodeError::unsupported(format!("JPEG with {count} components")));
        }
        self.size = (u16::from_be_bytes([w0, w1]).into(), u16::from_be_bytes([h0, h1]).into());
        budget::check_size(self.size.0, self.size.1)?;
        for &[id, sampling, quantiser] in components.as_chunks().0 {
            let (across, down) = (usize::from(sampling >> 4), usize::from(sampling & 15));
            if !(1..=4).contains(&across) || !(1..=4).contains(&down) || quantiser > 3 {
                return Err(invalid());
            }
            let sampling = if count == 1 { (1, 1) } else { (across, down) };
            self.components.push(Component { id, sampling, quantiser: quantiser.into() });
        }
        Ok(())
    }

    fn first(&self, marker: u8) -> Option<&Segment<'a>> {
        self.segments.iter().find(|segment| segment.marker == marker)
    }

    /// Whether the first scan holds the whole image.
    pub fn is_single_scan(&self) -> bool {
        let is_progressive = self.first(0xc2).or(self.first(0xca)).is_some();
        let in_first_scan = self.first(SOS).and_then(|scan| scan.body.first());
        !is_progressive && in_first_scan.is_some_and(|&count| usize::from(count) == self.components.len())
    }

    /// Whether it is Huffman-coded DCT with tables of its own; a frame of Motion JPEG has none.
    pub fn can_walk(&self) -> bool {
        matches!(self.coding, Coding::Sequential | Coding::Progressive) && self.first(DHT).is_some()
    }

    /// Three components are RGB only where there is no JFIF header, and Adobe's or their names say so.
    pub fn is_grey_or_ycbcr(&self) -> bool {
        let ids: Vec<u8> = self.components.iter().map(|component| component.id).collect();
        let is_rgb = self.first(APP14).map_or(ids == b"RGB", |adobe| adobe.body[11] == 0);
        ids.len() == 1 || (ids.len() == 3 && (self.first(APP0).is_some() || !is_rgb))
    }

    /// The finest sampling across and down: an MCU's size in blocks.
    pub fn mcu_blocks(&self) -> (usize, usize) {
        self.components.iter().fold((1, 1), |most, c| (most.0.max(c.sampling.0), most.1.max(c.sampling.1)))
    }

    /// MCUs across and down the image.
    pub fn mcus(&self) -> (usize, usize) {
        let (across, down) = self.mcu_blocks();
        ((self.size.0 as usize).div_ceil(8 * across), (self.size.1 as usize).div_ceil(8 * down))
    }

    pub fn blocks(&self) -> u64 {
        let per_mcu: usize = self.components.iter().map(|c| c.sampling.0 * c.sampling.1).sum();
        (self.mcus().0 * self.mcus().1 * per_mcu) as u64
    }

    /// How many times coarser than the image its coarsest component is.
    pub fn subsampling(&self) -> u32 {
        let (across, down) = self.mcu_blocks();
        self.components.iter().map(|c| (across / c.sampling.0).max(down / c.sampling.1)).max().unwrap_or(1)
            as u32
    }

    /// The file with an end marker and without its metadata, whose faults then cannot stop a decoder.
    ///
    /// A `tripwire` is a run of one bits after the data. That is no Huffman code, so a strict decoder that needs
    /// more than the file has fails there, where at the marker it would carry on with zeros.
    pub fn clean_stream(&self, tripwire: bool) -> Vec<u8> {
        let mut headers = self.segments.iter().map(|s| [0xff, s.marker, 0, 0]).collect::<Vec<_>>();
        let mut parts: Vec<&[u8]> = vec![&[0xff, SOI]];
        for (header, segment) in headers.iter_mut().zip(&self.segments) {
            header[2..].copy_from_slice(&(segment.body.len() as u16 + 2).to_be_bytes());
            parts.extend([header, segment.body, segment.data]);
        }
        parts.extend(std::iter::repeat_n(&[0xff, 0][..], if tripwire { 6 } else { 0 }));
        parts.push(&[0xff, EOI]);
        parts.concat()
    }
}
