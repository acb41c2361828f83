//! A text file that names images, one a line or NUL-separated.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Result, SourceError, bucket, kind, local};
use crate::{Locator, Name, Volume};

/// Several times the longest path of any system.
const MAX_LINE_BYTES: usize = 16 << 10;

/// Yields each image's name, which is its path as written, and where that leads.
pub(super) struct PathList {
    list: Name,
    text: BufReader<Box<dyn Read>>,
    nul_separated: bool,
}

/// The volume of the list's first path; the others must share it.
pub(super) fn volume(list: &Name) -> Result<Volume> {
    let first = PathList::open(list)?.next_path()?;
    first
        .map(|(_, locator)| locator.volume)
        .ok_or_else(|| SourceError::invalid(list, "the list names no images"))
}

impl PathList {
    pub fn open(list: &Name) -> Result<Self> {
        let failed = |error| SourceError::reading(list, error);
        let file = local::open(list).map_err(failed)?;
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut start = Vec::new();
        let mut text = BufReader::new(text);
        text.by_ref().take(MAX_LINE_BYTES as u64).read_to_end(&mut start).map_err(failed)?;
        let nul_separated = start.contains(&0);
        let text: Box<dyn Read> = Box::new(std::io::Cursor::new(start).chain(text));
        Ok(Self { list: list.clone(), text: BufReader::new(text), nul_separated })
    }

    pub fn next_path(&mut self) -> Result<Option<(Name, Locator)>> {
        while let Some(line) = self.next_line()? {
            let written = if self.nul_separated { Name(line) } else { tidy(&line) };
            // What `find` reports of hidden files is passed over, but a path may lead through `~/.cache`.
            let mut parts = written.components();
            if written.split_last().1.starts_with(b".") || parts.any(kind::is_clutter) || written.0.is_empty()
            {
                continue;
            }
            return Ok(Some(match bucket::parse_address(&written)? {
                Some((volume, key)) => (key.clone(), Locator::file(volume, key)),
                None => self.locate(&written),
            }));
        }
        Ok(None)
    }

    fn next_line(&mut self) -> Result<Option<Vec<u8>>> {
        let separators: &[u8] = if self.nul_separated { b"\0" } else { b"\r\n" };
        let mut line = Vec::new();
        while line.len() <= MAX_LINE_BYTES {
            let buffer = self.text.fill_buf().map_err(|error| SourceError::reading(&self.list, error))?;
            if buffer.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            let end = buffer.iter().position(|byte| separators.contains(byte));
            let length = end.unwrap_or(buffer.len());
            line.extend_from_slice(&buffer[..length]);
            self.text.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Ok(Some(line));
            }
        }
        Err(SourceError::invalid(&self.list, "a line is too long to be a path; a list has one path a line"))
    }

    fn locate(&self, written: &Name) -> (Name, Locator) {
        let (name, mut path) = (tidy_path(written), Name(self.list.split_last().0.to_vec()));
        if name.0.starts_with(b"/") {
            path = name.clone();
        } else {
            // The list's folder is canonical, so leading `..` can be resolved without asking the disk.
            let ups = name.components().take_while(|part| *part == b"..").count();
            path = (0..ups).fold(path, |path, _| Name(path.split_last().0.to_vec()));
            path = name.components().skip(ups).fold(path, |path, part| path.join(part));
        }
        if name.0.contains(&b'\\') && !path.as_path().exists() {
            return self
                .locate(&Name(name.0.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()));
        }
        (name, Locator::file(Volume::Local, path))
    }
}

/// Drops the spaces and quotes that shells, file managers and spreadsheets put around a path.
fn tidy(line: &[u8]) -> Name {
    let line = match line.trim_ascii() {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
        line => line,
    };
    str::from_utf8(line).map_or_else(|_| Name(line.to_vec()), Name::from_text)
}

fn tidy_path(written: &Name) -> Name {
    let start = Name(if written.0.starts_with(b"/") { b"/".to_vec() } else { Vec::new() });
    written.components().fold(start, |name, part| name.join(part))
}
