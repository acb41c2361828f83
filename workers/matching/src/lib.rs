//! The tagmill worker that builds and searches index shards.
