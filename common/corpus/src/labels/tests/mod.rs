mod files;
mod folders;
mod fuzz;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::memory::InMemory;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{Options, Reference, Result};
use crate::TextSource;
use crate::source::Volumes;

/// A folder and a bucket to put fixtures in.
pub(crate) struct Scene {
    folder: tempfile::TempDir,
    pub bucket: Arc<InMemory>,
    pub volumes: Volumes,
}

impl Scene {
    pub fn with(images: &[&str]) -> Self {
        let bucket = Arc::new(InMemory::new());
        let client = bucket.clone();
        let scene = Self {
            folder: tempfile::tempdir().unwrap(),
            bucket,
            volumes: Volumes::new(move |_| Ok(client.clone())),
        };
        images.iter().for_each(|image| scene.put(image, b"\xff\xd8\xff\xd9"));
        scene
    }

    pub fn path(&self, name: &str) -> PathBuf {
        if name.starts_with("s3:") {
            name.into()
        } else {
            self.folder.path().canonicalize().unwrap().join(name)
        }
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let items = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = items.map(|item| item.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub async fn read(&self, labels: &str, images: Option<&str>, options: &Options) -> Result<Reference> {
        let images = images.map(|images| self.path(images));
        super::read(
            self.path(labels).as_os_str(),
            images.as_ref().map(|it| it.as_os_str()),
            options,
            &self.volumes,
        )
        .await
    }

    /// What is learned from `labels`, or why nothing is.
    pub async fn learned(&self, labels: &str) -> String {
        brief(self.read(labels, None, &Options::default()).await)
    }
}

/// `a.jpg: sky, "A caption", query*3, -rejected; b.jpg: ...`
fn brief(reference: Result<Reference>) -> String {
    let label = |label: &crate::Label| match label.source {
        _ if label.rejected => format!("-{}", label.text),
        TextSource::Tag => label.text.clone(),
        TextSource::Caption => format!("\"{}\"", label.text),
        TextSource::Click => format!("{}*{}", label.text, label.weight),
    };
    let image = |(entry, labels): (&crate::Entry, Vec<_>)| {
        format!("{}: {}", entry.name, labels.iter().map(label).collect::<Vec<_>>().join(", "))
    };
    reference.map_or_else(|error| error.to_string(), |it| it.iter().map(image).collect::<Vec<_>>().join("; "))
}

/// Seeded. `PROPTEST_CASES` raises the number of cases.
pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// One of `seeds` with bytes changed, cut and repeated, and with `tokens` put in.
pub(crate) fn mutations(
    seeds: Vec<Vec<u8>>,
    tokens: &'static [&'static [u8]],
) -> impl Strategy<Value = Vec<u8>> {
    let edit = (0..6_u8, any::<Index>(), 0..24_usize, any::<u8>(), select(tokens));
    (select(seeds), prop::collection::vec(edit, 0..5)).prop_map(|(mut bytes, edits)| {
        for (kind, at, length, byte, token) in edits {
            let start = at.index(bytes.len() + 1);
            let span = start..bytes.len().min(start + length);
            let (span, with) = match kind {
                0 => (start..span.end.min(start + 1), vec![byte]),
                1 => (span, Vec::new()),
                2 => (start..start, bytes[span].to_vec()),
                3 => (start..bytes.len().min(start + token.len()), token.to_vec()),
                _ => (start..start, token.to_vec()),
            };
            bytes.splice(span, with);
        }
        bytes
    })
}
