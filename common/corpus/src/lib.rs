//! Users' files in and out of tagmill: sources, labels and exports.

mod entry;
mod label;
pub mod source;

pub use entry::{Entry, Locator, Member, Name, Stamp, Version, Volume};
pub use label::{Label, TextSource};
