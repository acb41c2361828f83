//! The learning and scoring algorithms of tagmill.
//!
//! Words and reference images are numbers here. Everything is seeded, and no result depends on the number of
//! threads.

pub mod copies;
pub mod crm;
pub mod decision;
pub mod floats;
pub mod folds;
pub mod kmeans;
mod linear;
pub mod metrics;
pub mod neighbours;
pub mod overview;
pub mod pamir;
mod prompts;
mod rows;
#[cfg(test)]
mod testing;
mod texts;
mod vectors;
pub mod votes;
pub mod wordnet;
pub mod words;
pub mod zero_shot;

pub use prompts::Prompts;
pub use rows::{Rows, Scored, best, best_of};
pub use texts::{Mention, Source, TextIndex, Texts, WordCounts, distinct_words};
pub use vectors::{Centring, TfIdf, Vector, Vectors};
