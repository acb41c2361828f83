//! The tagmill worker that picks initial words and candidate reference images.
