//! What an image is called, where it is, and which version of it was seen.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A `/`-separated path as raw bytes, since file names need not be UTF-8. Names sort bytewise.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(#[serde(with = "serde_bytes")] pub Vec<u8>);

/// Opens the text of a name that is not UTF-8. No listed name starts so: none has an empty component.
const ESCAPED: &str = ".//";

impl Name {
    pub fn from_path(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().as_os_str().as_bytes().to_vec())
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The name as outputs spell it. UTF-8 stays exactly as it is. Any other name gets the prefix `.//`,
    /// and its invalid bytes and percent signs become `%XX`: Latin-1 `café.jpg` is `.//caf%E9.jpg`.
    pub fn to_text(&self) -> Cow<'_, str> {
        if let Ok(text) = str::from_utf8(&self.0) {
            return text.into();
        }
        let mut text = ESCAPED.to_owned();
        for chunk in self.0.utf8_chunks() {
            text += &chunk.valid().replace('%', "%25");
            text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
        }
        text.into()
    }

    /// The inverse of [`Name::to_text`]. Text that it could not have escaped is taken literally.
    pub fn from_text(text: &str) -> Self {
        text.strip_prefix(ESCAPED)
            .map(|escaped| Self(percent_encoding::percent_decode_str(escaped).collect()))
            .filter(|name| name.to_text() == text)
            .unwrap_or_else(|| Self(text.into()))
    }

    /// `self/child`, or `child` alone under an empty name.
    pub fn join(&self, child: &[u8]) -> Self {
        let separator: &[u8] = if self.0.is_empty() || self.0.ends_with(b"/") { b"" } else { b"/" };
        Self([&self.0, separator, child].concat())
    }

    /// What precedes the last component, and that component.
    pub fn split_last(&self) -> (&[u8], &[u8]) {
        match self.0.iter().rposition(|&byte| byte == b'/') {
            Some(slash) => (&self.0[..slash.max(1)], &self.0[slash + 1..]),
            None => (&[], &self.0),
        }
    }

    /// The components, without empty ones and `.`.
    pub fn components(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b"."))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_text().fmt(f)
    }
}

/// The file system or bucket that holds a source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Volume {
    Local,
    S3 {
        bucket: String,
    },
    /// An image that tagmill downloaded into its own store. No source lists it.
    Store,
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
    /// A whole file or object.
    pub fn file(volume: Volume, path: Name) -> Self {
        Self { volume, path, member: None }
    }

    /// Identifies the image within its volume, whichever source listed it.
    pub fn key(&self) -> Name {
        match &self.member {
            Some(member) => Name([&self.path.0[..], &member.name.0].join(&b'/')),
            None => self.path.clone(),
        }
    }
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.volume {
            Volume::Local | Volume::Store => self.key().fmt(f),
            Volume::S3 { bucket } => write!(f, "s3://{bucket}/{}", self.key()),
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
