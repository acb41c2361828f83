//! Which `.txt` files of a folder an export wrote. They have no room for a mark: tools read every word.

use std::collections::BTreeSet;

use crate::Name;

/// A hash of each exported file's name and content, so that a file stops being covered once it is edited.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Receipts(pub(super) BTreeSet<u64>);

impl Receipts {
    /// Hidden, and in the folder itself, so that it is copied with the sidecars.
    pub const FILE: &[u8] = b".tagmill-sidecars";

    pub(super) fn of(path: &Name, content: &[u8]) -> u64 {
        let hash = blake3::Hasher::new().update(path.split_last().1).update(b"/").update(content).finalize();
        hash.as_bytes()[..8].iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub fn cover(&self, path: &Name, content: &[u8]) -> bool {
        self.0.contains(&Self::of(path, content))
    }

    pub fn parse(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        Self(text.lines().filter_map(|line| u64::from_str_radix(line, 16).ok()).collect())
    }

    pub(super) fn to_text(&self) -> String {
        let title =
            "# Hashes of the .txt files that tagmill wrote here, which it replaces and never learns from.\n";
        [title.to_owned()]
            .into_iter()
            .chain(self.0.iter().map(|receipt| format!("{receipt:016x}\n")))
            .collect()
    }
}
