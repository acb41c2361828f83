//! Finds the image that each row of a label file names, though it was written on another machine.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::fetch::{Fetcher, in_parallel};
use super::labelled::{Collector, Labelled, Missing};
use super::paths::{self, fold, stem, under};
use super::table::Statement;
use super::text::quote;
use super::{Error, Reference, Result, bail, json};
use crate::source::{Filter, Kind, Source, kind};
use crate::{Entry, Locator, Name, Volume};

/// Every image of a source.
pub(super) fn list(source: &Source, fetcher: &Fetcher) -> Result<Vec<Entry>> {
    let (mut listing, mut entries) = (source.list(&fetcher.volumes), Vec::new());
    while let Some(chunk) = fetcher.runtime.block_on(listing.next_chunk())? {
        entries.extend(chunk);
    }
    Ok(entries)
}

/// Names by their folded form, with and without an extension. A form that fits two names finds neither.
#[derive(Default)]
struct Loose(HashMap<Vec<u8>, Option<Name>>);

impl Loose {
    fn add(&mut self, alias: &[u8], name: &Name) {
        let is_image = kind::by_name(name) == Kind::Image;
        for key in [fold(alias)].into_iter().chain(is_image.then(|| fold(stem(alias)))) {
            let known = self.0.entry(key).or_insert_with(|| Some(name.clone()));
            known.take_if(|known| known != name);
        }
    }

    fn get(&self, alias: &[u8]) -> Option<&Name> {
        self.0.get(&fold(alias))?.as_ref()
    }
}

struct Finder<'a> {
    root: Locator,
    fetcher: &'a Fetcher,
    /// In name order. Buckets and tars are listed, since that is cheaper than asking for each row.
    listed: Option<Vec<Entry>>,
    /// By folder, read only when a name in it is not found as written. A listing is one folder.
    loose: HashMap<Name, Loose>,
}

impl Finder<'_> {
    fn exactly(&self, name: &Name) -> Result<Option<Entry>> {
        let locator = under(&self.root, name);
        let below = locator.path.0.strip_prefix(&self.root.path.join(b"").0[..]);
        let below = below.filter(|_| locator.volume == self.root.volume).map(|rest| Name(rest.to_vec()));
        let name = below.clone().unwrap_or_else(|| name.clone());
        if let Some(listed) = &self.listed {
            let found = listed.binary_search_by(|entry| entry.name.cmp(&name)).ok();
            if found.is_some() || below.is_some() {
                return Ok(found.map(|at| listed[at].clone()));
            }
        }
        let found = self.fetcher.find(&locator).map_err(|error| Error::from(error).within(&locator))?;
        Ok(found.map(|entry| Entry { name, ..entry }))
    }

    /// Forgives Windows' separators, letter case, Unicode composition and a missing extension.
    fn loosely(&mut self, name: &Name) -> Result<Option<Entry>> {
        if self.listed.is_none() && self.root.volume != Volume::Local {
            return Ok(None);
        }
        let name = paths::portable(name);
        if let Some(entry) = self.exactly(&name)? {
            return Ok(Some(entry));
        }
        let real = match &self.listed {
            Some(listed) => {
                let index = self.loose.entry(Name::default()).or_insert_with(|| index_of_listing(listed));
                index.get(&name.0).cloned()
            }
            None => name.components().try_fold(
                Name(name.0.iter().take(1).copied().filter(|&it| it == b'/').collect()),
                |folder, part| {
                    let path = under(&self.root, &folder.join(b"")).path;
                    let index = self.loose.entry(path).or_insert_with_key(index_of_folder);
                    Some(folder.join(if part == b".." { part } else { &index.get(part)?.0 }))
                },
            ),
        };
        real.map_or(Ok(None), |real| self.exactly(&real))
    }

    /// The folder that the rows' images had where the file was written, if they have moved since.
    fn former_root(&mut self, lost: &[Name]) -> Result<Option<Name>> {
        let mut votes = HashMap::<Name, usize>::new();
        for name in lost.iter().step_by(lost.len().div_ceil(100).max(1)).map(paths::portable) {
            for slash in memchr::memchr_iter(b'/', &name.0).take(64) {
                let (before, after) = (Name(name.0[..slash].to_vec()), Name(name.0[slash + 1..].to_vec()));
                let is_root =
                    paths::is_absolute(&name) || before.split_last().1 == self.root.path.split_last().1;
                if is_root && self.loosely(&after)?.is_some() {
                    *votes.entry(Name(name.0[..=slash].to_vec())).or_default() += 1;
                    break;
                }
            }
        }
        Ok(votes.into_iter().map(|(root, votes)| (votes, root)).max().map(|(_, root)| root))
    }
}

fn index_of_listing(listed: &[Entry]) -> Loose {
    let mut index = Loose::default();
    for entry in listed {
        index.add(&entry.name.0, &entry.name);
        entry.locator.member.iter().for_each(|member| index.add(&member.name.0, &entry.name));
    }
    index
}

fn children(folder: &Name) -> impl Iterator<Item = Name> + use<> {
    fs::read_dir(folder.as_path())
        .into_iter()
        .flatten()
        .flatten()
        .map(|item| Name::from_path(item.file_name()))
}

