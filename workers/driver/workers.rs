//! The five workers, for their own binaries and for local mode.

use std::process::ExitCode;

use tagmill_flow::{Id, Settings, Stage, Worker, object, service};
use tagmill_schema::stage;

use crate::session::sources;

pub fn build(stage: Stage, settings: &Settings) -> Worker {
    match stage {
        stage::EXTRACT => tagmill_extract::worker(sources(settings)),
        stage::TRAIN => tagmill_train::worker(),
        stage::RETRIEVE => tagmill_retrieve::worker(),
        stage::MATCH => tagmill_matching::worker(),
        stage::REFINE => tagmill_refine::worker(),
        _ => unreachable!("there are five stages"),
    }
}

/// A hash of every kind of task and its version.
pub(crate) fn computation(settings: &Settings) -> Id {
    object::digest(&stage::ALL.map(|stage| build(stage, settings).abilities()))
}

pub fn main(stage: Stage, about: &'static str) -> ExitCode {
    service::worker_main(stage, about, |settings| build(stage, settings))
}
