//! Turns a source into its entries, sorted by name.

use futures::{StreamExt, stream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::filter::Matcher;
use super::path_list::PathList;
use super::sorter::Sorter;
use super::{
    Kind, ReadError, Result, Shape, SkipKind, Skipped, Source, SourceError, Volumes, braces, bucket, kind,
    local, shard, walk,
};
use crate::{Entry, Locator, Name, Stamp, Version, Volume};

const CHUNK_ENTRIES: usize = 1024;
const CONCURRENT_STATS: usize = 32;
/// The version of a path in a list that leads to no readable file. Reading it fails, with the cause.
const ABSENT: Version = Version { size: 0, stamp: Stamp::Modified { seconds: 0, nanos: 0 } };

/// A source's entries, in strict bytewise order of their names. Dropping it stops the listing.
pub struct Listing {
    chunks: mpsc::Receiver<Vec<Entry>>,
    lister: Option<JoinHandle<Result<Skipped>>>,
    skipped: Skipped,
}

impl Listing {
    pub(super) fn start(source: Source, volumes: Volumes) -> Self {
        let (sender, chunks) = mpsc::channel(4);
        let lister = tokio::task::spawn_blocking(move || {
            let (matcher, skipped) = (source.filter.compile()?, Skipped::default());
            Lister { volumes, matcher, skipped, compressed: None, any: false, chunk: Vec::new(), sender }
                .run(&source)
        });
        Self { chunks, lister: Some(lister), skipped: Skipped::default() }
    }

    /// The next entries, at least one, or `None` at the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<Entry>>> {
        if let Some(chunk) = self.chunks.recv().await {
            return Ok(Some(chunk));
        }
        if let Some(lister) = &mut self.lister {
            let outcome = lister.await;
            self.lister = None;
            self.skipped = outcome.map_err(|error| SourceError::unreadable("the source", error))??;
        }
        Ok(None)
    }

    /// The files left out for their names, once the listing has ended.
    pub fn skipped(&self) -> Skipped {
        self.skipped
    }
}

type Found = Sorter<(Locator, Version)>;

/// The blocking half of a [`Listing`].
pub(super) struct Lister {
    volumes: Volumes,
    pub matcher: Matcher,
    pub skipped: Skipped,
    /// A compressed tar that was skipped, which explains a listing that ends empty.
    compressed: Option<Name>,
    any: bool,
    chunk: Vec<Entry>,
    sender: mpsc::Sender<Vec<Entry>>,
}

impl Lister {
    fn run(mut self, source: &Source) -> Result<Skipped> {
        let mut found = Found::new();
        let root = source.root();
        match (&source.shape, &root.volume) {
            (Shape::Tree, Volume::Local) => walk::walk(&mut self, &root.path)?,
            (Shape::Tree, _) => self.find_under_prefix(&root, &mut found)?,
            (Shape::File, _) => self.find_file(Name(root.path.split_last().1.to_vec()), root, &mut found)?,
            (Shape::List, _) => self.find_in_list(source, &mut found)?,
            (Shape::Shards(pattern), _) => {
                for name in braces::expand(pattern)? {
                    let locator = Locator::file(root.volume.clone(), root.path.join(name.as_bytes()));
                    self.find_file(Name(name.into()), locator, &mut found)?;
                }
            }
        }
        self.emit_sorted(found)?;
        self.flush()?;
        match self.compressed {
            Some(name) if !self.any => Err(SourceError::compressed(name)),
            _ => Ok(self.skipped),
        }
    }

    /// Whether a file of this name is an image, may be one, or is a tar to look into. Counts it if skipped.
    pub fn wants(&mut self, name: &Name) -> bool {
        let is_shard = kind::is_shard(name);
        if self.matcher.excludes(name) || !(is_shard || self.matcher.includes(name)) {
            return false;
        }
        let Kind::Skipped(kind) = kind::by_name(name) else { return true };
        self.skipped.count(kind);
        if self.compressed.is_none() && kind::is_compressed_shard(name) {
            self.compressed = Some(name.clone());
        }
        false
    }

    /// Sends on a wanted file, or its members, when its turn in the order has come.
    pub fn emit_file(&mut self, file: Entry) -> Result<()> {
        if !kind::is_shard(&file.name) {
            return self.emit(file);
        }
        let mut members = Found::new();
        self.add(file, &mut members)?;
        self.emit_sorted(members)
    }

