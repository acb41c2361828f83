//! The retrieve worker's tasks that find reference images through an image search service.

use serde::{Deserialize, Serialize};
use tagmill_corpus::{Locator, Name, Volume};
use tagmill_flow::{Ref, Stored};

use crate::declare::{stored, task};

/// The most that Openverse gives for one query.
pub const MAX_RESULTS: u32 = 240;

/// A kind of service, and the address that its API starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Provider {
    Openverse(String),
    Searxng(String),
}

/// Where a fetched image came from, and on what terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credit {
    pub link: String,
    /// The page that shows it.
    pub page: Option<String>,
    pub title: Option<String>,
    pub creator: Option<String>,
    pub licence: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hit {
    pub credit: Credit,
    pub tags: Vec<String>,
}

/// Tells apart askings of one question, since the web's answers change: the user's round, and how many
/// earlier runs came back with nothing.
pub type Generation = (u32, u32);

#[derive(Serialize, Deserialize)]
pub struct Search {
    pub provider: Provider,
    pub word: String,
    pub results: u32,
    pub generation: Generation,
}
task!(Search: RETRIEVE, "search", version 1 => Hits);

#[derive(Default, Serialize, Deserialize)]
pub struct Hits {
    /// Best first, each link once.
    pub hits: Vec<Hit>,
    /// What the service says went wrong, although it answered.
    pub trouble: Option<String>,
}

impl Stored for Hits {
    const KIND: &'static str = "hits";
}

#[derive(Serialize, Deserialize)]
pub struct Download {
    pub links: Vec<String>,
    pub allow_private: bool,
    pub generation: Generation,
}
task!(Download: RETRIEVE, "download", version 1 => Downloads);

/// Why a link gave no image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("dead")]
    Dead,
    #[error("on a private address")]
    Private,
    #[error("too large")]
    TooLarge,
    #[error("not an image")]
    NotAnImage,
}

stored!(
    /// A file for each link.
    Downloads(Vec<Result<serde_bytes::ByteBuf, Refusal>>) = "downloads"
);

impl Downloads {
    pub fn locator(downloads: Ref<Self>, slot: usize) -> Locator {
        Locator::file(Volume::Store, Name(format!("{}/{slot}", downloads.id()).into()))
    }

    /// The inverse of [`Self::locator`].
    pub fn located(locator: &Locator) -> Option<(Ref<Self>, usize)> {
        let (id, slot) = str::from_utf8(&locator.path.0).ok()?.split_once('/')?;
        Some((Ref::new(id.parse().ok()?), slot.parse().ok()?))
    }
}
