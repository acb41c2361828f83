//! What an image is called, where it is, and which version of it was seen.

use serde::{Deserialize, Serialize};

/// A `/`-separated path as raw bytes, since file names need not be UTF-8. Names sort bytewise.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}

/// The file system or bucket that holds a source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Volume {
    Local,
    S3 { bucket: String },
}

/// A file inside a tar shard, read in place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    pub name: Name,
    pub offset: u64,
}

/// Where any worker finds an image's bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Locator {
    pub volume: Volume,
    /// An absolute path, or a key in the bucket.
    pub path: Name,
    pub member: Option<Member>,
}

impl Locator {
    /// Identifies the image within its volume, whichever source listed it.
    pub fn key(&self) -> Name {
        match &self.member {
            Some(member) => Name([&self.path.0[..], &member.name.0].join(&b'/')),
            None => self.path.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stamp {
    Modified { seconds: i64, nanos: u32 },
    ETag(String),
}

/// Changes whenever the image's bytes may have. A tar member has its own size and its shard's stamp.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    pub size: u64,
    pub stamp: Stamp,
}

/// One listed image.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Entry {
    /// What outputs call it: relative to the source.
    pub name: Name,
    pub locator: Locator,
    pub version: Version,
}
