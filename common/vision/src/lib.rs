//! Bytes to pixels to features, for tagmill.

pub mod classic;
pub mod decode;
pub mod encoder;
pub mod sift;
