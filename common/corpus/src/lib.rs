//! Users' files in and out of tagmill: sources, labels and exports.

mod entry;
mod label;

pub use entry::{Entry, Locator, Member, Name, Stamp, Version, Volume};
pub use label::{Label, TextSource};
