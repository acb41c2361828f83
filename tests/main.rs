//! Tests of the real binaries. Those that need RabbitMQ and S3 get them from `scripts/test`.

mod annotate;
mod cluster;
mod copies;
mod damage;
mod faults;
mod harness;
mod hub;
mod incremental;
mod learning;
mod operations;
mod search;
mod soak;
mod stored;
mod wordnet;
