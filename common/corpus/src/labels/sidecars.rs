//! What the files beside one image, and the image itself, say about it.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use super::columns::{Role, role};
use super::fetch::Fetcher;
use super::table::Cell;
use super::{Error, Result, bail, json, paths, text};
use crate::export::Receipts;
use crate::xmp::{self, Packet};
use crate::{Entry, Locator, Name};

#[derive(Debug)]
pub(super) enum Found {
    /// Tags or a caption: all such files together decide which.
    Text(String),
    Tag(String),
    Caption(String),
    /// A sidecar that was passed over, and why.
    Unreadable(String),
}

pub(super) struct Reader<'a> {
    fetcher: &'a Fetcher,
    receipts: Mutex<HashMap<Name, Receipts>>,
}

impl<'a> Reader<'a> {
    pub fn new(fetcher: &'a Fetcher) -> Self {
        Self { fetcher, receipts: Mutex::default() }
    }

    fn read(&self, locator: &Locator) -> Result<Option<Vec<u8>>> {
        let read = || match self.fetcher.find(locator)? {
            Some(file) => Ok(Some(self.fetcher.read(&file, 0..file.version.size)?)),
            None => Ok(None),
        };
        read().map_err(|error: Error| error.within(locator))
    }

    /// The sidecars `a.jpg.EXTENSION` and `a.EXTENSION`, where they exist.
    fn beside(&self, image: &Entry, extensions: &[&str]) -> Result<Vec<(Locator, Vec<u8>)>> {
        let mut found = Vec::new();
        for (extension, replaces) in extensions.iter().flat_map(|it| [(it, false), (it, true)]) {
            let mut locator = image.locator.clone();
            let name = locator.member.as_mut().map_or(&mut locator.path, |member| &mut member.name);
            let stem = paths::stem(&name.0).len();
            if replaces && stem == name.0.len() {
                continue;
            }
            name.0.truncate(if replaces { stem } else { usize::MAX });
            name.0.extend([b".", extension.as_bytes()].concat());
            let file = self.fetcher.find(&locator).map_err(|error| Error::from(error).within(&locator))?;
            let Some(file) = file else { continue };
            if file.version.size > xmp::LARGEST as u64 {
                bail!("{locator} is too large for a sidecar: the limit is {} MiB", xmp::LARGEST >> 20);
            }
            let bytes = self.fetcher.read(&file, 0..file.version.size);
            found.push((locator, bytes.map_err(|error| Error::from(error).within(&file.locator))?));
        }
        Ok(found)
    }

    fn is_exported(&self, sidecar: &Locator, bytes: &[u8]) -> Result<bool> {
        let folder = paths::parent(&sidecar.key());
        let mut known = self.receipts.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(&folder) {
            let file = Locator::file(sidecar.volume.clone(), folder.join(Receipts::FILE));
            known.insert(folder.clone(), Receipts::parse(&self.read(&file)?.unwrap_or_default()));
        }
        Ok(known[&folder].cover(&sidecar.key(), bytes))
    }

    pub fn texts(&self, image: &Entry) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for (sidecar, bytes) in self.beside(image, &["txt", "TXT", "caption", "cls", "json"])? {
            let name = sidecar.key();
            if name.0.ends_with(b".json") {
                match serde_json::from_slice(&text::decode(&bytes).unwrap_or_default()) {
                    Ok(value) => from_json(value, &mut found),
                    Err(error) => found.push(Found::Unreadable(format!("{sidecar}: {error}"))),
                }
            } else if !name.0.ends_with(b".TXT") || found.is_empty() {
                if self.is_exported(&sidecar, &bytes)? {
                    // Where case is ignored, the same file answers to `.TXT` too.
                    found.push(Found::Text(String::new()));
                    continue;
                }
                let decoded =
                    text::decode(&bytes).and_then(|bytes| Ok(text::utf8(&bytes)?.trim().to_owned()));
                let text = decoded.map_err(|error| error.within(&sidecar))?.replace('\r', "\n");
                found.push(if name.0.ends_with(b".cls") { Found::Tag(text) } else { Found::Text(text) });
            }
        }
        found.retain(|found| !matches!(found, Found::Text(text) if text.is_empty()));
        Ok(found)
    }

    pub fn keywords(&self, image: &Entry) -> Result<Vec<Found>> {
        let embedded = self.fetcher.embedded_keywords(image);
        let embedded = embedded.map_err(|error| Error::from(error).within(&image.locator))?;
        let mut found: Vec<_> = embedded.words().into_iter().map(Found::Tag).collect();
        for (sidecar, bytes) in self.beside(image, &["xmp", "XMP"])? {
            match Packet::parse(&text::decode(&bytes).unwrap_or_default()) {
                Ok(packet) => found.extend(packet.keywords.words().into_iter().map(Found::Tag)),
                Err(error) => found.push(Found::Unreadable(format!("{sidecar}: {error}"))),
            }
        }
        Ok(found)
    }
}

fn from_json(value: Value, found: &mut Vec<Found>) {
    let Value::Object(mut members) = value else { return };
    // Nested members are about other things, such as the camera.
    members.retain(|_, value| !value.is_object());
    json::flatten("", members, &mut |name, cell| match (role(name), cell) {
        (Some((Role::Tags, _)), Cell::List(tags)) => found.extend(tags.into_iter().map(Found::Tag)),
        (Some((Role::Caption, _)), Cell::List(captions)) => {
            found.extend(captions.into_iter().map(Found::Caption))
        }
        (Some((Role::Tags | Role::Caption, _)), cell) => found.push(Found::Text(cell.to_text().into_owned())),
        _ => {}
    });
}
