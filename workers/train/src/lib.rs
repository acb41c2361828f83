//! The tagmill worker that learns which words go with which features.
