//! An export as one file, or as a folder of numbered parts and a manifest. All of it blocks.

use std::io;

use serde::{Deserialize, Serialize};

use super::destination::Place;
use super::site::{Pending, Site};
use super::{Destination, Error, Format, Result, Settings};
use crate::labels::paths;
use crate::{Locator, Name};

const GENERATOR: &str = "tagmill";

/// A folder is whole when it has one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    generator: String,
    format: String,
    rows: u64,
    pub parts: Vec<Part>,
}

impl Manifest {
    /// Arrow, Spark and DuckDB's data set readers pass over a name that starts with `_`.
    pub const FILE: &str = "_manifest.json";
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub name: String,
    rows: u64,
    blake3: String,
}

pub(super) struct Files {
    site: Site,
    format: Format,
    place: Locator,
    is_folder: bool,
    settings: Settings,
    open: Option<(Pending, blake3::Hasher)>,
    finished: Vec<(Pending, Part)>,
    /// Parts of the last export that this one does not replace.
    stale: Vec<Name>,
}

impl Files {
    pub fn new(site: Site, destination: &Destination, place: Locator, settings: Settings) -> Self {
        let (format, is_folder) = (destination.format, matches!(destination.place, Place::Folder(_)));
        Self { site, format, place, is_folder, settings, open: None, finished: Vec::new(), stale: Vec::new() }
    }

    fn next_name(&self) -> String {
        format!("part-{:05}.{}", self.finished.len(), self.format.extension())
    }

    fn path(&self, part: &[u8]) -> Name {
        if self.is_folder { self.place.path.join(part) } else { self.place.path.clone() }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (pending, hasher) = match &mut self.open {
            Some(open) => open,
            None => {
                let pending = self.site.begin(&self.path(self.next_name().as_bytes()))?;
                self.open.insert((pending, blake3::Hasher::new()))
            }
        };
        hasher.update(bytes);
        pending.write(bytes)
    }

    pub fn end_part(&mut self, rows: u64) -> io::Result<()> {
        if let Some((mut pending, hasher)) = self.open.take() {
            pending.flush()?;
            let part = Part { name: self.next_name(), rows, blake3: hasher.finalize().to_string() };
            self.finished.push((pending, part));
        }
        Ok(())
    }

    /// The parts that are there now. Fails unless everything that would be replaced is an export's.
    pub fn existing(&self) -> Result<Vec<Name>> {
        let failed = Error::writing(&self.place);
        let claim = |path: Name, is_ours: bool| match is_ours || self.settings.force {
            true => Ok(()),
            false => Err(Error::NotOurs(Locator { path, ..self.place.clone() }.to_string())),
        };
        if !self.is_folder {
            let is_ours =
                self.site.is_replaceable(&self.place.path, &self.settings.digests).map_err(&failed)?;
            return claim(self.place.path.clone(), is_ours).map(|()| Vec::new());
        }
        let manifest = self.path(Manifest::FILE.as_bytes());
        let mut listed = Vec::new();
        if let Some(bytes) = self.site.read(&manifest, 1 << 30).map_err(&failed)? {
            let read = serde_json::from_slice::<Manifest>(&bytes).ok().filter(|it| it.generator == GENERATOR);
            claim(manifest, read.is_some())?;
            listed = read.map_or(listed, |manifest| manifest.parts);
        }
        let mut parts = self.site.list(&self.place.path).map_err(&failed)?;
        parts.retain(is_part);
        for part in &parts {
            let digest = listed.iter().find(|it| it.name.as_bytes() == part.0).map(|it| it.blake3.clone());
            let is_ours =
                self.site.is_replaceable(&self.path(&part.0), digest.as_slice()).map_err(&failed)?;
            claim(self.path(&part.0), is_ours)?;
        }
        Ok(parts)
    }

    /// Gives the digest of a single file.
    pub fn stage(&mut self) -> Result<Option<String>> {
        self.stale = self.existing()?;
        self.stale.retain(|old| !self.finished.iter().any(|(_, part)| part.name.as_bytes() == old.0));
        if let Site::Disk = self.site {
            let first = self.path(b"part");
            let folder = first.as_path().ancestors().skip(1).find(|folder| folder.exists());
            let folder = folder.map_or_else(|| paths::parent(&first), Name::from_path);
            Site::sweep(&folder, &self.site.list(&folder).unwrap_or_default());
        }
        Ok(self.finished.first().filter(|_| !self.is_folder).map(|(_, part)| part.blake3.clone()))
    }

    pub fn commit(mut self) -> io::Result<()> {
        let (pending, parts): (Vec<_>, Vec<_>) = std::mem::take(&mut self.finished).into_iter().unzip();
        if !self.is_folder {
            return pending.into_iter().try_for_each(Pending::publish);
        }
        let (rows, format) = (parts.iter().map(|part| part.rows).sum(), self.format.to_string());
        let listing =
            serde_json::to_vec_pretty(&Manifest { generator: GENERATOR.into(), format, rows, parts })?;
        let path = self.path(Manifest::FILE.as_bytes());
        // The new manifest takes its room on the disk before anything old is touched.
        let mut manifest = self.site.begin(&path)?;
        manifest.write(&listing)?;
        manifest.flush()?;
        self.site.delete(&path)?;
        pending.into_iter().try_for_each(Pending::publish)?;
        self.stale.iter().try_for_each(|part| self.site.delete(&self.path(&part.0)))?;
        manifest.publish()
    }
}

fn is_part(name: &Name) -> bool {
    let numbered = str::from_utf8(&name.0).ok().and_then(|name| name.strip_prefix("part-")?.split_once('.'));
    numbered.is_some_and(|(number, extension)| {
        number.len() >= 5
            && number.bytes().all(|byte| byte.is_ascii_digit())
            && Format::ALL.iter().any(|format| format.extension() == extension)
    })
}
