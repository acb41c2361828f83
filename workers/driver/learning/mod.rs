//! The plans that make a model and that tag with one.

mod codebooks;
mod crm;
mod pamir;
mod plan;
mod presets;
mod reference;
mod scoring;
mod tagging;
mod training;
mod validation;
mod zero_shot;

pub use plan::Recipe;
pub use presets::Preset;
pub use scoring::{Scorer, vocabulary_of};
pub use tagging::{tag, tag_entries};
pub use training::Training;
pub use zero_shot::zero_shot_model;
