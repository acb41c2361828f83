//! Finds the XMP and IPTC keywords inside an image file, reading as little of it as its format allows.

use std::collections::HashSet;
use std::io;

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use super::{Field, Keywords, Packet};

const BLOCK: usize = 64 << 10;
/// Metadata blocks past this size are passed over.
pub(crate) const LARGEST: usize = 16 << 20;
const MOST_BLOCKS: usize = 100_000;

/// The keywords in a file of `size` bytes, whose ranges `read` fetches. Damaged metadata gives none.
pub(crate) fn embedded(
    size: u64,
    read: impl FnMut(std::ops::Range<u64>) -> io::Result<Vec<u8>>,
) -> io::Result<Keywords> {
    let mut file = Scan { size, read, start: 0, block: Vec::new(), found: Keywords::default() };
    match file.at(0, 12)? {
        [0xff, 0xd8, ..] => file.jpeg()?,
        [0x89, b'P', b'N', b'G', ..] => file.png()?,
        [b'R', b'I', b'F', b'F', ..] => file.webp()?,
        &[b'I', b'I', version @ (42 | 43), 0, ..] => file.tiff(true, version == 43)?,
        &[b'M', b'M', 0, version @ (42 | 43), ..] => file.tiff(false, version == 43)?,
        [_, _, _, _, b'f', b't', b'y', b'p', ..] | [b'G', b'I', b'F', ..] => file.search()?,
        _ => {}
    }
    // XMP and IPTC mostly repeat each other.
    let mut seen = HashSet::new();
    file.found.0.retain(|(field, item)| seen.insert((*field as u8, crate::words::key(item))));
    Ok(file.found)
}

struct Scan<R> {
    size: u64,
    read: R,
    start: u64,
    block: Vec<u8>,
    found: Keywords,
}

impl<R: FnMut(std::ops::Range<u64>) -> io::Result<Vec<u8>>> Scan<R> {
    /// Up to `length` bytes: fewer at the end of the file, and none past the size limit.
    fn at(&mut self, offset: u64, length: u64) -> io::Result<&[u8]> {
        if offset >= self.size || length > LARGEST as u64 {
            return Ok(&[]);
        }
        let end = self.size.min(offset + length);
        if offset < self.start || end > self.start + self.block.len() as u64 {
            self.block = (self.read)(offset..self.size.min(end.max(offset + BLOCK as u64)))?;
            self.start = offset;
        }
        Ok(self.block.get((offset - self.start) as usize..(end - self.start) as usize).unwrap_or_default())
    }

    fn jpeg(&mut self) -> io::Result<()> {
        let (mut offset, mut photoshop) = (2, Vec::new());
        for _ in 0..MOST_BLOCKS {
            let &[0xff, marker, high, low] = self.at(offset, 4)? else { break };
            let length = u64::from(u16::from_be_bytes([high, low]));
            match marker {
                0xda | 0xd9 => break,
                0xff => offset += 1,
                0xe1 | 0xed => {
                    let segment = self.at(offset + 4, length.saturating_sub(2))?;
                    let mut found = Vec::new();
                    if let Some(packet) = segment.strip_prefix(b"http://ns.adobe.com/xap/1.0/\0") {
                        found = xmp(packet);
                    } else if photoshop.len() < LARGEST {
                        photoshop.extend(segment.strip_prefix(b"Photoshop 3.0\0").unwrap_or_default());
                    }
                    self.found.0.extend(found);
                    offset += 2 + length;
                }
                _ => offset += 2 + length,
            }
        }
        self.found.0.extend(resources(&photoshop));
        Ok(())
    }

    fn png(&mut self) -> io::Result<()> {
        let mut offset = 8;
        for _ in 0..MOST_BLOCKS {
            let Some((length, kind)) = self.at(offset, 8)?.split_at_checked(4) else { break };
            let (length, kind) = (number(length, false), kind.to_vec());
            if kind.ends_with(b"Xt") {
                let found = png_text(&kind, self.at(offset + 8, length)?);
                self.found.0.extend(found.unwrap_or_default());
            }
            offset += 12 + length;
        }
        Ok(())
    }

    fn webp(&mut self) -> io::Result<()> {
        let mut offset = 12;
        for _ in 0..MOST_BLOCKS {
            let Some((kind, length)) = self.at(offset, 8)?.split_at_checked(4) else { break };
            let length = number(length, true);
            if kind == b"XMP " {
                self.found.0 = xmp(self.at(offset + 8, length)?);
                break;
            }
            offset += 8 + length.next_multiple_of(2);
        }
        Ok(())
    }

