//! One HEVC picture.
//!
//! An iPhone states its YCbCr matrix and range only in the sequence parameter set (ITU-T H.265, 7.3.2.2), which
//! the decoder does not report. So that set is read here too, as far as its colour description.

use heic_rs::hevc::Frame;
use heic_rs::props::ItemProps;
use heic_rs::props::hvcc::NAL_SPS;
use heic_rs::{ChromaFormat, Nclx};

use crate::decode::{DecodeError, Result};

const UNSPECIFIED: u16 = 2;

pub(super) fn decode(properties: &ItemProps, data: &[u8], max_pixels: u64) -> Result<(Frame, Nclx)> {
    let config = properties.hvcc.as_ref().ok_or(heic_rs::Error::MissingBox("hvcC"))?;
    let sets = config.parameter_sets();
    // heic-rs 0.1.4 accepts these, then fails on most and gets the pixels of the rest wrong.
    if matches!(heic_rs::hevc::probe(&sets)?.chroma, ChromaFormat::Yuv422 | ChromaFormat::Yuv444) {
        return Err(DecodeError::unsupported("HEIC with 4:2:2 or 4:4:4 chroma"));
    }
    let mut colour = super::nclx(UNSPECIFIED, UNSPECIFIED, UNSPECIFIED, false);
    // Of the base layer only, as the decoder reads no other.
    for set in sets.iter().filter(|set| matches!(set, [kind, ..8, ..] if kind & 0x7f == NAL_SPS << 1)) {
        let mut bits = Bits::new(&set[2..]);
        let start = read_start(&mut bits).filter(|start| start.pixels <= max_pixels);
        let start =
            start.ok_or_else(|| DecodeError::damaged("its picture is larger than its header says"))?;
        colour = read_colour(&mut bits, start.sub_layers).unwrap_or(colour);
    }
    Ok((heic_rs::hevc::decode_still(&sets, &config.split_nals(data)?)?, colour))
}

struct Bits {
    bytes: Vec<u8>,
    position: usize,
}

impl Bits {
    /// Drops the 3 that an encoder puts after two zeros.
    fn new(escaped: &[u8]) -> Self {
        let kept = (0..escaped.len()).filter(|&at| !escaped[..=at].ends_with(&[0, 0, 3]));
        Self { bytes: kept.map(|at| escaped[at]).collect(), position: 0 }
    }

    fn flag(&mut self) -> Option<bool> {
        let bit = self.bytes.get(self.position / 8)? >> (7 - self.position % 8) & 1;
        self.position += 1;
        Some(bit == 1)
    }

    fn number(&mut self, length: usize) -> Option<u64> {
        (0..length).try_fold(0, |number, _| Some(number << 1 | u64::from(self.flag()?)))
    }

    /// An Exp-Golomb code.
    fn code(&mut self) -> Option<u64> {
        let zeros = (0..32).find(|_| self.flag() != Some(false))?;
        Some((1 << zeros) - 1 + self.number(zeros)?)
    }

    fn skip_codes(&mut self, count: u64) -> Option<()> {
        (0..count).try_for_each(|_| self.code().map(drop))
    }

    /// Skips a flag and, if it is set, the fields that it announces.
    fn skip_optional(&mut self, bits: usize, codes: u64) -> Option<bool> {
        let present = self.flag()?;
        if present {
            self.position += bits;
            self.skip_codes(codes)?;
        }
        Some(present)
    }
}

struct Start {
    sub_layers: u64,
    pixels: u64,
}

fn read_start(bits: &mut Bits) -> Option<Start> {
    let sub_layers = bits.number(8)? >> 1 & 7;
    bits.position += 96; // profile, tier and level
    if sub_layers > 0 {
        let present = bits.number(16)? >> (16 - 2 * sub_layers);
        bits.position +=
            (88 * (present & 0xaaaa).count_ones() + 8 * (present & 0x5555).count_ones()) as usize;
    }
    bits.code()?;
    let chroma_format = bits.code()?;
    bits.position += usize::from(chroma_format == 3);
    Some(Start { sub_layers, pixels: bits.code()? * bits.code()? })
}

/// `None` if there is no description, or if it lies behind reference picture sets that only video has.
fn read_colour(bits: &mut Bits, sub_layers: u64) -> Option<Nclx> {
    bits.skip_optional(0, 4)?; // conformance window
    bits.skip_codes(3)?; // bit depths, picture order
    let orderings = if bits.flag()? { sub_layers + 1 } else { 1 };
    bits.skip_codes(3 * orderings + 6)?; // buffering, block sizes
    if bits.flag()? && bits.flag()? {
        skip_scaling_lists(bits)?;
    }
    bits.position += 2;
    bits.position += usize::from(bits.skip_optional(8, 2)?); // PCM
    for set in 0..bits.code()? {
        if set > 0 && bits.flag()? {
            return None;
        }
        for _ in 0..bits.code()? + bits.code()? {
            bits.code()?;
            bits.position += 1;
        }
    }
    if bits.flag()? && bits.code()? > 0 {
        return None;
    }
    bits.position += 2;
    bits.flag()?.then_some(())?; // usability information
    if bits.flag()? && bits.number(8)? == 255 {
        bits.position += 32; // aspect ratio
    }
    bits.skip_optional(1, 0)?; // overscan
    bits.flag()?.then_some(())?; // signal type
    let full_range = bits.number(4)? & 1 == 1;
    let described = bits.flag()?;
    let mut code_point =
        || if described { bits.number(8).map(|code| code as u16) } else { Some(UNSPECIFIED) };
    Some(super::nclx(code_point()?, code_point()?, code_point()?, full_range))
}

fn skip_scaling_lists(bits: &mut Bits) -> Option<()> {
    // For each block size, its lists and the codes in one that is spelled out.
    for (lists, codes) in [(6, 16), (6, 64), (6, 65), (2, 65)] {
        for _ in 0..lists {
            let count = if bits.flag()? { codes } else { 1 };
            bits.skip_codes(count)?;
        }
    }
    Some(())
}
