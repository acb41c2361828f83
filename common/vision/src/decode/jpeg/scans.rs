//! Walks a JPEG's scans to prove that every block is there, and keeps each block's mean.

use std::ops::RangeInclusive;

use memchr::memchr;

use super::entropy::{Bits, Huffman, band_mask};
use super::segments::{Coding, Component, DHT, DQT, DRI, Jpeg, SOS, Segment, is_restart};
use crate::decode::raster::{Channels, Raster};
use crate::decode::{DecodeError, Result, colour};

/// A file that ends properly may lose one block in this many, to a flipped bit or a careless encoder.
const TOLERATED_LOSS: usize = 20;

struct Plane {
    component: Component,
    /// Blocks in a row, padded to whole MCUs.
    stride: usize,
    dc: Vec<i16>,
    /// The DC quantiser, once a scan has begun this plane.
    step: Option<i32>,
    /// For each block, the AC coefficients that progressive scans have made nonzero.
    nonzero: Vec<u64>,
    /// The coefficients that have all their bits.
    finished: u64,
}

/// A component's part in one scan.
struct Part<'a> {
    plane: usize,
    /// Its blocks across and down one of the scan's units.
    blocks: (usize, usize),
    dc: Option<&'a Huffman>,
    ac: Option<&'a Huffman>,
    prediction: i16,
}

struct Scan<'a> {
    parts: Vec<Part<'a>>,
    band: RangeInclusive<u32>,
    refining: bool,
    low_bit: u8,
    progressive: bool,
    empty_blocks: usize,
}

#[derive(Default)]
struct Tables {
    /// Four for DC, then four for AC.
    huffman: [Option<Huffman>; 8],
    dc_steps: [Option<i32>; 4],
    restart_interval: usize,
}

pub(super) struct Scans<'a> {
    jpeg: &'a Jpeg<'a>,
    planes: Vec<Plane>,
}

impl<'a> Scans<'a> {
    /// What a walk and its image hold, besides a copy of one scan's data.
    pub fn bytes(jpeg: &Jpeg) -> u64 {
        jpeg.blocks() * if jpeg.ended { 5 } else { 13 }
    }

    pub fn walk(jpeg: &'a Jpeg<'a>) -> Result<Self> {
        let (across, down) = jpeg.mcus();
        let planes = jpeg.components.iter().map(|&component| {
            let stride = across * component.sampling.0;
            let dc = vec![0; stride * down * component.sampling.1];
            Plane { component, stride, dc, step: None, nonzero: Vec::new(), finished: 0 }
        });
        let (mut scans, mut tables) = (Self { jpeg, planes: planes.collect() }, Tables::default());
        let is_whole = jpeg.segments.iter().all(|segment| match segment.marker {
            SOS => scans.walk_scan(segment, &tables).is_some(),
            _ => tables.read(segment, jpeg.coding == Coding::Sequential).is_some(),
        });
        let has_enough = |plane: &Plane| plane.step.is_some() && (jpeg.ended || plane.finished == u64::MAX);
        match (is_whole && scans.planes.iter().all(has_enough), jpeg.ended) {
            (true, _) => Ok(scans),
            (false, true) => Err(DecodeError::damaged("its image data is corrupt or cut short")),
            (false, false) => Err(DecodeError::CutShort),
        }
    }