    fn tiff(&mut self, little: bool, big_tiff: bool) -> io::Result<()> {
        let (word, counter) = if big_tiff { (8, 8) } else { (4, 2) };
        let directory = number(self.at(word, word)?, little).min(self.size);
        let count = number(self.at(directory, counter)?, little).min(u16::MAX.into());
        let entries = self.at(directory + counter, count * (4 + 2 * word))?.to_vec();
        let word = word as usize;
        for tag in [700, 33723, 34377] {
            let mut entries = entries.chunks_exact(4 + 2 * word);
            let Some(entry) = entries.find(|entry| number(&entry[..2], little) == tag) else { continue };
            // Photoshop declares IPTC as 32-bit values.
            let unit = if number(&entry[2..4], little) == 4 { 4 } else { 1 };
            let length = number(&entry[4..4 + word], little).saturating_mul(unit);
            let block = self.at(number(&entry[4 + word..], little), length)?;
            let found = match tag {
                700 => xmp(block),
                33723 => iptc(block),
                _ => resources(block),
            };
            self.found.0.extend(found);
        }
        Ok(())
    }

    /// HEIC, AVIF and GIF hold packets as plain text, which the XMP specification lets a reader scan for.
    fn search(&mut self) -> io::Result<()> {
        const STEP: u64 = 4 << 20;
        const OVERLAP: u64 = 256 << 10;
        for offset in (0..self.size).step_by(STEP as usize) {
            let mut rest = self.at(offset, STEP + OVERLAP)?;
            let mut found = Vec::new();
            while let Some(start) = find(rest, b"<x:xmpmeta") {
                const CLOSE: &[u8] = b"</x:xmpmeta>";
                let Some(length) = find(&rest[start..], CLOSE) else { break };
                let (packet, after) = rest[start..].split_at(length + CLOSE.len());
                found.extend(xmp(packet));
                rest = after;
            }
            self.found.0.extend(found);
        }
        Ok(())
    }
}

type Items = Vec<(Field, String)>;

fn find(bytes: &[u8], needle: &[u8]) -> Option<usize> {
    memchr::memmem::find(bytes, needle)
}

fn number(bytes: &[u8], little: bool) -> u64 {
    let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    if little { bytes.iter().rev().fold(0, push) } else { bytes.iter().fold(0, push) }
}

fn xmp(bytes: &[u8]) -> Items {
    // Writers pad packets with anything.
    let end = bytes.iter().rposition(|&byte| byte == b'>').map_or(0, |last| last + 1);
    Packet::parse(&bytes[..end]).map(|packet| packet.keywords.0).unwrap_or_default()
}

fn png_text(kind: &[u8], chunk: &[u8]) -> Option<Items> {
    let (name, rest) = chunk.split_at(find(chunk, b"\0")? + 1);
    if name != b"XML:com.adobe.xmp\0" && !name.starts_with(b"Raw profile type ") {
        return None;
    }
    let (compressed, text) = match kind {
        b"iTXt" => (*rest.first()? == 1, rest.get(2..)?.splitn(3, |&byte| byte == 0).nth(2)?),
        b"zTXt" => (true, rest.get(1..)?),
        _ => (false, rest),
    };
    let text =
        if compressed { decompress_to_vec_zlib_with_limit(text, LARGEST).ok()? } else { text.to_vec() };
    if name.starts_with(b"XML") {
        return Some(xmp(&text));
    }
    // ImageMagick's form: a name, a length, then the block in hexadecimal.
    let digits = str::from_utf8(&text).ok()?.trim_start().lines().skip(2).flat_map(str::chars);
    let digits: Vec<_> = digits.map_while(|digit| digit.to_digit(16)).collect();
    let block: Vec<_> = digits.chunks_exact(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect();
    Some(match block.first()? {
        b'8' => resources(&block),
        0x1c => iptc(&block),
        _ => xmp(&block),
    })
}

/// IPTC inside Photoshop's image resources.
fn resources(mut bytes: &[u8]) -> Items {
    while let [b'8', b'B', b'I', b'M', high, low, name, ..] = *bytes {
        let start = 6 + (1 + usize::from(name)).next_multiple_of(2);
        let Some((length, rest)) = bytes.get(start..).and_then(|rest| rest.split_at_checked(4)) else {
            break;
        };
        let length = number(length, false) as usize;
        if [high, low] == [4, 4] {
            return iptc(&rest[..length.min(rest.len())]);
        }
        bytes = rest.get(length.next_multiple_of(2)..).unwrap_or_default();
    }
    Vec::new()
}

fn iptc(mut bytes: &[u8]) -> Items {
    let mut items = Vec::new();
    while let [0x1c, record, dataset, high, low, ref rest @ ..] = *bytes {
        let length = usize::from(u16::from_be_bytes([high, low]));
        let Some((value, rest)) = rest.split_at_checked(length) else { break };
        if (record, dataset) == (2, 25) {
            // Many programs write UTF-8 without declaring it; older ones write Windows-1252.
            let word =
                str::from_utf8(value).map_or_else(|_| encoding_rs::WINDOWS_1252.decode(value).0, Into::into);
            items.push((Field::Subject, word.into_owned()));
        }
        bytes = rest;
    }
    items
}
