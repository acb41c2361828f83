//! Bytes to pixels to features, for tagmill.