    fn read_header<'t>(&self, header: &[u8], tables: &'t Tables) -> Option<Scan<'t>> {
        let [_, selectors @ .., first, last, approximation] = header else { return None };
        let selectors = selectors.as_chunks().0;
        let mut parts: Vec<Part> = Vec::new();
        for &[id, table] in selectors {
            // Some encoders give two components one id.
            let is_next = |&plane: &usize| {
                self.planes[plane].component.id == id && parts.iter().all(|p| p.plane != plane)
            };
            let plane = (0..self.planes.len()).find(is_next)?;
            let blocks = if selectors.len() == 1 { (1, 1) } else { self.planes[plane].component.sampling };
            let [dc, ac] =
                [table >> 4 & 3, 4 + (table & 3)].map(|at| tables.huffman[usize::from(at)].as_ref());
            parts.push(Part { plane, blocks, dc, ac, prediction: 0 });
        }
        let progressive = self.jpeg.coding == Coding::Progressive;
        let (band, approximation) =
            if progressive { (u32::from(*first)..=u32::from(*last), *approximation) } else { (0..=63, 0) };
        let (refining, low_bit) = (approximation >> 4 != 0, approximation & 15);
        let is_valid = !parts.is_empty() && !band.is_empty() && *band.end() < 64;
        is_valid.then_some(Scan { parts, band, refining, low_bit, progressive, empty_blocks: 0 })
    }

    fn walk_scan(&mut self, segment: &Segment, tables: &Tables) -> Option<()> {
        let mut scan = self.read_header(segment.body, tables)?;
        let is_detail = *scan.band.start() > 0;
        // Detail that is missing from a file that ends properly leaves it soft, not grey.
        if is_detail && self.jpeg.ended {
            return Some(());
        }
        for part in &scan.parts {
            let plane = &mut self.planes[part.plane];
            plane.finished |= if scan.low_bit == 0 { band_mask(&scan.band) } else { 0 };
            if is_detail {
                plane.nonzero.resize(plane.dc.len(), 0);
            } else if !scan.refining {
                plane.step = tables.dc_steps[plane.component.quantiser];
            }
        }
        let (across, down) = match &scan.parts[..] {
            [only] => self.visible_blocks(&self.planes[only.plane]),
            _ => self.jpeg.mcus(),
        };
        let units = across * down;
        let interval = if tables.restart_interval == 0 { units } else { tables.restart_interval };
        let (mut rest, mut bytes, mut walked) = (segment.data, Vec::new(), 0);
        if !self.jpeg.ended {
            // A download that failed leaves zeros, which would decode as stripes.
            let zeros = rest.iter().rev().take_while(|byte| **byte == 0).count();
            rest = &rest[..rest.len() - zeros.saturating_sub(8)];
        }
        for first in (0..units).step_by(interval) {
            rest = take_interval(rest, &mut bytes);
            scan.parts.iter_mut().for_each(|part| part.prediction = 0);
            scan.empty_blocks = 0;
            let (mut bits, mut x, mut y) = (Bits::new(&bytes), first % across, first / across);
            for _ in first..units.min(first + interval) {
                if scan.walk_unit(&mut self.planes, (x, y), &mut bits).is_none() || bits.overran() {
                    break;
                }
                (x, y) = if x + 1 == across { (0, y + 1) } else { (x + 1, y) };
                walked += 1;
            }
        }
        (units - walked <= if self.jpeg.ended { units / TOLERATED_LOSS } else { 0 }).then_some(())
    }

    fn visible_blocks(&self, plane: &Plane) -> (usize, usize) {
        let ((width, height), finest, own) =
            (self.jpeg.size, self.jpeg.mcu_blocks(), plane.component.sampling);
        ((width as usize * own.0).div_ceil(8 * finest.0), (height as usize * own.1).div_ceil(8 * finest.1))
    }

    /// The grey or YCbCr image at one pixel a block.
    pub fn into_eighth(self) -> Raster {
        let size = (self.jpeg.size.0.div_ceil(8), self.jpeg.size.1.div_ceil(8));
        let (finest, channels) = (self.jpeg.mcu_blocks(), self.planes.len());
        let mut samples = vec![0; size.0 as usize * size.1 as usize * channels];
        for (channel, plane) in self.planes.iter().enumerate() {
            let (own, step) = (plane.component.sampling, plane.step.unwrap_or(0));
            let columns: Vec<usize> = (0..size.0 as usize).map(|x| x * own.0 / finest.0).collect();
            for (y, row) in samples.chunks_exact_mut(size.0 as usize * channels).enumerate() {
                let dc = &plane.dc[y * own.1 / finest.1 * plane.stride..];
                for (pixel, &x) in row.chunks_exact_mut(channels).zip(&columns) {
                    pixel[channel] = (((i32::from(dc[x]) * step + 4) >> 3) + 128).clamp(0, 255) as u8;
                }
            }
        }
        if channels == 1 {
            return Raster::new(size, Channels::Grey, samples);
        }
        samples
            .as_chunks_mut()
            .0
            .iter_mut()
            .for_each(|pixel| *pixel = colour::from_ycbcr(*pixel, colour::BT601));
        Raster::new(size, Channels::Rgb, samples)
    }
}

impl Scan<'_> {
    #[inline(always)]
    fn walk_unit(&mut self, planes: &mut [Plane], (x, y): (usize, usize), bits: &mut Bits) -> Option<()> {
        for part in &mut self.parts {
            let (plane, (across, down)) = (&mut planes[part.plane], part.blocks);
            for row in y * down..(y + 1) * down {
                for block in row * plane.stride + x * across..row * plane.stride + (x + 1) * across {
                    if *self.band.start() > 0 {
                        let nonzero = &mut plane.nonzero[block];
                        part.ac?.skip_band(
                            bits,
                            &self.band,
                            self.refining,
                            nonzero,
                            &mut self.empty_blocks,
                        )?;
                    } else if self.refining {
                        plane.dc[block] |= i16::from(bits.bit()) << self.low_bit;
                    } else {
                        part.prediction = part.prediction.wrapping_add(part.dc?.dc_difference(bits)?);
                        plane.dc[block] = part.prediction << self.low_bit;
                        if !self.progressive {
                            part.ac?.skip_block(bits)?;
                        }
                    }
                }
            }
        }
        Some(())
    }
}

impl Tables {
    fn read(&mut self, segment: &Segment, sequential: bool) -> Option<()> {
        let mut rest = segment.body;
        while let [kind, table @ ..] = rest {
            let (is_second_kind, index) = (kind >> 4 != 0, usize::from(kind & 3));
            rest = match segment.marker {
                DHT => {
                    let (counts, after) = table.split_first_chunk()?;
                    let (symbols, after) =
                        after.split_at_checked(counts.iter().map(|&n| usize::from(n)).sum())?;
                    let built = Huffman::new(counts, symbols, is_second_kind && sequential);
                    self.huffman[index + 4 * usize::from(is_second_kind)] = built;
                    after
                }
                DQT => {
                    let width = 1 + usize::from(is_second_kind);
                    let (steps, after) = table.split_at_checked(64 * width)?;
                    self.dc_steps[index] =
                        Some(steps[..width].iter().fold(0, |step, &b| step << 8 | i32::from(b)));
                    after
                }
                DRI => {
                    self.restart_interval = u16::from_be_bytes(*rest.first_chunk()?).into();
                    break;
                }
                _ => break,
            };
        }
        Some(())
    }
}

/// Puts the bytes before the next restart marker in `bytes`, unstuffed, and returns what follows the marker.
fn take_interval<'a>(mut data: &'a [u8], bytes: &mut Vec<u8>) -> &'a [u8] {
    bytes.clear();
    while let Some(at) = memchr(0xff, data) {
        let next = data.get(at + 1).copied();
        bytes.extend_from_slice(&data[..at + usize::from(next == Some(0))]);
        data = &data[at + 1 + usize::from(next.is_some_and(|next| next != 0xff))..];
        if next.is_some_and(is_restart) {
            return data;
        }
    }
    bytes.extend_from_slice(data);
    &[]
}
