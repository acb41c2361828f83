//! Runs: their record in the store, the jobs that they belong to, and the life of one in this process.

mod drive;
pub mod jobs;
pub mod progress;
mod state;
pub mod summary;

pub use drive::{Interrupted, Run, Workers};
pub use state::{Activity, FOLDER, Phase, RunState};
