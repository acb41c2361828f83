//! The tagmill worker that turns evidence into final tags.
