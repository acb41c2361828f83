//! The one codec of everything that is stored.
//!
//! ```text
//! "TGML" | format u16 | kind, 26 bytes | links u32 | body length u64 | body hash | link ids | header hash | body
//! ```
//!
//! Integers are little-endian and the body is bincode. The links are the [`Ref`](crate::Ref)s in the body,
//! so `gc` and model export follow them without knowing any type. The header hash is the content id.

use std::cell::RefCell;
use std::collections::BTreeSet;

use bytes::{Buf, BufMut, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Id, Result};

pub const MAX_BYTES: usize = 1 << 30;
const MAGIC: &[u8] = b"TGML";
const KIND_BYTES: usize = 26;
pub(crate) const FIXED_BYTES: usize = MAGIC.len() + 2 + KIND_BYTES + 4 + 8 + Id::LEN;

pub trait Stored: Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: &'static str;
    /// Raised, with a migration, when old bytes would no longer decode.
    const FORMAT: u16 = 1;
    /// About how many times larger it is in memory than stored, for the cache's budget.
    const EXPANSION: usize = 1;
}

pub struct Encoded {
    pub id: Id,
    pub bytes: Bytes,
}

impl Encoded {
    /// An object of any kind, if both its hashes hold.
    pub fn verify(bytes: Bytes) -> Option<Self> {
        Some(Self { id: verify(&bytes)?.0.hash, bytes })
    }
}

thread_local! {
    /// Collects the refs of the value being encoded, so that no type can forget to declare one.
    static LINKS: RefCell<Option<BTreeSet<Id>>> = const { RefCell::new(None) };
}

pub(crate) fn note_link(id: Id) {
    LINKS.with_borrow_mut(|links| links.as_mut().map(|links| links.insert(id)));
}

fn config() -> impl bincode::config::Config {
    bincode::config::standard().with_limit::<MAX_BYTES>()
}

pub(crate) fn to_body(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, config()).expect("stored types have known lengths")
}

pub(crate) fn from_body<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    let (value, used) = bincode::serde::decode_from_slice(body, config()).ok()?;
    (used == body.len()).then_some(value)
}

/// Hashes any value, for naming things after their settings.
pub fn digest(value: &impl Serialize) -> Id {
    Id::of(&to_body(value))
}

fn padded_kind<T: Stored>() -> [u8; KIND_BYTES] {
    const { assert!(T::KIND.len() <= KIND_BYTES) };
    std::array::from_fn(|i| T::KIND.as_bytes().get(i).copied().unwrap_or(0))
}

pub fn encode<T: Stored>(value: &T) -> Result<Encoded> {
    LINKS.set(Some(BTreeSet::new()));
    let body = to_body(value);
    let links = LINKS.take().unwrap_or_default();

    let size = FIXED_BYTES + (links.len() + 1) * Id::LEN + body.len();
    if size > MAX_BYTES {
        return Err(Error::Permanent(format!("a {} of {size} bytes is past the limit of 1 GiB", T::KIND)));
    }
    let mut bytes = Vec::with_capacity(size);
    bytes.put_slice(MAGIC);
    bytes.put_u16_le(T::FORMAT);
    bytes.put_slice(&padded_kind::<T>());
    bytes.put_u32_le(links.len() as u32);
    bytes.put_u64_le(body.len() as u64);
    bytes.put_slice(&Id::of(&body).0);
    links.iter().for_each(|link| bytes.put_slice(&link.0));
    let id = Id::of(&bytes);
    bytes.put_slice(&id.0);
    bytes.put_slice(&body);
    Ok(Encoded { id, bytes: bytes.into() })
}

pub fn decode<T: Stored>(key: &str, bytes: &[u8]) -> Result<T> {
    let damaged = || Error::Damaged { key: key.to_owned() };
    let (header, body) =
        verify(bytes).filter(|(header, _)| header.kind == padded_kind::<T>()).ok_or_else(damaged)?;
    if header.format > T::FORMAT {
        return Err(Error::Newer(key.to_owned()));
    }
    // The checksums hold, so a body that does not decode has a case that was added later.
    from_body(body).ok_or_else(|| Error::Newer(key.to_owned()))
}

/// Checks both hashes, and splits the header from the body.
fn verify(bytes: &[u8]) -> Option<(Header, &[u8])> {
    let header = Header::parse(bytes)?;
    let body = &bytes[Header::size(bytes)?..];
    (body.len() as u64 == header.body_bytes && Id::of(body) == header.body_hash).then_some((header, body))
}

pub(crate) struct Header {
    pub links: Vec<Id>,
    hash: Id,
    format: u16,
    kind: [u8; KIND_BYTES],
    body_bytes: u64,
    body_hash: Id,
}

impl Header {
    /// The whole header's length, given at least its fixed part.
    pub(crate) fn size(bytes: &[u8]) -> Option<usize> {
        let links = bytes.get(MAGIC.len() + 2 + KIND_BYTES..)?.try_get_u32_le().ok()?;
        Some(FIXED_BYTES + (links as usize + 1) * Id::LEN)
    }

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let (hashed, hash) = bytes.get(..Self::size(bytes)?)?.split_last_chunk()?;
        let mut rest = hashed.strip_prefix(MAGIC).filter(|_| Id::of(hashed) == Id(*hash))?;
        let format = rest.get_u16_le();
        let (kind, mut rest) = rest.split_first_chunk()?;
        rest.get_u32_le();
        let body_bytes = rest.get_u64_le();
        let mut ids = rest.as_chunks().0.iter().copied().map(Id);
        Some(Self {
            hash: Id(*hash),
            format,
            kind: *kind,
            body_bytes,
            body_hash: ids.next()?,
            links: ids.collect(),
        })
    }
}
