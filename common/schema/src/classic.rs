//! The papers' own features, and the codebooks that they are made with.

use serde::{Deserialize, Serialize};

use crate::declare::stored;

pub const COLOURS: usize = 50;
pub const VISTERMS: usize = 2000;

stored!(Codebook(tagmill_learn::kmeans::Codebook) = "codebook");

/// Rows of `cols` values: an image's regions, or the points that a codebook is fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Descriptors {
    pub cols: usize,
    #[serde(with = "tagmill_learn::floats")]
    pub values: Vec<f32>,
}
