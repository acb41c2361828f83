//! Users' files in and out of tagmill: sources, labels and exports.

mod entry;
pub mod export;
mod label;
pub mod labels;
pub mod source;
pub mod words;
mod xmp;

pub use entry::{Entry, Locator, Member, Name, Stamp, Version, Volume};
pub use label::{Label, TextSource};
pub use labels::text::printable;
