//! What a name alone says about a file.

use serde::{Deserialize, Serialize};

use crate::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum SkipKind {
    Raw,
    Video,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Named as an image, so it has failed if it cannot be decoded.
    Image,
    Skipped(SkipKind),
    /// Only its content can tell.
    Unknown,
}

/// How many files were not images, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub raw: u64,
    pub video: u64,
    pub other: u64,
}

impl Skipped {
    pub fn count(&mut self, kind: SkipKind) {
        match kind {
            SkipKind::Raw => self.raw += 1,
            SkipKind::Video => self.video += 1,
            SkipKind::Other => self.other += 1,
        }
    }

    pub fn total(&self) -> u64 {
        self.raw + self.video + self.other
    }
}

// Formats that cannot be decoded (JPEG XL, JPEG 2000) are here too, so that their files fail by name.
const IMAGES: &[&str] = &[
    "jpg", "jpeg", "png", "webp", "heic", "heif", "hif", "avif", "tif", "tiff", "gif", "bmp", "jpe", "jfif",
    "mpo", "apng", "dib", "jxl", "jp2", "j2k",
];
const RAWS: &[&str] = &[
    "3fr", "ari", "arw", "cr2", "cr3", "crw", "dcr", "dng", "erf", "fff", "gpr", "iiq", "k25", "kdc", "mef",
    "mos", "mrw", "nef", "nrw", "orf", "ori", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srf", "srw", "x3f",
];
const VIDEOS: &[&str] = &[
    "3g2", "3gp", "avi", "flv", "insv", "lrv", "m2t", "m2ts", "m4v", "mkv", "mod", "mov", "mp4", "mpeg",
    "mpg", "mts", "mxf", "ogv", "vob", "webm", "wmv",
];
const OTHERS: &[&str] = &[
    "txt",
    "json",
    "xmp",
    "cls",
    "7z",
    "aae",
    "arrow",
    "bz2",
    "caption",
    "css",
    "csv",
    "db",
    "doc",
    "docx",
    "dop",
    "flac",
    "gpx",
    "gz",
    "htm",
    "html",
    "ini",
    "js",
    "jsonl",
    "lnk",
    "log",
    "lrcat",
    "lst",
    "m4a",
    "md",
    "mp3",
    "npy",
    "npz",
    "parquet",
    "pdf",
    "pkl",
    "pp3",
    "pt",
    "py",
    "rar",
    "safetensors",
    "sh",
    "sqlite",
    "svg",
    "tgz",
    "thm",
    "toml",
    "tsv",
    "wav",
    "xls",
    "xlsx",
    "xml",
    "xz",
    "yaml",
    "yml",
    "zip",
    "zst",
];
const COMPRESSED_SHARDS: &[&str] = &["tar.gz", "tgz", "tar.bz2", "tar.xz", "tar.zst", "tar.lz4"];

/// Thumbnails, bins and snapshots that NAS boxes, desktops and archivers leave among photos.
const CLUTTER: &[&str] = &[
    "@eaDir",
    "@Recycle",
    "@Recently-Snapshot",
    ".@__thumb",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "RECYCLER",
    "System Volume Information",
    "lost+found",
    "__MACOSX",
    ".AppleDouble",
    ".thumbnails",
    "Thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
];

fn has_extension(name: &Name, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| {
        let dot = name.0.len().wrapping_sub(extension.len() + 1);
        name.0.get(dot) == Some(&b'.') && name.0[dot + 1..].eq_ignore_ascii_case(extension.as_bytes())
    })
}

pub fn by_name(name: &Name) -> Kind {
    [
        (IMAGES, Kind::Image),
        (OTHERS, Kind::Skipped(SkipKind::Other)),
        (RAWS, Kind::Skipped(SkipKind::Raw)),
        (VIDEOS, Kind::Skipped(SkipKind::Video)),
    ]
    .into_iter()
    .find_map(|(extensions, kind)| has_extension(name, extensions).then_some(kind))
    .unwrap_or(Kind::Unknown)
}

pub(super) fn is_shard(name: &Name) -> bool {
    has_extension(name, &["tar"])
}

pub(super) fn is_compressed_shard(name: &Name) -> bool {
    has_extension(name, COMPRESSED_SHARDS)
}

pub(super) fn is_path_list(name: &Name) -> bool {
    has_extension(name, &["txt", "lst"])
}

pub(super) fn is_clutter(component: &[u8]) -> bool {
    CLUTTER.iter().any(|clutter| component.eq_ignore_ascii_case(clutter.as_bytes()))
}

/// Whether a file or folder of this name is passed over without being counted.
pub fn is_hidden(component: &[u8]) -> bool {
    component.starts_with(b".") || is_clutter(component) || is_exiftool_backup(component)
}

/// `a.jpg_original`, which would otherwise be known by its content and tagged as a second image.
fn is_exiftool_backup(component: &[u8]) -> bool {
    component.strip_suffix(b"_original").is_some_and(|name| has_extension(&Name(name.to_vec()), IMAGES))
}
