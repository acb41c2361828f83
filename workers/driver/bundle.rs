//! A model in one file: a label, then every object that the model refers to, each after its length.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tagmill_flow::gc::Reach;
use tagmill_flow::object::{self, Encoded};
use tagmill_flow::{Error, Ref, Scheduler, Store, Stored, keys};
use tagmill_schema::model::Model;

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub model: Ref<Model>,
}

impl Stored for Label {
    const KIND: &'static str = "model-bundle";
}

/// The ids of a model and all its parts, every one of which is in the store.
pub async fn parts(store: &Store, model: Ref<Model>) -> Result<Reach> {
    let mut reach = Reach::default();
    reach.extend(store, vec![model.id()]).await?;
    match reach.absent.first() {
        Some(&id) => Err(Error::Damaged { key: keys::object(id) }.into()),
        None => Ok(reach),
    }
}

/// Writes the file whole or not at all, and returns its size.
pub async fn export(store: &Store, label: &Label, path: &Path) -> Result<u64> {
    if path.metadata().is_ok_and(|existing| existing.len() > 0) && Bundle::open(path).is_err() {
        bail!("{} exists and is not a model; choose another name", path.display());
    }
    let cannot_write = || format!("cannot write {}", path.display());
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).with_context(cannot_write)?;
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut file =
        tempfile::Builder::new().permissions(readable).tempfile_in(folder).with_context(cannot_write)?;
    let mut append = |bytes: &[u8]| {
        file.write_all(&(bytes.len() as u64).to_le_bytes())
            .and_then(|()| file.write_all(bytes))
            .with_context(cannot_write)
    };
    append(&object::encode(label)?.bytes)?;
    for id in parts(store, label.model).await?.stored {
        let key = keys::object(id);
        let part = store.read(&key).await?.and_then(Encoded::verify).filter(|part| part.id == id);
        append(&part.ok_or(Error::Damaged { key })?.bytes)?;
    }
    file.as_file().sync_all().with_context(cannot_write)?;
    Ok(file.persist(path).with_context(cannot_write)?.metadata()?.len())
}

pub struct Bundle {
    pub label: Label,
    file: BufReader<File>,
}

impl Bundle {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file =
            BufReader::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?);
        let label = next_object(&mut file)
            .ok()
            .flatten()
            .with_context(|| format!("{} is not a file from `tagmill model export`", path.display()))?;
        let label = object::decode(&path.display().to_string(), &label.bytes)?;
        Ok(Self { label, file })
    }

    /// Each part is stored under the hash of its own bytes, so no file can replace anything else.
    pub async fn import(mut self, scheduler: &Scheduler) -> Result<Ref<Model>> {
        while let Some(part) = next_object(&mut self.file)? {
            let key = keys::object(part.id);
            if scheduler.store().read(&key).await?.is_some_and(|stored| stored != part.bytes) {
                scheduler.mark_damaged(&key).await?;
            }
            scheduler.put_encoded(part).await?;
        }
        ensure!(
            parts(scheduler.store(), self.label.model).await.is_ok(),
            "the file is cut short; copy it again"
        );
        scheduler.get(self.label.model).await?;
        Ok(self.label.model)
    }
}

fn next_object(file: &mut impl Read) -> Result<Option<Encoded>> {
    let mut read = |length: u64| {
        let mut bytes = Vec::new();
        file.by_ref().take(length).read_to_end(&mut bytes).map(|_| bytes)
    };
    let Ok(length) = read(8)?.try_into().map(u64::from_le_bytes) else { return Ok(None) };
    let bytes = if length <= object::MAX_BYTES as u64 { read(length)? } else { Vec::new() };
    Encoded::verify(bytes.into()).map(Some).context("the file is damaged or cut short; copy it again")
}
