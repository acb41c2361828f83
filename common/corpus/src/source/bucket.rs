//! Objects on S3, through whatever client [`Volumes`] was given.

use std::ops::Range;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};

use super::{ReadError, Result, SourceError, Volumes};
use crate::{Entry, Locator, Name, Stamp, Version, Volume};

/// A client's time-out covers a whole request, so large objects are read in pieces.
pub(super) const PIECE_BYTES: u64 = 8 << 20;

/// Codes that share the status of a missing or forbidden object, but say nothing about the object.
const NOT_THE_OBJECT: &[&str] =
    &["NoSuchBucket", "InvalidAccessKeyId", "SignatureDoesNotMatch", "RequestTimeTooSkewed", "ExpiredToken"];

impl From<object_store::Error> for ReadError {
    fn from(error: object_store::Error) -> Self {
        let message = error.to_string();
        if let Some(code) = NOT_THE_OBJECT.iter().find(|code| message.contains(&format!("<Code>{code}<"))) {
            // The rest of such an answer echoes the request, session token included.
            return Self::Outage(format!("S3 answered {code}"));
        }
        match error {
            object_store::Error::NotFound { .. } => Self::Missing,
            object_store::Error::Precondition { .. } => Self::Changed,
            object_store::Error::PermissionDenied { .. } => Self::Denied,
            _ => Self::Outage(message),
        }
    }
}

/// The bucket and key of an `s3://` address, or nothing for a plain path. Keys are not percent-decoded.
pub(super) fn parse_address(address: &Name) -> Result<Option<(Volume, Name)>> {
    let text = String::from_utf8_lossy(&address.0);
    let is_scheme =
        |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
        return Ok(None);
    };
    if !scheme.eq_ignore_ascii_case("s3") {
        return Err(SourceError::invalid(
            format!("{scheme}://"),
            "only paths and s3:// addresses can be read",
        ));
    }
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
    {
        return Err(SourceError::invalid("s3://", "an address has the form s3://bucket/prefix"));
    }
    let key = Path::parse(key).map_err(|error| SourceError::invalid(address, error))?;
    Ok(Some((Volume::S3 { bucket: bucket.to_owned() }, Name(key.as_ref().into()))))
}

/// `Path::from` would percent-encode `#` and `%`, and so name another object.
fn path(key: &Name) -> Result<Path, ReadError> {
    str::from_utf8(&key.0).ok().and_then(|key| Path::parse(key).ok()).ok_or(ReadError::Missing)
}

pub(super) fn version(meta: &ObjectMeta) -> Version {
    let stamp = match &meta.e_tag {
        Some(tag) => Stamp::ETag(tag.clone()),
        None => Stamp::Modified { seconds: meta.last_modified.timestamp(), nanos: 0 },
    };
    Version { size: meta.size, stamp }
}

pub(super) async fn stat(volumes: &Volumes, file: &Locator) -> Result<Version, ReadError> {
    Ok(version(&volumes.client(&file.volume)?.head(&path(&file.path)?).await?))
}

pub(super) fn list(
    volumes: &Volumes,
    prefix: &Locator,
) -> Result<BoxStream<'static, object_store::Result<ObjectMeta>>, ReadError> {
    Ok(volumes.client(&prefix.volume)?.list(Some(&path(&prefix.path)?)))
}

/// A prefix exists if it is a whole bucket, has objects under it, or is itself an object.
pub(super) async fn prefix_exists(volumes: &Volumes, prefix: &Locator) -> Result<(), ReadError> {
    if list(volumes, prefix)?.next().await.transpose()?.is_none() && !prefix.path.0.is_empty() {
        stat(volumes, prefix).await?;
    }
    Ok(())
}

pub(super) async fn read(volumes: &Volumes, entry: &Entry, range: Range<u64>) -> Result<Bytes, ReadError> {
    if range.end - range.start <= PIECE_BYTES {
        return read_piece(volumes, entry, range).await;
    }
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    for start in range.clone().step_by(PIECE_BYTES as usize) {
        bytes
            .extend_from_slice(&read_piece(volumes, entry, start..range.end.min(start + PIECE_BYTES)).await?);
    }
    Ok(bytes.into())
}

async fn read_piece(volumes: &Volumes, entry: &Entry, range: Range<u64>) -> Result<Bytes, ReadError> {
    let if_match = match &entry.version.stamp {
        Stamp::ETag(tag) => Some(tag.clone()),
        Stamp::Modified { .. } => None,
    };
    // S3 refuses an empty range.
    let head = range.is_empty();
    let options = GetOptions { if_match, head, range: (!head).then(|| range.into()), ..Default::default() };
    let response =
        volumes.client(&entry.locator.volume)?.get_opts(&path(&entry.locator.path)?, options).await?;
    // Not every server honours If-Match.
    if !entry.is_still(&version(&response.meta)) {
        return Err(ReadError::Changed);
    }
    Ok(if head { Bytes::new() } else { response.bytes().await? })
}
