//! The formats of an export, and their names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Format {
    Table,
    Jsonl,
    Json,
    Csv,
    Tsv,
    Parquet,
    Txt,
    Xmp,
    FiftyOne,
    LabelStudio,
}

impl Format {
    pub const ALL: [Self; 10] = [
        Self::Table,
        Self::Jsonl,
        Self::Json,
        Self::Csv,
        Self::Tsv,
        Self::Parquet,
        Self::Txt,
        Self::Xmp,
        Self::FiftyOne,
        Self::LabelStudio,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Jsonl => "jsonl",
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Parquet => "parquet",
            Self::Txt => "txt",
            Self::Xmp => "xmp",
            Self::FiftyOne => "fiftyone",
            Self::LabelStudio => "label-studio",
        }
    }

    pub fn is_sidecars(self) -> bool {
        matches!(self, Self::Txt | Self::Xmp)
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Table => "txt",
            Self::FiftyOne | Self::LabelStudio => "json",
            other => other.name(),
        }
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let letters =
            |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "").replace("ndjson", "jsonl");
        let found = Self::ALL.into_iter().find(|format| letters(format.name()) == letters(name));
        found.ok_or_else(|| format!("the formats are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
