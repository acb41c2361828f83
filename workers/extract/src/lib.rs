//! The tagmill worker that turns images and words into features.
