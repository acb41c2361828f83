//! Bytes to pixels to features, for tagmill.

pub mod decode;
pub mod encoder;
