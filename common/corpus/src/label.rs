//! What someone said about a reference image.

use serde::{Deserialize, Serialize};

/// Where a label came from, which decides how its text is read and how far it is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TextSource {
    /// A word or phrase, kept as typed.
    Tag,
    /// A sentence about the image, or text around it.
    Caption,
    /// A search query after which the image was clicked.
    Click,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub text: String,
    pub source: TextSource,
    /// 1, or the number of clicks.
    pub weight: f32,
    /// The text does *not* describe the image.
    pub rejected: bool,
}
