//! The plans that make a model and that tag with one.

mod broader;
mod codebooks;
mod crm;
mod examples;
mod fetching;
mod pamir;
mod plan;
mod presets;
mod reference;
mod scoring;
mod similar;
mod tagging;
mod training;
mod validation;
mod zero_shot;

pub use broader::Thesaurus;
pub use fetching::Fetching;
pub use plan::Recipe;
pub use presets::Preset;
pub use scoring::{Scorer, vocabulary_of};
pub use similar::{Neighbour, neighbours};
pub use tagging::{tag, tag_entries};
pub use training::Training;
pub use zero_shot::zero_shot_model;
