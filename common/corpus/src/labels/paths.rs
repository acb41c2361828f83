//! Paths as label files spell them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Result, bail};
use crate::source::{Kind, SkipKind, kind};
use crate::{Locator, Name, Volume, words};

/// The bucket and key of an `s3://` address.
pub(crate) fn on_s3(address: &[u8]) -> Option<Locator> {
    let rest = str::from_utf8(address.strip_prefix(b"s3://")?).ok()?;
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    Some(Locator::file(Volume::S3 { bucket: bucket.into() }, Name(key.trim_end_matches('/').into())))
}

/// An argument as a locator. A link to a file keeps its own folder, which is where its images are.
pub(super) fn address(given: &OsStr) -> Result<Locator> {
    if let Some(object) = on_s3(given.as_bytes()) {
        return Ok(object);
    }
    let path = std::path::absolute(given)?;
    if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        bail!("it is neither a file nor a folder; save it to a file first");
    }
    let real = match (path.parent().map(Path::canonicalize), path.file_name()) {
        _ if path.is_dir() => path.canonicalize()?,
        (Some(Ok(folder)), Some(name)) => folder.join(name),
        _ => path,
    };
    Ok(Locator::file(Volume::Local, Name::from_path(real)))
}

pub(crate) fn parent(path: &Name) -> Name {
    Name(path.split_last().0.to_vec())
}

/// A path without the extension of its last component.
pub(crate) fn stem(path: &[u8]) -> &[u8] {
    match path.iter().rposition(|&byte| byte == b'.' || byte == b'/') {
        Some(dot) if path[dot] == b'.' && dot > 0 && path[dot - 1] != b'/' => &path[..dot],
        _ => path,
    }
}

/// Flickr's caption files number an image's rows: `a.jpg#0`.
fn unnumbered(text: &str) -> &str {
    text.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('#').unwrap_or(text)
}

pub(super) fn is_image_name(text: &str) -> bool {
    let text = unnumbered(text.trim()).as_bytes();
    let extension = &text[stem(text).len()..];
    (4..=5).contains(&extension.len())
        && matches!(kind::by_name(&Name(extension.to_vec())), Kind::Image | Kind::Skipped(SkipKind::Raw))
}

pub(super) fn has_extension(text: &str) -> bool {
    let extension = &text.as_bytes()[stem(text.as_bytes()).len()..];
    (4..=5).contains(&extension.len()) && extension[1..].iter().all(u8::is_ascii_alphanumeric)
}

/// The path that a cell names.
pub(super) fn from_cell(cell: &[u8]) -> Name {
    let Ok(text) = str::from_utf8(cell) else { return Name(cell.to_vec()) };
    let decoded = |rest: &str| percent_encoding::percent_decode_str(rest).collect::<Vec<_>>();
    let name = if let Some(rest) = text.strip_prefix("/data/local-files/?d=") {
        Name(b"/".to_vec()).join(&decoded(rest))
    } else if let Some(rest) = text.strip_prefix("file://") {
        Name(decoded(rest))
    } else if unnumbered(text).len() < text.len() && is_image_name(text) {
        Name::from_text(unnumbered(text))
    } else {
        Name::from_text(text)
    };
    if name.0.starts_with(b"s3://") { name } else { tidy(name) }
}

fn tidy(name: Name) -> Name {
    if !name.0.starts_with(b"./") && !name.0.windows(2).any(|pair| pair == b"//" || pair == b"/.") {
        return name;
    }
    let root = Name(if name.0.starts_with(b"/") { b"/".to_vec() } else { Vec::new() });
    name.components().fold(root, |path, component| path.join(component))
}

/// With Windows' separators made ours.
pub(super) fn portable(name: &Name) -> Name {
    tidy(Name(name.0.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()))
}

pub(super) fn is_absolute(name: &Name) -> bool {
    matches!(name.0[..], [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}

/// Equal for the names that Windows or macOS would take for one file.
pub(crate) fn fold(name: &[u8]) -> Vec<u8> {
    match str::from_utf8(name) {
        Ok(text) if !text.is_ascii() => words::key(text).into_bytes(),
        _ => name.trim_ascii().to_ascii_lowercase(),
    }
}

/// `name` under `root`, which has no links in it, so that a leading `..` can be resolved.
pub(super) fn under(root: &Locator, name: &Name) -> Locator {
    if let Some(object) = on_s3(&name.0) {
        return object;
    }
    if name.0.starts_with(b"/") && root.volume == Volume::Local {
        return Locator::file(Volume::Local, name.clone());
    }
    let (mut folder, mut rest) = (root.path.clone(), &name.0[..]);
    while let Some(below) = rest.strip_prefix(b"../") {
        (folder, rest) = (parent(&folder), below);
    }
    Locator::file(root.volume.clone(), folder.join(rest))
}
