//! Encoders in the store: each is converted once, after which nothing needs the hub.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use tagmill_corpus::Name;
use tagmill_flow::object::{self, Encoded};
use tagmill_flow::{Log, Ref, Store, Stored};
use tagmill_schema::extract::{EmbedTexts, TextEmbeddings};
use tagmill_schema::features::{FeatureKind, FeatureSettings, ImageTower, TextTower};
use tagmill_vision::encoder::{Checkpoint, Precision};

use crate::hub::Repository;
use crate::runs::Run;
use crate::table::chunks;

pub const FOLDER: &str = "encoders";
pub const SIGLIP: &str = "google/siglip-base-patch16-224";
pub const DINOV2: &str = "facebook/dinov2-small";
/// Raised when a checkpoint would convert to other weights.
const CONVERSION: u32 = 1;
const WEIGHTS: &str = "model.safetensors";
const TEXTS_PER_TASK: usize = 64;

/// A hub name or a folder.
pub enum Origin {
    Hub(String, Repository),
    Folder(PathBuf),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TextSide {
    pub tower: Ref<TextTower>,
    pub logit_scale: f32,
    pub logit_bias: f32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Encoder {
    pub image: Ref<ImageTower>,
    /// `None` if it cannot read words.
    pub text: Option<TextSide>,
    /// Keeps the words that it has embedded from `gc`.
    embedded: BTreeSet<Ref<TextEmbeddings>>,
    folder: String,
}

impl Stored for Encoder {
    const KIND: &'static str = "encoder";
}

impl Origin {
    pub fn parse(name: &str) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self::Folder(fs::canonicalize(name)?));
        }
        let repository = Repository::new(name).with_context(|| {
            format!("the encoder {name:?} is neither a folder nor a hub name such as {SIGLIP}")
        })?;
        Ok(Self::Hub(name.to_owned(), repository))
    }

    /// Where in the store its record is.
    fn folder(&self) -> Result<String> {
        let id = match self {
            Self::Hub(name, _) => object::digest(&(CONVERSION, name)),
            Self::Folder(folder) => {
                let path = folder.join(WEIGHTS);
                let weights =
                    fs::metadata(&path).with_context(|| format!("cannot read {}", path.display()))?;
                object::digest(&(CONVERSION, Name::from_path(folder), weights.len(), weights.modified()?))
            }
        };
        Ok(format!("{FOLDER}/{id}"))
    }

    async fn file(&self, run: &Run, file: &str) -> Result<PathBuf> {
        match self {
            Self::Hub(_, repository) => repository.file(run, file).await,
            Self::Folder(folder) => Ok(folder.join(file)),
        }
    }

    async fn read(&self, run: &Run, file: &str) -> Result<Vec<u8>> {
        let path = self.file(run, file).await?;
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// The encoder, if the store has it.
    pub async fn stored(&self, store: &Store) -> Result<Option<Encoder>> {
        Ok(Log::new(store, self.folder()?).tolerant().latest().await?)
    }

    pub async fn load(&self, run: &Run) -> Result<Encoder> {
        if let Some(encoder) = self.stored(run.store()).await? {
            let towers = || [encoder.image.id()].into_iter().chain(encoder.text.map(|text| text.tower.id()));
            run.scheduler.pin(towers()).await?;
            if !towers().any(|id| run.scheduler.is_damaged(id)) {
                return Ok(encoder);
            }
        }
        let encoder = self.convert(run).await?;
        Log::new(run.store(), self.folder()?).push(&encoder).await?;
        Ok(encoder)
    }

    async fn convert(&self, run: &Run) -> Result<Encoder> {
        let files = Files {
            config: self.read(run, "config.json").await?,
            preprocessor: self.read(run, "preprocessor_config.json").await?,
            weights: self.file(run, WEIGHTS).await?,
        };
        run.begin("Preparing the encoder", None);
        let (image, has_text) = files
            .convert(|checkpoint| {
                Ok((
                    object::encode(&ImageTower(checkpoint.image_tower(Precision::Int8)?))?,
                    checkpoint.has_text_tower(),
                ))
            })
            .await?;
        let mut encoder = Encoder {
            image: put(run, image).await?,
            text: None,
            embedded: BTreeSet::new(),
            folder: self.folder()?,
        };
        if has_text {
            let tokenizer = self.read(run, "tokenizer.json").await?;
            run.begin("Preparing the encoder", None);
            let text_tower = move |checkpoint: &Checkpoint| {
                let weights =
                    checkpoint.text_tower(&tokenizer, Precision::Int8)?.context("it has no text tower")?;
                Ok((weights.logit_scale, weights.logit_bias, object::encode(&TextTower(weights))?))
            };
            let (logit_scale, logit_bias, tower) = files.convert(text_tower).await?;
            encoder.text = Some(TextSide { tower: put(run, tower).await?, logit_scale, logit_bias });
        }
        Ok(encoder)
    }
}

#[derive(Clone)]
struct Files {
    config: Vec<u8>,
    preprocessor: Vec<u8>,
    weights: PathBuf,
}

impl Files {
    /// Maps the weights for this conversion alone, so that one tower's pages are resident at a time.
    async fn convert<T: Send + 'static>(
        &self,
        tower: impl FnOnce(&Checkpoint) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { config, preprocessor, weights } = self.clone();
        let convert = move || {
            // SAFETY: the map is only read, and neither the hub's cache nor we change a file in place.
            let mapped = unsafe { memmap2::Mmap::map(&File::open(&weights)?) }?;
            tower(&Checkpoint::new(&config, &preprocessor, &mapped)?)
        };
        tokio::task::spawn_blocking(convert)
            .await?
            .with_context(|| format!("cannot use {}", self.weights.display()))
    }
}

async fn put<T>(run: &Run, encoded: Encoded) -> Result<Ref<T>> {
    let stored = Ref::new(encoded.id);
    run.scheduler.put_encoded(encoded).await?;
    Ok(stored)
}

impl Encoder {
    /// Its embedding alone, which is all that tagging from a word list needs.
    pub fn features(&self) -> FeatureSettings {
        FeatureSettings { kinds: vec![FeatureKind::Embedding { encoder: self.image }] }
    }

    /// A unit vector for each text.
    pub async fn embed(&self, run: &Run, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let Some(TextSide { tower, .. }) = self.text else {
            bail!("this encoder cannot read words, so it needs labels: train a model with it first");
        };
        run.begin("Embedding words", Some(texts.len() as u64));
        let named = texts.iter().map(|text| (Name(text.as_bytes().to_vec()), text.clone()));
        let tasks = chunks(named, TEXTS_PER_TASK, |(name, _)| name).into_iter().map(|chunk| async move {
            let texts: Vec<String> = chunk.into_iter().map(|(_, text)| text).collect();
            let output = run.scheduler.run(EmbedTexts { encoder: tower, texts }).await?;
            let embeddings = run.scheduler.get(output).await?;
            run.advance(embeddings.0.len() as u64);
            anyhow::Ok((output, embeddings))
        });
        let done = try_join_all(tasks).await?;
        let keep = |encoder: Option<Self>| {
            let mut encoder = encoder?;
            let added = done.iter().filter(|(output, _)| encoder.embedded.insert(*output)).count();
            (added > 0).then_some(encoder)
        };
        Log::new(run.store(), self.folder.clone()).tolerant().update(keep).await?;
        Ok(done
            .iter()
            .flat_map(|(_, embeddings)| &embeddings.0)
            .map(|embedding| embedding.to_vec())
            .collect())
    }
}
