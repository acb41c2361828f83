//! The tagmill worker that learns which words go with which features.

mod calibrate;
mod pamir;
mod statistics;

use tagmill_flow::Worker;
use tagmill_schema::stage;

pub fn worker() -> Worker {
    Worker::new(stage::TRAIN)
        .handle(statistics::codebook)
        .handle(statistics::space)
        .handle(statistics::standardiser)
        .handle(pamir::project)
        .handle(pamir::start)
        .handle(pamir::train)
        .handle(pamir::merge)
        .handle(calibrate::run)
}
