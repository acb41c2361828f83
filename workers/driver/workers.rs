//! The five workers, for their own binaries and for local mode.

use std::process::ExitCode;

use tagmill_flow::{Settings, Stage, Worker, service};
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

pub fn main(stage: Stage, about: &'static str) -> ExitCode {
    service::worker_main(stage, about, |settings| build(stage, settings))
}
