mod folders;
mod lists;
mod shards;

use std::path::PathBuf;
use std::sync::Arc;

use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::*;
use crate::Entry;

/// A scratch folder and the bucket `photos`, in which each file holds its own name unless told otherwise.
struct World {
    folder: TempDir,
    bucket: Arc<InMemory>,
    volumes: Volumes,
    runtime: Runtime,
}

impl World {
    fn new(files: &[&str]) -> Self {
        let bucket = Arc::new(InMemory::new());
        let client: Arc<dyn ObjectStore> = bucket.clone();
        let volumes =
            Volumes::new(move |name| (name == "photos").then(|| client.clone()).ok_or("no route".to_owned()));
        let runtime = Builder::new_current_thread().build().unwrap();
        let world = Self { folder: TempDir::new().unwrap(), bucket, volumes, runtime };
        files.iter().for_each(|name| world.write(name, name));
        world
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(Name::from_text(name).as_path())
    }

    /// `name` is relative to the folder, or an `s3://photos/` address.
    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        if let Some(key) = name.strip_prefix("s3://photos/") {
            let key = object_store::path::Path::parse(key).unwrap();
            self.runtime.block_on(self.bucket.put(&key, content.as_ref().to_vec().into())).unwrap();
        } else {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            fs::write(self.path(name), content).unwrap();
        }
    }

    fn source(&self, images: &str, filter: Filter) -> Result<Source> {
        let path = self.path(images);
        Source::resolve(if images.contains("://") { images.as_ref() } else { path.as_ref() }, filter)
    }

    fn list_with(&self, images: &str, filter: Filter) -> Result<(Vec<Entry>, Skipped)> {
        let source = self.source(images, filter)?;
        self.runtime.block_on(async {
            source.reachable(&self.volumes).await?;
            let (mut listing, mut entries) = (source.list(&self.volumes), Vec::new());
            while let Some(chunk) = listing.next_chunk().await? {
                entries.extend(chunk);
            }
            assert!(entries.is_sorted_by(|a, b| a.name < b.name));
            Ok((entries, listing.skipped()))
        })
    }

    fn list(&self, images: &str) -> Result<Vec<Entry>> {
        Ok(self.list_with(images, Filter::default())?.0)
    }

    fn names(&self, images: &str) -> Vec<String> {
        names(&self.list(images).unwrap())
    }

    fn error(&self, images: &str) -> String {
        self.list(images).unwrap_err().to_string()
    }

    fn read(&self, entry: &Entry) -> Result<String, ReadError> {
        let bytes = self.runtime.block_on(self.volumes.read(entry))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn names(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.name.to_string()).collect()
}

fn fuzz_config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// `file` with a few bytes changed, and sometimes cut.
fn mutated(file: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(b"\0\r\n\"/\\.7".to_vec())];
    let edits = prop::collection::vec((any::<Index>(), byte), 0..8);
    (edits, prop::option::weighted(0.3, any::<Index>())).prop_map(move |(edits, cut)| {
        let mut file = file.clone();
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut file) = byte);
        file.truncate(cut.map_or(file.len(), |cut| cut.index(file.len())));
        file
    })
}

proptest! {
    #![proptest_config(fuzz_config())]

    #[test]
    fn fuzz_names_survive_as_text(bytes in prop::collection::vec(prop::sample::select(b"a%2E9 \n\xc3\xa9\xff".to_vec()), 0..9)) {
        let name = Name(bytes);
        prop_assert_eq!(&Name::from_text(&name.to_text()), &name);
        prop_assert_eq!(name.to_text().as_bytes() == name.0, str::from_utf8(&name.0).is_ok());
    }

    #[test]
    fn fuzz_brace_ranges(pattern in r"(\{[0-9]{0,2}\.\.[0-9]{0,2}\}|[{}./é]|\{0\.\.[0-9]{7,21}\}){0,2}") {
        if let Ok(Some((_, pattern))) = braces::split(&Name(format!("{pattern}.tar").into())) {
            prop_assert!(braces::expand(&pattern).unwrap().iter().all(|name| name.ends_with(".tar")));
        }
    }
}