fn index_of_folder(folder: &Name) -> Loose {
    let mut index = Loose::default();
    children(folder).for_each(|name| index.add(&name.0, &name));
    index
}

/// Folders in or beside `root` that hold the file `name`.
fn folders_with(root: &Locator, name: &Name) -> Vec<Name> {
    let (name, above) = (paths::portable(name), paths::parent(&root.path));
    let inside = |folder: Name| children(&folder).take(1000).map(move |child| folder.join(&child.0));
    let near = inside(root.path.clone()).chain([above.clone()]).chain(inside(above.clone()));
    let near = near.chain(inside(above.join(b"images"))).take_while(|_| root.volume == Volume::Local);
    near.filter(|folder| folder.join(&name.0).as_path().is_file()).collect()
}

pub(super) fn locate(
    mut rows: Vec<Statement>,
    mut collector: Collector,
    file: &Locator,
    images: Option<&OsStr>,
    fetcher: &Fetcher,
) -> Result<Reference> {
    let Some(first) = rows.first() else { bail!("it has no rows") };
    let mut root = Locator::file(file.volume.clone(), paths::parent(&file.path));
    if let Some(images) = images {
        root = paths::address(images)?;
    } else if let Some(object) = paths::on_s3(&first.name.0) {
        root = Locator::file(object.volume, Name::default());
    } else if collector.read_as.starts_with(json::COCO) && fetcher.find(&under(&root, &first.name))?.is_none()
    {
        // COCO keeps annotations/instances_val2017.json beside val2017/.
        if let [folder] = &folders_with(&root, &first.name)[..] {
            collector.notes.push(format!("the images are in {folder}"));
            root.path = folder.clone();
        }
    }
    let is_listed = match root.volume {
        Volume::Local if !root.path.as_path().is_dir() => true,
        Volume::Local => {
            fetcher.find(&under(&root, &first.name))?.is_none()
                && children(&root.path).any(|it| it.0.ends_with(b".tar"))
        }
        _ => images.is_some() || paths::on_s3(&first.name.0).is_none(),
    };
    let listed = is_listed.then(|| {
        let address =
            if root.volume == Volume::Local { root.path.0.clone() } else { root.to_string().into_bytes() };
        list(&Source::resolve(OsStr::from_bytes(&address), Filter::default())?, fetcher)
    });
    let mut finder = Finder { listed: listed.transpose()?, root, fetcher, loose: HashMap::new() };
    // Each image is looked for once, and its folder's files together.
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    rows.dedup_by(|later, first| {
        let same = later.name == first.name;
        first.said.extend(if same { &later.said[..] } else { &[] });
        same
    });
    let found = find_all(&rows, &mut finder, &mut collector)?;

    let (mut present, mut missing) = (Vec::with_capacity(rows.len()), Vec::new());
    for (Statement { name, line, said }, entry) in rows.into_iter().zip(found) {
        match entry {
            Some(entry) => present.push((entry, said)),
            None => missing.push(Missing { name, line }),
        }
    }
    let root = finder.root;
    if let Some((other, _)) = present.iter().find(|(entry, _)| entry.locator.volume != root.volume) {
        bail!("{} is not on the same disk or bucket as {root}", quote(&other.name.to_text()));
    }
    missing.sort_by_key(|row| row.line);
    if missing.len() > present.len() {
        let Missing { name, line } = &missing[0];
        let fix = match folders_with(&root, name).first() {
            Some(folder) => format!("add --images {folder}"),
            None if name.0.starts_with(b"http") => "download the images, and name the files".to_owned(),
            None => "name their folder with --images".to_owned(),
        };
        let (lost, all, name) = (missing.len(), missing.len() + present.len(), quote(&name.to_text()));
        bail!(
            "{lost} of its {all} images are missing, the first on line {line}: {name} is not in \
               {root}; {fix} (read as {})",
            collector.read_as
        );
    }
    let mut reference = Labelled::new(present, collector, root);
    reference.missing = missing;
    Ok(reference)
}

fn find_all(
    rows: &[Statement],
    finder: &mut Finder,
    collector: &mut Collector,
) -> Result<Vec<Option<Entry>>> {
    let mut found = in_parallel(rows, |row| finder.exactly(&row.name))?;
    let mut lost = Vec::new();
    for (row, entry) in rows.iter().zip(&mut found).filter(|(_, entry)| entry.is_none()) {
        *entry = finder.loosely(&row.name)?;
        lost.extend(entry.is_none().then(|| row.name.clone()));
    }
    if lost.len() * 2 > rows.len()
        && let Some(former) = finder.former_root(&lost)?
    {
        collector.notes.push(format!("{former} in the file is taken to be {}", finder.root));
        for (row, entry) in rows.iter().zip(&mut found).filter(|(_, entry)| entry.is_none()) {
            if let Some(rest) = paths::portable(&row.name).0.strip_prefix(&former.0[..]) {
                *entry = finder.loosely(&Name(rest.to_vec()))?;
            }
        }
    }
    Ok(found)
}