    fn add(&mut self, file: Entry, found: &mut Found) -> Result<()> {
        self.check_wanted()?;
        if !kind::is_shard(&file.name) || file.version == ABSENT {
            return found.push(file.name, (file.locator, file.version));
        }
        shard::members(&self.volumes.clone(), &file, |member| {
            self.check_wanted()?;
            if self.wants(&member.name) {
                if !kind::is_shard(&member.name) {
                    return found.push(member.name, (member.locator, member.version));
                }
                self.skipped.count(SkipKind::Other);
            }
            Ok(())
        })
    }

    fn find_file(&mut self, name: Name, locator: Locator, found: &mut Found) -> Result<()> {
        if !self.wants(&name) {
            return Ok(());
        }
        let version = Handle::current().block_on(self.volumes.stat_file(&locator));
        let version = version.map_err(|error| SourceError::reading(&locator, error))?;
        self.add(Entry { name, locator, version }, found)
    }

    fn find_under_prefix(&mut self, root: &Locator, found: &mut Found) -> Result<()> {
        let failed = |error: ReadError| SourceError::reading(root, error);
        let mut objects = bucket::list(&self.volumes, root).map_err(failed)?;
        let mut empty = true;
        while let Some(object) = Handle::current().block_on(objects.next()) {
            let object = object.map_err(|error| failed(error.into()))?;
            empty = false;
            let key = Name(object.location.as_ref().into());
            let below = key.0.get(root.path.join(b"").0.len()..);
            let name = Name(below.unwrap_or_default().to_vec());
            // Consoles make a folder as an empty object, whose closing slash the client drops.
            let is_folder = object.size == 0 && kind::by_name(&name) == Kind::Unknown;
            if !is_folder && !name.components().any(kind::is_hidden) && self.wants(&name) {
                let locator = Locator::file(root.volume.clone(), key);
                self.add(Entry { name, locator, version: bucket::version(&object) }, found)?;
            }
        }
        if empty && !root.path.0.is_empty() {
            return self.find_file(Name(root.path.split_last().1.to_vec()), root.clone(), found);
        }
        Ok(())
    }

    fn find_in_list(&mut self, source: &Source, found: &mut Found) -> Result<()> {
        let mut list = PathList::open(&source.root)?;
        let mut paths = Vec::new();
        while let Some((name, locator)) = list.next_path()? {
            if locator.volume != source.volume {
                let problem = format!("{locator} is not on the same disk or bucket as the list's first path");
                return Err(SourceError::invalid(source, problem));
            }
            if self.wants(&name) {
                paths.push((name, locator));
            }
            if paths.len() == CHUNK_ENTRIES {
                self.add_paths(std::mem::take(&mut paths), found)?;
            }
        }
        self.add_paths(paths, found)
    }

    fn add_paths(&mut self, paths: Vec<(Name, Locator)>, found: &mut Found) -> Result<()> {
        let stats = stream::iter(&paths).map(|(_, locator)| async {
            match (&locator.volume, shard::split(&locator.path)) {
                // This thread may block, which saves a hop to another for each file.
                (Volume::Local, None) => local::stat(&locator.path).map(|version| (locator.clone(), version)),
                _ => self.volumes.stat(locator).await,
            }
        });
        let stats: Vec<_> = Handle::current().block_on(stats.buffered(CONCURRENT_STATS).collect());
        for ((name, locator), stat) in paths.into_iter().zip(stats) {
            let (locator, version) = match stat {
                Ok(found) => found,
                Err(ReadError::Outage(cause)) => return Err(SourceError::unreadable(locator, cause)),
                // `find` prints folders too.
                Err(_) if locator.volume == Volume::Local && locator.path.as_path().is_dir() => continue,
                Err(_) => (locator, ABSENT),
            };
            self.add(Entry { name, locator, version }, found)?;
        }
        Ok(())
    }

    fn emit_sorted(&mut self, found: Found) -> Result<()> {
        let mut sorted = found.finish()?;
        while let Some((name, (locator, version))) = sorted.pop()? {
            self.emit(Entry { name, locator, version })?;
        }
        Ok(())
    }

    fn emit(&mut self, entry: Entry) -> Result<()> {
        self.any = true;
        self.chunk.push(entry);
        if self.chunk.len() == CHUNK_ENTRIES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if !self.chunk.is_empty() {
            // A closed channel is noticed just below.
            self.sender.blocking_send(std::mem::take(&mut self.chunk)).ok();
        }
        self.check_wanted()
    }

    /// Ends the thread early once the listing is dropped; nobody reads this error.
    fn check_wanted(&self) -> Result<()> {
        if self.sender.is_closed() { Err(SourceError::unreadable("the source", "cancelled")) } else { Ok(()) }
    }
}
