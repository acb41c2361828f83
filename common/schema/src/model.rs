//! A model, and the parts that it refers to.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use tagmill_corpus::Name;
use tagmill_flow::{Ref, Stored};
use tagmill_learn as learn;
use tagmill_learn::crm::{Beam, Kernel, Smoothing};
pub use tagmill_learn::decision::Choice;
use tagmill_learn::decision::Decision;

use crate::copies::CopyShard;
use crate::declare::stored;
use crate::features::FeatureSettings;
use crate::search::Credit;
use crate::space::{Space, Standardiser};

#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    pub reference_features: FeatureSettings,
    pub corpus_features: FeatureSettings,
    pub vocabulary: Vocabulary,
    pub tagger: Tagger,
    pub summary: Summary,
    /// What the reference images are called.
    pub pictures: Vec<Shard<Pictures>>,
}

impl Stored for Model {
    const KIND: &'static str = "model";
}

impl Model {
    pub fn word(&self, word: u32) -> &str {
        &self.vocabulary.words[word as usize]
    }

    /// The words that `word` implies, broadest first.
    pub fn parents(&self, word: u32) -> Vec<String> {
        self.vocabulary.parents[word as usize].iter().map(|&parent| self.word(parent).to_owned()).collect()
    }
}

/// What people are told about a model, as headings and values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary(pub Vec<(String, String)>);

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.iter().map(|(heading, _)| heading.len()).max().unwrap_or(0);
        // An imported model's text must not drive a terminal.
        let line = |(heading, value): &(String, String)| {
            format!("  {heading:width$}  {value}").replace(char::is_control, " ")
        };
        f.write_str(&self.0.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}

stored!(
    /// For each selected image, its words with their scores, best first.
    Tags(Vec<Vec<(u32, f32)>>) = "tags"
);

#[derive(Clone, Serialize, Deserialize)]
pub struct Picture {
    pub name: Name,
    /// Only for one that image search found.
    pub credit: Option<Credit>,
}

stored!(Pictures(Vec<Picture>) = "pictures");

/// Tags name words by their position here.
#[derive(Clone, Serialize, Deserialize)]
pub struct Vocabulary {
    pub words: Vec<String>,
    /// For each word, the words that it implies, broadest first.
    pub parents: Vec<Vec<u32>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Tagger {
    ZeroShot(Ref<ZeroShot>),
    Trained(Ref<Trained>),
}

/// Tags from a word list alone.
#[derive(Serialize, Deserialize)]
pub struct ZeroShot {
    pub list: learn::zero_shot::WordList,
    /// A row for each of the list's prompts.
    pub prompts: learn::Prompts,
}

impl Stored for ZeroShot {
    const KIND: &'static str = "zero-shot";
}

/// Tags from a reference, whose images are numbered in the order of their content hashes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trained {
    /// PAMIR's.
    pub space: Ref<Space>,
    /// Only CRM does without initial words.
    pub weights: Option<Ref<Weights>>,
    pub prompts: Option<Ref<Prompts>>,
    pub counts: Ref<WordCounts>,
    pub texts: Vec<Shard<Texts>>,
    /// Present if an index searches only the images retrieved for the initial words.
    pub text_index: Option<Ref<TextIndex>>,
    pub indexes: Vec<Index>,
    pub listed: Option<Listed>,
    pub decision: Decision,
}

impl Stored for Trained {
    const KIND: &'static str = "trained";
}

/// The words with no example that are scored as they would be with no labels.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listed {
    pub tagger: Ref<ZeroShot>,
    /// Each one's place in the tagger's list.
    pub words: BTreeMap<u32, usize>,
}

/// What a `T` holds about consecutive reference images.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Shard<T> {
    /// The number of the first.
    pub first: u32,
    pub part: Ref<T>,
}

// Deriving these would demand them of `T`.
impl<T> Copy for Shard<T> {}

impl<T> Clone for Shard<T> {
    fn clone(&self) -> Self {
        *self
    }
}

/// A way to find an image's neighbours. Each has its own match task, and gives refine its own signals.
#[derive(Clone, Serialize, Deserialize)]
pub enum Index {
    Cosine(CosineIndex),
    Crm(CrmIndex),
    Copies(Vec<Shard<CopyShard>>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CosineIndex {
    pub space: Ref<Space>,
    pub shards: Vec<Shard<CosineShard>>,
    pub retrieved_only: bool,
    /// Whether the neighbours vote, expand and re-rank. Only one index's do.
    pub votes: bool,
    /// The reference's vectors, for kernel ridge. Empty for none.
    pub vectors: Vec<Shard<Vectors>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CrmIndex {
    pub standardiser: Ref<Standardiser>,
    pub shards: Vec<Shard<CrmShard>>,
    pub retrieved_only: bool,
    pub kernel: Kernel,
    pub smoothing: Smoothing,
    pub beam: Option<Beam>,
}

stored!(Weights(learn::pamir::Weights) = "weights");
stored!(
    /// A row for each word. They match an image's first embedding.
    Prompts(learn::Prompts) = "prompts"
);
stored!(WordCounts(learn::WordCounts) = "word-counts");
stored!(Texts(learn::Texts) = "texts");
stored!(TextIndex(learn::TextIndex) = "text-index");
stored!(Vectors(learn::Vectors) = "vectors");
stored!(CosineShard(learn::neighbours::CosineShard) = "cosine-shard");
stored!(CrmShard(learn::crm::RegionCodes) = "crm-shard");
