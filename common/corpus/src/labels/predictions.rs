//! Tags that were written out earlier, read back to be scored.

use std::collections::HashMap;
use std::ffi::OsStr;

use super::fetch::Fetcher;
use super::labelled::Collector;
use super::{Error, Options, Result, bail, paths, read_file};
use crate::export::Manifest;
use crate::{Name, TextSource};

/// Each image's tags, best first, with a score of 1 where the file gives none.
#[derive(Debug)]
pub struct Predictions {
    images: Vec<(Name, Vec<(String, f32)>)>,
}

impl Predictions {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, &[(String, f32)])> {
        self.images.iter().map(|(name, tags)| (name, &tags[..]))
    }

    /// The tags of each of `names`. The two sides are often relative to different folders, so a name also
    /// matches one that it ends with, or that ends with it, as long as there is only one such.
    pub fn of<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Vec<Option<&[(String, f32)]>> {
        let names: Vec<_> = names.into_iter().map(|name| paths::fold(&name.0)).collect();
        let own: Vec<_> = self.images.iter().map(|(name, _)| paths::fold(&name.0)).collect();
        let (own_tails, their_tails) = (by_tail(&own), by_tail(&names));
        let matching = |(at, name): (usize, &Vec<u8>)| {
            let longer = own_tails.get(&name[..]).copied().flatten();
            let is_whole =
                |tail: &&[u8]| own_tails.get(tail).copied().flatten().filter(|&it| own[it] == *tail);
            let mut unshared = tails(name).filter(|tail| their_tails.get(tail) == Some(&Some(at)));
            longer.or_else(|| unshared.find_map(|tail| is_whole(&tail))).map(|it| &self.images[it].1[..])
        };
        names.iter().enumerate().map(matching).collect()
    }
}

fn tails(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    [name].into_iter().chain(memchr::memchr_iter(b'/', name).map(|slash| &name[slash + 1..]))
}

/// The name that has each tail, if it is that tail or is the only one to end with it.
fn by_tail(names: &[Vec<u8>]) -> HashMap<&[u8], Option<usize>> {
    let mut owners = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        for tail in tails(name).skip(1) {
            owners.entry(tail).and_modify(|owner| *owner = None).or_insert(Some(at));
        }
    }
    owners.extend(names.iter().enumerate().map(|(at, name)| (&name[..], Some(at))));
    owners
}

pub(super) fn read(given: &OsStr, fetcher: &Fetcher) -> Result<Predictions> {
    let place = paths::address(given)?;
    let inside = |name: &str| fetcher.find(&paths::under(&place, &Name(name.into())));
    let mut files = Vec::from_iter(fetcher.find(&place)?);
    if files.is_empty() {
        let Some(manifest) = inside(Manifest::FILE)? else { bail!("it is no file, nor a folder of parts") };
        let manifest = fetcher.read(&manifest, 0..manifest.version.size.min(64 << 20))?;
        let manifest: Manifest = serde_json::from_slice(&manifest).map_err(Error::new)?;
        for part in manifest.parts {
            files.push(inside(&part.name)?.ok_or_else(|| Error::new("it is missing").within(&part.name))?);
        }
    }
    let options = Options { labels_are: Some(TextSource::Tag), ..Options::default() };
    let mut collector = Collector::default();
    collector.scored = true;
    let mut rows = Vec::new();
    for file in &files {
        rows.extend(read_file(file, &options, fetcher, &mut collector)?);
    }
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    let texts = collector.texts();
    let images = rows.chunk_by(|a, b| a.name == b.name).map(|rows| {
        let said = rows.iter().flat_map(|row| &row.said);
        let mut tags: Vec<_> = said.map(|said| (texts[said.text as usize].0.clone(), said.weight)).collect();
        tags.sort_by(|a, b| b.1.total_cmp(&a.1));
        (rows[0].name.clone(), tags)
    });
    Ok(Predictions { images: images.collect() })
}
