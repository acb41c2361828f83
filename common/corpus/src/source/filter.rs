//! Include and exclude patterns.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use super::{Result, SourceError};
use crate::Name;

/// Globs over entry names, in any letter case. One without a `/` matches at any depth, and one that
/// matches a folder matches all that is in it. Exclusion wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Filter {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

pub(super) struct Matcher {
    include: GlobSet,
    exclude: GlobSet,
}

impl Filter {
    pub(super) fn compile(&self) -> Result<Matcher> {
        Ok(Matcher { include: compile(&self.include)?, exclude: compile(&self.exclude)? })
    }
}

impl Matcher {
    pub fn excludes(&self, name: &Name) -> bool {
        !self.exclude.is_empty() && self.exclude.is_match(fold(&name.0))
    }

    pub fn includes(&self, name: &Name) -> bool {
        self.include.is_empty() || self.include.is_match(fold(&name.0))
    }
}

/// globset folds only ASCII, and macOS stores accents decomposed while people type them composed.
fn fold(text: &[u8]) -> String {
    use unicode_normalization::UnicodeNormalization;
    let text = String::from_utf8_lossy(text);
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfc().flat_map(char::to_lowercase).collect()
    }
}

fn compile(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let folded = fold(pattern.trim_end_matches('/').as_bytes());
        let depth = if folded.contains('/') { "" } else { "**/" };
        let glob = folded.trim_start_matches("./").trim_start_matches('/');
        // The optional slash lets a pattern match the absolute names that a list may hold.
        for glob in [format!("{depth}{glob}"), format!("/{glob}")] {
            for glob in [format!("{glob}/**"), glob] {
                let built = GlobBuilder::new(&glob).literal_separator(true).build();
                set.add(
                    built
                        .map_err(|error| SourceError::invalid(format!("pattern {pattern}"), error.kind()))?,
                );
            }
        }
    }
    set.build().map_err(|error| SourceError::invalid("patterns", error))
}
